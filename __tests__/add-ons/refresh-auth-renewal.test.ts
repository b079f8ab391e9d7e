// refreshAuth: what counts as an expiry, a refresh that fails, and how often it may refresh.
import nodeFetch from 'node-fetch';
import { circuitBreaker, createBudget, rateLimit, refreshAuth, wrapFetch } from '../../src';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { never, scripted } from '../support/scripted';
import { reply, startServer } from '../support/server';
import { bearerOf } from '../support/tokens';

const API = 'https://api.test';

/** The token is a number, which a refresh raises after 100 ms. `outcomes` are the errors of the first refreshes. */
function session(more, outcomes = []) {
  const state = { issued: 0 };
  const refresh = jest.fn(async () => {
    await sleep(100);
    const error = outcomes.shift();
    if (error) throw error;
    state.issued += 1;
  });
  const auth = refreshAuth({ token: () => `${state.issued}`, refresh, origins: [API], ...more });
  return { state, auth, refreshes: () => refresh.mock.calls.length };
}

const acceptsRenewed = (request) => (bearerOf(request) === '0' ? 401 : 200);

describe.each(scriptedClients)('through %s', (_, connect) => {
  beforeEach(useFakeClock);

  test('without token, no header is set or removed, and late 401s share the one refresh', async () => {
    const { auth, state, refreshes } = session({ token: undefined, origins: undefined });
    const answer = (_, number) => (state.issued ? 200 : sleep(number * 300).then(() => 401));
    const { send, sent } = connect(answer, { use: [auth] });
    const results = await finish(
      many(3, () => send(API, { method: 'POST', headers: { authorization: 'Basic a' } })),
    );
    expect(statuses(results)).toEqual([200, 200, 200]);
    expect(refreshes()).toBe(1);
    expect(sent.map(bearerOf)).toEqual(Array(6).fill('Basic a'));
  });

  test('expired takes the place of the 401, and its yes lets a write be replayed', async () => {
    const { auth, refreshes } = session({ expired: async ({ status }) => status === 403 });
    const { send } = connect(
      ({ url, ...request }) => (url.endsWith('/private') ? 401 : bearerOf(request) === '0' ? 403 : 200),
      { use: [auth] },
    );
    expect((await finish(send(`${API}/private`))).status).toBe(401);
    expect(refreshes()).toBe(0);
    expect((await finish(send(API, { method: 'POST' }))).status).toBe(200);
    expect(refreshes()).toBe(1);
  });

  test('what expired throws ends the call', async () => {
    const thrown = new Error('bug');
    const { send } = connect(() => 200, { use: [session({ expired: () => Promise.reject(thrown) }).auth] });
    expect((await finish(send(API))).error).toBe(thrown);
  });

  test('after a failed refresh, calls sent before it ended share it, and a later one starts another', async () => {
    const outage = new Error('503');
    const onFailure = jest.fn(() => Promise.reject(new Error('ignored')));
    const { auth, refreshes } = session({ onFailure }, [outage]);
    const answer = (request, number) => sleep(number === 2 ? 900 : 0).then(() => acceptsRenewed(request));
    const { send } = connect(answer, { use: [auth] });
    expect(statuses(await finish(many(2, () => send(API))))).toEqual([401, 401]);
    expect(refreshes()).toBe(1);
    expect((await finish(send(API))).status).toBe(200);
    expect(refreshes()).toBe(2);
    expect(onFailure.mock.calls).toMatchObject([[{ error: outage, response: { status: 401 } }]]);
  });

  test('from the second failure in a row, calls sent in the next second share it, and a success ends that', async () => {
    const { auth, state, refreshes } = session({}, [
      new Error('1'),
      new Error('2'),
      undefined,
      new Error('3'),
    ]);
    let oldestValid = 1;
    const { send } = connect((request) => (bearerOf(request) >= oldestValid ? 200 : 401), { use: [auth] });
    const log = [];
    for (const wait of [0, 0, 999, 1, 0, 0]) {
      await advance(wait);
      log.push(`${(await finish(send(API))).status} after ${refreshes()}`);
      oldestValid = state.issued + 1;
    }
    expect(log).toEqual(
      [1, 2, 2].map((count) => `401 after ${count}`).concat('200 after 3', '401 after 4', '200 after 5'),
    );
  });

  test('onFailure hears of a timeout, and is not awaited', async () => {
    const onFailure = jest.fn(never);
    const { send } = connect(() => 401, {
      use: [session({ refresh: never, onFailure, timeout: 1000 }).auth],
    });
    await finish(many(3, () => send(API)));
    expect(onFailure.mock.calls).toMatchObject([[{ error: { name: 'TimeoutError' } }]]);
    expect(performance.now()).toBe(1000);
  });

  test('tokens that live for 3 s lose no call, at one refresh each', async () => {
    const issuedAt = [0];
    const { auth, state } = session({
      refresh: () => sleep(100).then(() => (state.issued = issuedAt.push(performance.now()) - 1)),
    });
    const answer = (request) => {
      const status = performance.now() - issuedAt[bearerOf(request)] < 3000 ? 200 : 401;
      return sleep(50).then(() => status);
    };
    const { send } = connect(answer, { use: [auth] });
    const results = await finish(many(600, (index) => sleep(index * 50).then(() => send(API))));
    expect(new Set(statuses(results))).toEqual(new Set([200]));
    expect(state.issued).toBe(9);
  });

  test('a path that always gets a 401 causes one refresh in 5 s, though other calls are accepted', async () => {
    const { auth, refreshes } = session();
    const { send } = connect(({ url }) => (url.endsWith('/private') ? 401 : 200), { use: [auth] });
    await finish(
      many(100, (index) => sleep(index * 110).then(() => send(`${API}/${index % 2 ? 'public' : 'private'}`))),
    );
    expect(refreshes()).toBe(3);
  });

  test('only a refused replay starts a cool-down, and a 401 to a later retry does not', async () => {
    const { auth, refreshes } = session();
    const { send } = connect((_, number) => [401, 503, 401, 200][number - 1], { use: [auth], delay: 10 });
    expect((await finish(send(API))).status).toBe(200);
    expect(refreshes()).toBe(2);
  });

  test("the refresh's own request is held by no limit, circuit or budget", async () => {
    let token = '0';
    async function refresh({ signal }) {
      if ((await send(`${API}/token`, { signal })).status === 200) token = '1';
    }
    const use = [
      refreshAuth({ token: () => token, refresh, origins: [API] }),
      rateLimit({ limit: 1, per: 60_000 }),
      circuitBreaker({ failures: 1, after: 0 }),
    ];
    const budget = createBudget({ capacity: 0, ratio: 0 });
    const { send, sent } = connect((_, number) => [401, 503, 503][number - 1] ?? 200, {
      use,
      budget,
      delay: 10,
      jitter: 0,
    });
    expect((await finish(send(API))).status).toBe(200);
    expect(sent.map(({ at }) => at)).toEqual([0, 0, 10, 30, 60_000]);
  });

  test.each([
    ['before', 400],
    ['after', 60_000],
  ])(
    'if a refresh and its timer are lost, a call that comes %s its timeout starts another',
    async (_, wait) => {
      const { auth, state } = session({
        refresh: jest.fn(() => (state.issued += 1)).mockImplementationOnce(never),
        timeout: 1000,
      });
      const { send } = connect(acceptsRenewed, { use: [auth] });
      void send(API);
      await advance(1);
      // As in a Worker whose request has ended. Clearing the timers also sets the fake clock back.
      jest.clearAllTimers();
      await advance(wait);
      expect((await finish(send(API))).status).toBe(200);
    },
  );

  test('under a lock, a cookie session is refreshed, unless another account has signed in', async () => {
    for (const [next, count] of [
      ['ada', 1],
      ['bob', 0],
      [undefined, 0],
    ]) {
      let user = 'ada';
      const lock = (run) =>
        sleep(50).then(() => {
          user = next;
          return run();
        });
      const { auth, refreshes } = session({ token: undefined, account: () => user, lock });
      await finish(connect(() => 401, { use: [auth] }).send(API));
      expect(refreshes()).toBe(count);
    }
  });
});

