import http from 'node:http';
import { Readable } from 'node:stream';
import axios from 'axios';
import {
  attachRetry,
  circuitBreaker,
  createBudget,
  failover,
  rateLimit,
  refreshAuth,
  wrapFetch,
} from '../../src';
import { fakePage } from '../support/browser';
import { stubGlobal } from '../support/cleanup';
import { many, scriptedClients, statuses } from '../support/clients';
import {
  advance,
  fail,
  finish,
  letClientRead,
  rejection,
  sleep,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { mutex, never, scripted, stopReason } from '../support/scripted';
import { endless, reply, startServer } from '../support/server';

const API = 'https://api.test';

/** A session whose token `t0` has expired. A refresh takes 100 ms, and gives `t1`, `t2` and so on. */
function session(more) {
  const state = { token: 't0', count: 0 };
  const refresh = jest.fn(() => sleep(100).then(() => (state.token = `t${(state.count += 1)}`)));
  return {
    state,
    refresh,
    auth: refreshAuth({ token: () => state.token, refresh, origins: [API], ...more }),
  };
}

const checkToken = ({ headers }) => (headers.authorization === 'Bearer t0' ? 401 : 200);
const tokens = (sent) => sent.map(({ headers }) => headers.authorization);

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

  test('a 401 to the replay is final, and for 5 s no other starts a refresh', async () => {
    const { auth, refresh } = session();
    const { send, sent } = connect(() => 401, {
      use: [auth],
      shouldRetry: ({ attempt }) => attempt > 1 && undefined,
    });
    expect((await finish(send(API, { retry: { shouldRetry: () => true } }))).status).toBe(401);
    await advance(4999);
    await finish(send(API));
    expect(tokens(sent)).toEqual(['Bearer t0', 'Bearer t1', 'Bearer t1']);
    expect(refresh).toHaveBeenCalledTimes(1);
    await advance(1);
    await finish(send(API));
    expect(refresh).toHaveBeenCalledTimes(2);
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

  test("a recent token that the caller passes on from an earlier request doesn't reach another origin", async () => {
    const { send, sent } = connect(checkToken, { use: [session().auth] });
    await finish(send(API));
    for (const authorization of ['Bearer t0', 'Bearer t1', 'Bearer theirs'])
      await finish(send('https://other.test', { headers: { authorization } }));
    expect(tokens(sent).slice(2)).toEqual([undefined, undefined, 'Bearer theirs']);
  });

  test("a probe's 401 closes an open circuit at once, so that the refresh can pass", async () => {
    const state = { token: 't0', isUp: false };
    const refresh = ({ signal }) =>
      send(`${API}/token`, { signal }).then(({ status }) => status === 200 && (state.token = 't1'));
    const use = [
      circuitBreaker({ failures: 1, after: 0 }),
      refreshAuth({ token: () => state.token, refresh, origins: [API] }),
    ];
    const { send } = connect((request) => (state.isUp ? checkToken(request) : 503), { use });
    await finish(send(API));
    await advance(1000);
    state.isUp = true;
    expect((await finish(send(API))).status).toBe(200);
  });

  test('a deadline that passes during a slow refresh is no failure of the server', async () => {
    const { send } = connect(checkToken, {
      use: [circuitBreaker({ failures: 1, after: 0 }), session().auth],
    });
    await finish(send(API, { retry: { deadline: 50 } }));
    expect((await finish(send(API))).status).toBe(200);
  });

  test('a session in a cookie has no token, and a late 401 from before the refresh is replayed too', async () => {
    const { auth, refresh, state } = session({ token: async () => undefined });
    const answer = (_, number) => (state.count ? 200 : sleep(number * 300).then(() => 401));
    const { send, sent } = connect(answer, { use: [auth] });
    const outcomes = await finish(many(2, () => send(API, { headers: { Authorization: 'Basic old' } })));
    expect(statuses(outcomes)).toEqual([200, 200]);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(tokens(sent)).toEqual(Array(4).fill(undefined));
  });

  test.each([
    { name: 'fails', failing: () => sleep(100).then(() => Promise.reject(new Error('no'))), endsAt: 100 },
    { name: 'throws', failing: () => null.length, endsAt: 0 },
    { name: 'hangs', failing: never, endsAt: 30_000 },
  ])('if the refresh $name, each call gets its own 401', async ({ failing, endsAt }) => {
    const refresh = jest.fn(failing);
    const { send, sent } = connect(() => 401, { use: [session({ refresh }).auth] });
    expect(statuses(await finish(many(3, () => send(API))))).toEqual([401, 401, 401]);
    expect(sent).toHaveLength(3);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(performance.now()).toBe(endsAt);
    expect(jest.getTimerCount()).toBe(0);
    expect(refresh.mock.calls[0][0].signal.aborted).toBe(failing === never);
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

  test.each([
    ['https://API.test:443/a', true],
    ['https://other.test/a', false],
    ['http://api.test/a', false],
    ['https://api.test:8443/a', false],
    ['https://sub.api.test/a', false],
    ['https://api.test.other.test/a', false],
    ['https://api.test@other.test/a', false],
    ['https://other.test\\@api.test/a', false],
    ['https://other.test#@api.test', false],
    ['/a', false],
  ])('%s gets the token and a refresh: %s', async (url, isAllowed) => {
    const { auth, refresh } = session();
    const { send, sent } = connect(() => 401, { use: [auth] });
    await finish(send(url));
    expect(tokens(sent)[0]).toBe(isAllowed ? 'Bearer t0' : undefined);
    expect(refresh).toHaveBeenCalledTimes(isAllowed ? 1 : 0);
  });

  test.each([
    ['/a', true],
    ['a', true],
    ['//app.test/a', true],
    ['//other.test/a', false],
    ['/\\other.test/a', false],
    ['/\t/other.test/a', false],
    [' ///other.test/a', false],
    [API, false],
  ])("in a page, %j is the page's own origin: %s", async (url, isOwn) => {
    stubGlobal('location', { href: 'https://app.test/page' });
    const { send, sent } = connect(() => 200, { use: [session({ origins: undefined }).auth] });
    await finish(send(url));
    expect(tokens(sent)).toEqual([isOwn ? 'Bearer t0' : undefined]);
  });

  test('a <base> that points elsewhere takes a relative URL away from the page', async () => {
    stubGlobal('location', { href: 'https://app.test/page' });
    stubGlobal('document', { baseURI: 'https://cdn.test/' });
    const { send, sent } = connect(() => 200, { use: [session({ origins: undefined }).auth] });
    await finish(send('/a'));
    expect(tokens(sent)).toEqual([undefined]);
  });

  test('with no origin to go by, the call fails before anything is sent', async () => {
    const { send, sent } = connect(() => 200, { use: [session({ origins: undefined }).auth] });
    expect((await finish(send(API))).error).toEqual(
      new TypeError(
        'axios-attach-retry: refreshAuth needs origins, unless the instance has a baseURL or runs in a page',
      ),
    );
    expect(sent).toEqual([]);
  });

  test.each([
    [[API, 'https://b.test'], 'Bearer t0'],
    [['https://a.test', 'https://b.test'], undefined],
  ])('with the failover list %j, the backup gets %s', async (endpoints, token) => {
    const { send, sent } = connect((_, number) => (number === 1 ? 503 : 200), {
      use: [session().auth, failover(endpoints)],
    });
    await finish(send(endpoints[0]));
    expect(sent[1]).toMatchObject({ url: 'https://b.test' });
    expect(tokens(sent)[1]).toBe(token);
  });

  test('the token is read after a queue, a request with the signal has none, and the replay goes first', async () => {
    const state = { token: 't0' };
    const refresh = ({ signal }) => send(`${API}/token`, { signal }).then(() => (state.token = 't1'));
    const use = [
      refreshAuth({ token: () => state.token, refresh, origins: [API] }),
      rateLimit({ limit: 1, per: 100 }),
    ];
    const { send, sent } = connect(
      (request) => (request.url.endsWith('/token') ? 401 : checkToken(request)),
      { use },
    );
    await finish(many(3, (index) => send(`${API}/${index}`)));
    expect(sent.map(({ url, headers }) => `${url.slice(API.length)} ${headers.authorization}`)).toEqual([
      '/0 Bearer t0',
      '/token undefined',
      '/0 Bearer t1',
      '/1 Bearer t1',
      '/2 Bearer t1',
    ]);
  });

  test('under a lock, the refresh is skipped if another tab has made it', async () => {
    for (const [otherTabsToken, refreshes] of [
      ['fresh', 0],
      ['t0', 1],
    ]) {
      const lock = (run) =>
        sleep(50).then(() => {
          state.token = otherTabsToken;
          return run();
        });
      const { auth, refresh, state } = session({ lock });
      const { send } = connect(checkToken, { use: [auth] });
      expect((await finish(send(API))).status).toBe(200);
      expect(refresh).toHaveBeenCalledTimes(refreshes);
    }
  });

  test.each([1, 20, 490])(
    'a tab that sees the stored token %i ms late does not refresh again',
    async (lag) => {
      fakePage();
      const lock = mutex();
      const seenByTab = ['t0', 't0'];
      const refresh = jest.fn(async (tab) => {
        await sleep(100);
        seenByTab[tab] = 'fresh';
        setTimeout(() => seenByTab.fill('fresh'), lag);
      });
      const callFrom = (tab) => {
        const { auth } = session({ token: () => seenByTab[tab], refresh: () => refresh(tab), lock });
        return connect(checkToken, { use: [auth] }).send(API);
      };
      expect(statuses(await finish(Promise.all([callFrom(0), callFrom(1)])))).toEqual([200, 200]);
      expect(refresh).toHaveBeenCalledTimes(1);
    },
  );

  const failingRefresh = () => sleep(100).then(() => Promise.reject(new Error('No refresh token')));

  test.each([
    { name: 'in a page', freeAt: 600 },
    { name: 'in a page with a short timeout', options: { timeout: 800 }, freeAt: 180 },
    { name: 'in a page with a cookie session', options: { token: undefined }, freeAt: 100 },
    { name: 'in a page, if it fails', options: { refresh: failingRefresh }, status: 401, freeAt: 100 },
    { name: 'on a server', isServer: true, freeAt: 100 },
  ])(
    'a refresh of 100 ms frees its calls then, and the lock at $freeAt ms, $name',
    async ({ isServer, options, status = 200, freeAt }) => {
      if (!isServer) fakePage();
      const lock = mutex();
      const { auth } = session({ lock, ...options });
      const { send } = connect((_, number) => (number === 1 ? 401 : 200), { use: [auth] });
      expect((await finish(send(API))).status).toBe(status);
      expect(performance.now()).toBe(100);
      expect(await finish(lock(() => performance.now()))).toBe(freeAt);
    },
  );

  test('of five tabs, the four that skip the refresh pass the lock on at once, within a short timeout', async () => {
    fakePage();
    const [lock, onFailure] = [mutex(), jest.fn()];
    const { state, refresh } = session();
    const callFromNewTab = () => {
      const { auth } = session({ token: () => state.token, refresh, lock, onFailure, timeout: 800 });
      return connect(checkToken, { use: [auth] }).send(API);
    };
    expect(statuses(await finish(many(5, callFromNewTab)))).toEqual(Array(5).fill(200));
    expect(performance.now()).toBe(180);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(onFailure).not.toHaveBeenCalled();
  });

  test('a lock that comes after the timeout is not used, and one that is held at the timeout is given back', async () => {
    const late = session({ lock: (run) => sleep(2000).then(run), timeout: 1000 });
    expect((await finish(connect(checkToken, { use: [late.auth] }).send(API))).status).toBe(401);
    await advance(2000);
    expect(late.refresh).not.toHaveBeenCalled();

    const unlock = jest.fn();
    const held = session({ lock: (run) => run().finally(unlock), refresh: never, timeout: 1000 });
    await finish(connect(checkToken, { use: [held.auth] }).send(API));
    expect(unlock).toHaveBeenCalledTimes(1);
  });

  test.each([
    [' abc\n', 'Bearer abc'],
    [null, undefined],
    ['', undefined],
  ])('the token %j is sent as %j', async (token, header) => {
    const { send, sent } = connect(() => 200, { use: [session({ token: () => token }).auth] });
    await finish(send(API, { headers: { authorization: 'Bearer other' } }));
    expect(tokens(sent)).toEqual([header]);
  });

  test.each(['a\r\nx-admin: 1', { access: 'secret' }, 7])('the token %j is rejected', async (token) => {
    const { send, sent } = connect(() => 200, { use: [session({ token: () => token }).auth] });
    expect((await finish(send(API))).error.message).toMatch(
      /^axios-attach-retry: token\(\) must be a string of printable ASCII/,
    );
    expect(sent).toEqual([]);
  });
});

describe('with axios', () => {
  beforeEach(useFakeClock);
  const onRequest = (edit) => (api) =>
    api.interceptors.request.use((config) => {
      edit(config);
      return config;
    });

  test("the instance's baseURL is the origin, and a request's own is not", async () => {
    const { api, sent } = scripted([200], { use: [session({ origins: undefined }).auth] });
    await finish(api.get('/a', { auth: { username: 'u' } }));
    await finish(api.get('/a', { baseURL: 'https://other.test' }));
    expect(tokens(sent)).toEqual(['Bearer t0', undefined]);
    expect(sent[0].config.auth).toBeUndefined();
  });

  test('a request that gets its host from an interceptor has the token only at an allowed one', async () => {
    const { api, sent } = scripted(
      [200],
      { use: [session().auth] },
      onRequest((config) => (config.baseURL = config.host)),
    );
    for (const host of [API, 'https://other.test']) await finish(api.get('/', { baseURL: '', host }));
    expect(tokens(sent)).toEqual(['Bearer t0', undefined]);
  });

  test('a per-attempt interceptor sees the token', async () => {
    const sign = onRequest(({ headers }) => headers.set('signed', headers.get('authorization')));
    const { api, sent } = scripted([401, 200], { use: [session().auth] }, sign);
    await finish(api.get('/'));
    expect(sent.map(({ headers }) => headers.signed)).toEqual(['Bearer t0', 'Bearer t1']);
  });

  const move = (config) => (config.baseURL = 'https://other.test');
  test.each([
    { name: 'an interceptor', steps: [401], options: {}, before: onRequest(move) },
    { name: 'onRetry', steps: [503, 401], options: { onRetry: ({ config }) => move(config) } },
  ])(
    'an attempt that $name sends elsewhere has no token, and causes no refresh',
    async ({ steps, options, before }) => {
      const { auth, refresh } = session();
      const { api, sent } = scripted(steps, { use: [auth], ...options }, before);
      await fail(api.get('/'));
      expect(sent.at(-1).baseURL).toBe('https://other.test');
      expect(tokens(sent).at(-1)).toBeUndefined();
      expect(refresh).not.toHaveBeenCalled();
    },
  );

  test('a credential that an interceptor sets for the other host stays', async () => {
    const elsewhere = onRequest((config) => {
      move(config);
      config.headers.set('authorization', 'theirs');
    });
    const { api, sent } = scripted([200], { use: [session().auth] }, elsewhere);
    await finish(api.get('/'));
    expect(tokens(sent)).toEqual(['theirs']);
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

  describe.each(['http', 'fetch'])('on the %s adapter', (adapter) => {
    async function setUp(steps) {
      const server = await startServer(steps);
      const api = axios.create({ baseURL: server.url, adapter });
      const { auth, refresh } = session({ origins: undefined });
      attachRetry(api, { use: [auth] });
      return { api, refresh, ...server };
    }

    test('a POST is replayed, unless its 401 came after a redirect', async () => {
      const { api, requests } = await setUp([401, 201]);
      expect((await api.post('/')).status).toBe(201);
      const other = await setUp([reply(303, { location: '/receipt' }), 401]);
      expect(stopReason(await rejection(other.api.post('/')))).toBe('not-idempotent');
      expect(requests).toHaveLength(2);
    });

    test('a 401 from another origin, after a redirect, causes no refresh', async () => {
      const { api, refresh } = await setUp([reply(302, { location: (await startServer([401])).url })]);
      await rejection(api.get('/'));
      expect(refresh).not.toHaveBeenCalled();
    });
  });

  test('a redirect to a subdomain loses the token, and its 401 causes no refresh', async () => {
    const redirect = (host) => (response) => reply(302, { location: `http://${host}:${port}/` })(response);
    const { port, requests } = await startServer([redirect('shop.test'), redirect('files.shop.test'), 401]);
    const { auth, refresh } = session({ origins: undefined });
    const beforeRedirect = jest.fn();
    const api = axios.create({
      baseURL: `http://shop.test:${port}`,
      lookup: async () => ['127.0.0.1', 4],
      beforeRedirect,
    });
    attachRetry(api, { use: [auth] });
    const error = await rejection(api.get('/'));
    expect(tokens(requests)).toEqual(['Bearer t0', 'Bearer t0', undefined]);
    expect(refresh).not.toHaveBeenCalled();
    expect(beforeRedirect).toHaveBeenCalledTimes(2);
    expect(error.config.beforeRedirect).toBe(beforeRedirect);
  });

  test('the refresh can use the one socket that the 401 came on', async () => {
    useTickingClock();
    const endless401 = async (response) => {
      endless(401)(response);
      await letClientRead();
      // The 401's body is read for a second, and is then closed.
      jest.advanceTimersByTime(1000);
    };
    const { url } = await startServer([endless401, 200]);
    const api = axios.create({ baseURL: url, httpAgent: new http.Agent({ maxSockets: 1 }) });
    const refresh = ({ signal }) => api.post('/token', null, { signal });
    attachRetry(api, { use: [refreshAuth({ token: () => 't', refresh })] });
    expect((await api.get('/', { responseType: 'stream' })).status).toBe(200);
  });
});
