import { AsyncLocalStorage } from 'node:async_hooks';
import axios from 'axios';
import { many } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { examplesOf } from '../support/manual';
import { scriptedAdapter } from '../support/scripted';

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
  const issuer = [{ status: 401 }, { status: 400 }];
  const { api } = connect((url, token) => (url === '/token' && issuer.pop()) || issuesNew(url, token));
  const session = { token: 'old', userId: 7, signOut: jest.fn() };
  run({ api, axios, session });
  for (const signOuts of [0, 1]) {
    await fail(api.get('/'));
    expect(session.signOut).toHaveBeenCalledTimes(signOuts);
  }
  await advance(1000);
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
  run({ api, currentUser });
  const visit = (id) => {
    const user = { token: `old/${id}`, renew: () => sleep(100).then(() => (user.token = `new/${id}`)) };
    return currentUser.run(user, () => api.get(`/${id}`));
  };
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
  let lastHolder = Promise.resolve();
  const navigator = { locks: { request: (_, work) => (lastHolder = lastHolder.then(work)) } };
  const tabs = [connect(issuesNew), connect(issuesNew)];
  for (const { api } of tabs) run({ api, localStorage, navigator });
  await finish(Promise.all(tabs.map(({ api }) => api.get('/'))));
  expect(tabs.map(({ count }) => count('/token'))).toEqual([1, 0]);
});
