import { AsyncLocalStorage } from 'node:async_hooks';
import axios from 'axios';
import { many } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { examplesIn, examplesOf, runAsyncExample } from '../support/manual';
import { mutex, scriptedAdapter } from '../support/scripted';

const example = examplesOf('docs/refresh-auth.md');

/** `answer(url, token)` gives a step of `scripted`. */
function connect(answer) {
  const { adapter, sent } = scriptedAdapter([
    ({ url, headers }) => answer(url, headers.get('authorization')?.replace('Bearer ', '')),
  ]);
  const count = (path) => sent.filter(({ url }) => url === path).length;
  return { api: axios.create({ baseURL: 'https://api.test', adapter }), count, sent };
}

/** Like many real issuers, this one wants to see the expired token. */
function issuesNew(url, token) {
  if (url === '/token') return token ? { status: 200, data: { token: 'new' } } : 401;
  return token === 'new' ? 200 : 401;
}

beforeEach(useFakeClock);

example('session.signOut()', async (run) => {
  const cases = [
    { issuer: { status: 503 }, path: '/', signOuts: 0 },
    { issuer: { status: 400, data: { error: 'invalid_request' } }, path: '/', signOuts: 0 },
    { issuer: { status: 400, data: { error: 'invalid_grant' } }, path: '/', signOuts: 1 },
    { issuer: { status: 401 }, path: '/', signOuts: 1 },
    { issuer: undefined, path: '/admin', signOuts: 0 },
    { issuer: undefined, path: '/me', signOuts: 1 },
  ];
  for (const { issuer, path, signOuts } of cases) {
    const { api } = connect((url, token) => (url === '/token' ? (issuer ?? issuesNew(url, token)) : 401));
    const session = { token: 'old', userId: 7, signOut: jest.fn() };
    run({ api, axios, session });
    await fail(api.get(path));
    expect(session.signOut).toHaveBeenCalledTimes(signOuts);
  }

  const { api } = connect(issuesNew);
  run({ api, axios, session: { token: 'old', userId: 7 } });
  expect((await finish(api.post('/'))).status).toBe(200);
});

example('session_expired', async (run) => {
  const { api, count } = connect(() => ({
    status: 200,
    data: { code: count('/session') ? 'fine' : 'session_expired' },
  }));
  run({ api, session: { userId: 7 } });
  const answers = await finish(many(3, () => api.post('/')));
  expect(answers.map(({ data }) => data.code)).toEqual(['fine', 'fine', 'fine']);
  expect(count('/session')).toBe(1);
});

example('currentUser', async (run) => {
  const { api } = connect((url, token) => (token === `new${url}` ? 200 : 401));
  const currentUser = new AsyncLocalStorage();
  const post = (_, form) =>
    sleep(100).then(() => ({ data: { access_token: `new/${form.get('refresh_token')}` } }));
  run({ api, currentUser, issuer: { post } });
  const visit = (id) =>
    currentUser.run({ userId: id, token: `old/${id}`, refreshToken: `${id}` }, () => api.get(`/${id}`));
  expect(await finish(many(3, visit))).toMatchObject(Array(3).fill({ status: 200 }));
});

example('expires_in', async (run) => {
  const { api, count } = connect((_, token) => (token === 'new' ? 200 : 401));
  const post = jest.fn(async () => ({ data: { access_token: 'new', expires_in: 60 } }));
  run({ api, issuer: { post }, session: { userId: 7, refreshToken: 'long-lived' } });
  for (const wait of [0, 45_000, 5000]) {
    await advance(wait);
    await finish(many(5, () => api.get('/')));
  }
  expect(post).toHaveBeenCalledTimes(2);
  expect(count('/')).toBe(15);
});

example('serverUrl', async (run) => {
  const { api, sent } = connect(issuesNew);
  const session = {};
  run({ api, session });
  for (const serverUrl of ['https://one.test', 'https://two.test']) {
    Object.assign(session, { serverUrl, token: 'old' });
    expect((await finish(api.post('/songs'))).status).toBe(200);
    expect(sent.at(-1).baseURL).toBe(serverUrl);
  }
});

example('navigator.locks', async (run) => {
  const stored = new Map([['token', 'old']]);
  const localStorage = { getItem: (key) => stored.get(key), setItem: (key, value) => stored.set(key, value) };
  const lock = mutex();
  const navigator = { locks: { request: (_, work) => lock(work) } };
  const tabs = [connect(issuesNew), connect(issuesNew)];
  for (const { api } of tabs) run({ api, localStorage, navigator });
  await finish(Promise.all(tabs.map(({ api }) => api.get('/'))));
  expect(tabs.map(({ count }) => count('/token'))).toEqual([1, 0]);
});

const storingExamples = ['README.md', 'docs/refresh-auth.md']
  .flatMap(examplesIn)
  .filter((source) => source.includes('refreshAuth(') && /data\.(access_)?token/.test(source));

test.each(storingExamples.map((source, index) => [index + 1, source]))(
  "example %i of storing a token doesn't do so if another account has signed in during the refresh",
  async (_, source) => {
    const session = {
      userId: 'ada',
      token: 'old',
      refreshToken: 'long-lived',
      expiresAt: Infinity,
      serverUrl: 'https://api.test',
    };
    const issue = jest.fn(() => {
      Object.assign(session, { userId: 'bob', token: 'bobs' });
      return { status: 200, data: { token: 'adas', access_token: 'adas' } };
    });
    const { api } = connect((url) => ({ '/token': issue, '/me': () => 401 })[url]?.() ?? 200);
    await finish(
      runAsyncExample(source, {
        api,
        axios,
        session,
        issuer: { post: issue },
        currentUser: { getStore: () => session },
        localStorage: { getItem: (key) => session[key], setItem: (key, value) => (session[key] = value) },
        navigator: {},
      }),
    );
    await fail(api.get('/me'));
    expect(issue).toHaveBeenCalledTimes(1);
    expect(session.token).toBe('bobs');
  },
);
