// The requests that refresh() itself makes on the same client.
import http from 'node:http';
import axios from 'axios';
import { attachRetry, circuitBreaker, createBudget, rateLimit, refreshAuth } from '../../src';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, letClientRead, sleep, useFakeClock, useTickingClock } from '../support/clock';
import { scripted } from '../support/scripted';
import { endless, startServer } from '../support/server';
import { API, auth, checkToken, session } from '../support/sessions';
import { bearerOf } from '../support/tokens';

describe.each(scriptedClients)('through %s', (_, connect) => {
  beforeEach(useFakeClock);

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

  describe('one that is made before any await, with no signal,', () => {
    function setUp(answer, options, use = []) {
      async function refresh() {
        const { status } = await send(`${API}/token`, { method: 'POST' });
        if (status !== 200) throw new Error(`The issuer answered ${status}`);
        state.token = 't1';
      }
      const { auth, state } = session({ refresh, ...options });
      const { send, sent } = connect(answer, { use: [auth, ...use] });
      return { send, sent };
    }
    const issuesForOldToken = (request) => (request.url.endsWith('/token') ? 200 : checkToken(request));

    test.each([
      { name: 'no lock', options: {} },
      { name: 'a lock', options: { lock: (run) => sleep(0).then(run) } },
    ])('has the expired token, and skips a rate limit, with $name', async ({ options }) => {
      const { send, sent } = setUp(issuesForOldToken, options, [rateLimit({ limit: 1, per: 60_000 })]);
      expect((await finish(send(API))).status).toBe(200);
      expect(sent.map(bearerOf)).toEqual(['t0', 't0', 't1']);
      expect(sent[1].at).toBeLessThan(10);
    });

    test('fails the refresh at once with its 401', async () => {
      const onFailure = jest.fn();
      const { send, sent } = setUp(() => 401, { onFailure });
      expect(statuses(await finish(many(3, () => send(API))))).toEqual([401, 401, 401]);
      expect(performance.now()).toBe(0);
      expect(sent).toHaveLength(4);
      expect(onFailure.mock.calls).toMatchObject([[{ error: { message: 'The issuer answered 401' } }]]);
    });

    test.each(['the user has signed out', 'refresh clears it first'])(
      'has no token if %s',
      async (reason) => {
        let token = 'old';
        const answer = () => {
          if (reason.includes('signed out')) token = undefined;
          return 401;
        };
        const refresh = () => {
          token = undefined;
          return send(`${API}/token`);
        };
        const { send, sent } = connect(answer, { use: [session({ token: () => token, refresh }).auth] });
        await finish(send(API));
        expect(sent.map(bearerOf)).toEqual(['old', undefined]);
      },
    );

    test("doesn't ask an async token(), which may be waiting for the refresh", async () => {
      let grant = Promise.resolve('t0');
      const refresh = () => (grant = send(`${API}/token`).then(() => 't1'));
      const { send, sent } = connect(issuesForOldToken, {
        use: [session({ token: () => grant, refresh }).auth],
      });
      await finish(send(API));
      expect(sent.map(bearerOf)).toEqual(['t0', 't0', 't1']);
    });

    test('has no token if it goes to another origin', async () => {
      const { send, sent } = connect(() => 401, {
        use: [session({ refresh: () => send('https://issuer.test') }).auth],
      });
      await finish(send(API));
      expect(sent[1].url).toBe('https://issuer.test');
      expect(bearerOf(sent[1])).toBeUndefined();
    });
  });

  test('one that is made after an await, with no signal, times the refresh out with an error that names signal', async () => {
    const onFailure = jest.fn();
    const refresh = () => sleep(1).then(() => send(`${API}/token`));
    const { send } = connect(() => 401, { use: [session({ refresh, onFailure, timeout: 1000 }).auth] });
    await finish(send(API));
    expect(onFailure.mock.calls[0][0].error.message).toMatch(/^refresh\(\) took over 1000 ms.*signal$/);
  });
});

describe('with axios', () => {
  beforeEach(useFakeClock);

  test("the refresh's request is recognised though an interceptor replaces its signal", async () => {
    const onFailure = jest.fn();
    const refresh = ({ signal }) => api.post('/token', null, { signal });
    const use = [auth({ token: () => 'old', refresh, onFailure }), rateLimit({ limit: 1, per: 10_000 })];
    const { api, sent } = scripted([401], { use });
    api.interceptors.request.use((config) => ({ ...config, signal: new AbortController().signal }));
    await fail(api.get('/me'));
    expect(sent[1]).toMatchObject({ url: '/token', at: 0 });
    expect(bearerOf(sent[1])).toBeUndefined();
    expect(onFailure.mock.calls).toMatchObject([[{ error: { status: 401 } }]]);
  });
});

describe('on real sockets', () => {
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
