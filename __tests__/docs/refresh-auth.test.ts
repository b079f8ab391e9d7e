import { AsyncLocalStorage } from 'node:async_hooks';
import axios from 'axios';
import { many } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { examplesOf } from '../support/manual';
import { mutex, scriptedAdapter } from '../support/scripted';

const example = examplesOf('docs/refresh-auth.md');

/** `answer(url, token)` gives a step of `scripted`. */
function connect(answer) {
  const { adapter, sent } = scriptedAdapter([
    ({ url, headers }) => answer(url, headers.get('authorization')?.replace('Bearer ', '')),
  ]);
  const count = (path) => sent.filter(({ url }) => url === path).length;
  return { api: axios.create({ baseURL: 'https://api.test', adapter }), count };
}

const issuesNew = (url, token) =>
  url === '/token' ? { status: 200, data: { token: 'new' } } : token === 'new' ? 200 : 401;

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

example('fetchGrant', async (run) => {
  let issued = 0;
  let oldestValid = 0;
  const fetchGrant = jest.fn(() =>
    sleep(100).then(() => ({ token: `${(issued += 1)}`, expiresAt: Date.now() + 60_000 })),
  );
  const { api, count } = connect((_, token) => (token >= oldestValid ? 200 : 401));
  run({ api, fetchGrant });
  const burst = () => finish(many(5, () => api.get('/')));

  fetchGrant.mockRejectedValueOnce(new Error('down'));
  await fail(api.get('/'));
  await burst();
  await advance(45_000);
  await burst();
  expect(issued).toBe(2);
  expect(count('/')).toBe(10);
  oldestValid = 3;
  await burst();
  expect(issued).toBe(3);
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