describe('with axios', () => {
  beforeEach(useFakeClock);

  test('a failed refresh is the cause of the 401, and of an error that an interceptor puts in its place', async () => {
    const outage = new Error('503');
    const map = (api) => api.interceptors.response.use(null, () => Promise.reject(new Error('mapped')));
    for (const before of [undefined, map]) {
      const { api } = scripted([401], { use: [session({}, [outage]).auth] }, before);
      expect((await fail(api.get('/'))).cause).toBe(outage);
    }
  });

  test('expired and refresh get the response as it came, whatever an interceptor does to it', async () => {
    const refresh = jest.fn();
    const { auth } = session({ token: undefined, refresh, expired: ({ data }) => data.code === 'expired' });
    const unwrap = (api) =>
      api.interceptors.response.use((response) => Object.assign(response, { data: response.data.value }));
    const steps = [{ code: 'expired' }, { value: 7 }].map((data) => ({ status: 200, data }));
    expect((await finish(scripted(steps, { use: [auth] }, unwrap).api.post('/'))).data).toBe(7);
    expect(refresh.mock.calls[0][0].response.data).toEqual({ code: 'expired' });
  });

  test('a 401 that an interceptor has recovered from causes no refresh', async () => {
    const { auth, refreshes } = session();
    const recover = (api) => api.interceptors.response.use(null, () => ({ status: 200 }));
    await finish(scripted([401], { use: [auth] }, recover).api.get('/'));
    expect(refreshes()).toBe(0);
  });
});

describe('with fetch, on real sockets', () => {
  const expired = async (response) => (await response.json()).code === 'expired';
  const [expiredAnswer, answer] = ['expired', 'fine'].map((code) => reply(200, {}, JSON.stringify({ code })));

  test.each([
    { name: 'succeeds', end: () => {}, code: 'fine' },
    { name: 'fails', end: () => Promise.reject(new Error('no')), code: 'expired' },
  ])('expired, a refresh that $name and the caller can all read the body', async ({ end, code }) => {
    const { url } = await startServer([expiredAnswer, answer]);
    let seen;
    const refresh = async ({ response }) => {
      seen = await response.json();
      return end();
    };
    const send = wrapFetch({ use: [refreshAuth({ refresh, expired })] });
    const response = await send(url, { method: 'POST' });
    expect(await response.json()).toEqual({ code });
    expect(seen).toEqual({ code: 'expired' });
  });

  test('a write whose "expired" answer came after a redirect is not replayed', async () => {
    const { url, requests } = await startServer([reply(303, { location: '/receipt' }), expiredAnswer]);
    await wrapFetch({ use: [refreshAuth({ refresh() {}, expired })] })(url, { method: 'POST' });
    expect(requests.map(({ method }) => method)).toEqual(['POST', 'GET']);
  });

  test('node-fetch takes no token through a redirect to another origin on the same host', async () => {
    const other = await startServer([200]);
    const own = await startServer([reply(302, { location: '/moved' }), reply(302, { location: other.url })]);
    const use = [refreshAuth({ token: () => 'secret', refresh() {}, origins: [own.url] })];
    expect((await wrapFetch(nodeFetch, { use })(own.url)).status).toBe(200);
    expect([...own.requests, ...other.requests].map(bearerOf)).toEqual(['secret', 'secret', undefined]);
  });
});
