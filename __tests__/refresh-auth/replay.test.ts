// A 401 causes one refresh, and its calls are sent again.
import { Readable } from 'node:stream';
import { createBudget, refreshAuth, wrapFetch } from '../../src';
import { many, scriptedClients, statuses } from '../support/clients';
import { finish, sleep, useFakeClock } from '../support/clock';
import { scripted } from '../support/scripted';
import { reply, startServer } from '../support/server';
import { acceptsNew, API, auth, checkToken, numberOf, session, tokens } from '../support/sessions';
import { bearerOf } from '../support/tokens';

describe.each(scriptedClients)('through %s', (_, connect) => {
  beforeEach(useFakeClock);

  test('50 calls share one refresh, and replay with no backoff, retry or token from the budget', async () => {
    const { auth, refresh } = session();
    const staggered = (request, number) =>
      sleep(number <= 50 ? number * 4 : 0).then(() => checkToken(request));
    const budget = createBudget({ capacity: 0, maxWait: 0 });
    const { send, sent } = connect(staggered, { use: [auth], retries: 0, budget, shouldRetry: () => false });
    const outcomes = await finish(many(50, (index) => send(API, { method: index % 2 ? 'POST' : 'GET' })));
    expect(statuses(outcomes)).toEqual(Array(50).fill(200));
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(sent).toHaveLength(100);
    expect(performance.now()).toBe(200);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('a token that expires again later in the same call is refreshed again', async () => {
    const { send, sent } = connect((_, number) => [401, 503, 401, 200][number - 1], {
      use: [session().auth],
      delay: 20_000,
    });
    expect((await finish(send(API))).status).toBe(200);
    expect(tokens(sent)).toEqual(['Bearer t0', 'Bearer t1', 'Bearer t1', 'Bearer t2']);
  });

  test('a token that has changed meanwhile is used without a refresh', async () => {
    const { auth, refresh, state } = session();
    const answer = (request) => {
      state.token = 'other';
      return checkToken(request);
    };
    const { send } = connect(answer, { use: [auth] });
    expect((await finish(send(API))).status).toBe(200);
    expect(refresh).not.toHaveBeenCalled();
  });

  test('a token that is cleared while the refresh runs does not make the others replay without one', async () => {
    const { auth, state } = session({
      refresh: () => {
        state.token = undefined;
        return sleep(500).then(() => (state.token = 't1'));
      },
    });
    const answer = ({ headers }, number) =>
      sleep(number * 10).then(() => (headers.authorization === 'Bearer t1' ? 200 : 401));
    const { send } = connect(answer, { use: [auth] });
    expect(statuses(await finish(many(5, () => send(API))))).toEqual(Array(5).fill(200));
  });

  test("one caller's abort or deadline ends its own call, and not the refresh", async () => {
    const { auth, refresh } = session();
    const { send } = connect(checkToken, { use: [auth] });
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 20);
    const requests = [{ signal: controller.signal }, { retry: { deadline: 50 } }, {}];
    const [aborted, late, unlimited] = await finish(
      Promise.all(requests.map((request) => send(API, request))),
    );
    expect(aborted.status).toBeUndefined();
    expect(late.error.cause.status).toBe(401);
    expect(unlimited.status).toBe(200);
    expect(refresh.mock.calls[0][0].signal.aborted).toBe(false);
  });

  test('a call that cannot be repeated causes the refresh, and gets its 401', async () => {
    const { auth, state } = session();
    const onGiveUp = jest.fn();
    const { send, sent } = connect(checkToken, { use: [auth], onGiveUp });
    const { status } = await finish(send(API, { method: 'PUT', body: Readable.from(['once']) }));
    expect(status).toBe(401);
    expect(sent).toHaveLength(1);
    expect(state.token).toBe('t1');
    expect(onGiveUp.mock.calls[0][0].reason).toBe('body-not-replayable');
  });

  test('without token, no header is set or removed, and late 401s share the one refresh', async () => {
    const { auth, state, refresh } = session({ token: undefined, origins: undefined });
    const answer = (_, number) => (state.count ? 200 : sleep(number * 300).then(() => 401));
    const { send, sent } = connect(answer, { use: [auth] });
    const results = await finish(
      many(3, () => send(API, { method: 'POST', headers: { authorization: 'Basic a' } })),
    );
    expect(statuses(results)).toEqual([200, 200, 200]);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(sent.map(bearerOf)).toEqual(Array(6).fill('Basic a'));
  });

  test('expired takes the place of the 401, and its yes lets a write be replayed', async () => {
    const { auth, refresh } = session({ expired: async ({ status }) => status === 403 });
    const { send } = connect(
      ({ url, ...request }) => (url.endsWith('/private') ? 401 : numberOf(request) === 0 ? 403 : 200),
      { use: [auth] },
    );
    expect((await finish(send(`${API}/private`))).status).toBe(401);
    expect(refresh).toHaveBeenCalledTimes(0);
    expect((await finish(send(API, { method: 'POST' }))).status).toBe(200);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('what expired throws ends the call', async () => {
    const thrown = new Error('bug');
    const { send } = connect(() => 200, { use: [session({ expired: () => Promise.reject(thrown) }).auth] });
    expect((await finish(send(API))).error).toBe(thrown);
  });

  test('tokens that live for 3 s lose no call, at one refresh each', async () => {
    const issuedAt = [0];
    const { auth, state } = session({
      refresh: () =>
        sleep(100).then(() => (state.token = `t${(state.count = issuedAt.push(performance.now()) - 1)}`)),
    });
    const answer = (request) => {
      const status = performance.now() - issuedAt[numberOf(request)] < 3000 ? 200 : 401;
      return sleep(50).then(() => status);
    };
    const { send } = connect(answer, { use: [auth] });
    const results = await finish(many(600, (index) => sleep(index * 50).then(() => send(API))));
    expect(new Set(statuses(results))).toEqual(new Set([200]));
    expect(state.count).toBe(9);
  });

  test('a call whose refresh ends while it is reading the old token reads again, and starts no other', async () => {
    let token = 'old';
    const refresh = jest.fn(() => sleep(1000).then(() => (token = 'new')));
    const readToken = () => {
      const read = token;
      return performance.now() === 900 ? sleep(400).then(() => read) : read;
    };
    const answer = (request, number) => sleep(number === 2 ? 900 : 0).then(() => acceptsNew(request));
    const { send } = connect(answer, { use: [auth({ token: readToken, refresh })] });
    expect(statuses(await finish(many(2, () => send(API))))).toEqual([200, 200]);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test.each([
    { lateBy: 59_000, refreshes: 1 },
    { lateBy: 61_000, refreshes: 2 },
  ])(
    'a refresh is remembered for 60 s: a 401 that is $lateBy ms late makes $refreshes',
    async ({ lateBy, refreshes }) => {
      const refresh = jest.fn();
      const answer = (_, number) => (number > 2 ? 200 : sleep(number === 2 ? lateBy : 0).then(() => 401));
      const { send } = connect(answer, { use: [auth({ refresh })] });
      expect(statuses(await finish(many(2, () => send(API))))).toEqual([200, 200]);
      expect(refresh).toHaveBeenCalledTimes(refreshes);
    },
  );

  test('a refresh that runs for more than 60 s is still shared', async () => {
    let token = 'old';
    const refresh = jest.fn(() => sleep(100_000).then(() => (token = 'new')));
    const { send } = connect(acceptsNew, { use: [auth({ token: () => token, refresh, timeout: Infinity })] });
    await finish(many(2, (index) => sleep(index * 90_000).then(() => send(API))));
    expect(refresh).toHaveBeenCalledTimes(1);
  });
});

describe('with axios', () => {
  beforeEach(useFakeClock);

  const onRequest = (edit) => (api) =>
    api.interceptors.request.use((config) => {
      edit(config);
      return config;
    });

  test('a per-attempt interceptor sees the token', async () => {
    const sign = onRequest(({ headers }) => headers.set('signed', headers.get('authorization')));
    const { api, sent } = scripted([401, 200], { use: [session().auth] }, sign);
    await finish(api.get('/'));
    expect(sent.map(({ headers }) => headers.signed)).toEqual(['Bearer t0', 'Bearer t1']);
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
    const { auth, refresh } = session();
    const recover = (api) => api.interceptors.response.use(null, () => ({ status: 200 }));
    await finish(scripted([401], { use: [auth] }, recover).api.get('/'));
    expect(refresh).toHaveBeenCalledTimes(0);
  });
});

describe('on real sockets', () => {
  const check = (response, request) => reply(checkToken(request))(response);

  test("a Request's body is replayed, even with retry: false", async () => {
    const { url, bodies } = await startServer([check]);
    const send = wrapFetch(fetch, { use: [session({ origins: [new URL(url)] }).auth] });
    const response = await send(new Request(url, { method: 'POST', body: 'order' }), { retry: false });
    expect(response.status).toBe(200);
    expect(bodies()).toEqual(['order', 'order']);
  });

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
});
