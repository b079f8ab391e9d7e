// `skipRetryWaits`, as an application's own tests use it. scripts/consumer/ tries it under vitest with MSW.
import { EventEmitter } from 'node:events';
import axios from 'axios';
import {
  attachRetry,
  createBudget,
  rateLimit,
  refreshAuth,
  retry,
  retryMongo,
  retryPostgres,
  skipRetryWaits,
} from '../../src';
import { afterTest } from '../support/cleanup';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, finish, flush, rejection, useFakeClock } from '../support/clock';
import { errorWith, flaky, limited, scripted, stopReason } from '../support/scripted';
import { nock } from '../support/nock';

/** A real wait of this length would outlast the test. */
const HOUR = 3_600_000;

let restore;
beforeEach(() => {
  restore = skipRetryWaits();
  afterTest(restore);
});

describe.each([
  ['real timers', () => {}],
  ['fake timers that nobody advances', useFakeClock],
])('with nock, on %s', (_, useClock) => {
  beforeEach(() => {
    useClock();
    nock.disableNetConnect();
    afterTest(() => nock.cleanAll());
  });

  // The instance is made as a module of the application makes it, and the test never touches its options.
  function getReport() {
    const api = axios.create({ baseURL: 'http://shop.test' });
    attachRetry(api, { delay: HOUR, maxDelay: HOUR });
    return api.get('/report');
  }

  test('a call that fails makes all its attempts', async () => {
    const scope = nock('http://shop.test').get('/report').times(4).reply(500);
    expect(stopReason(await rejection(getReport()))).toBe('retries-exhausted');
    expect(scope.isDone()).toBe(true);
  });

  test("a call recovers without waiting for the server's Retry-After", async () => {
    const scope = nock('http://shop.test');
    scope.get('/report').reply(429, '', { 'retry-after': '59' });
    scope.get('/report').reply(200, 'done');
    expect((await getReport()).data).toBe('done');
  });
});

describe('on a clock that stands still', () => {
  beforeEach(useFakeClock);

  describe.each(scriptedClients)('through %s', (_, connect) => {
    const URL = 'https://api.test/';

    test('hooks count each wait as passed', async () => {
      const events = [];
      const onRetry = ({ delay, elapsed }) => events.push({ delay, elapsed });
      await connect(() => 503, { jitter: 0, onRetry }).send(URL);
      expect(events).toEqual([
        { delay: 500, elapsed: 0 },
        { delay: 1000, elapsed: 500 },
        { delay: 2000, elapsed: 1500 },
      ]);
    });

    test('the deadline stops a call after as many attempts as it would with real waits', async () => {
      const onGiveUp = jest.fn();
      const { send, sent } = connect(() => 503, { jitter: 0, retries: 9, deadline: 2000, onGiveUp });
      await send(URL);
      expect(sent).toHaveLength(3);
      expect(onGiveUp.mock.calls[0][0].reason).toBe('deadline');
    });

    test("rateLimit's cool-down is off", async () => {
      const { send } = connect((_, number) => (number === 1 ? limited(30) : 200), { use: [rateLimit()] });
      expect(statuses([await send(URL), await send(URL)])).toEqual([200, 200]);
    });

    test('a declared limit still holds', async () => {
      const { send, sent } = connect(() => 200, { use: [rateLimit({ limit: 1, per: 1000 })] });
      await finish(many(3, () => send(URL)));
      expect(sent.at(-1).at).toBeGreaterThanOrEqual(2000);
    });

    test('the budget is off', async () => {
      const { send, sent } = connect(() => 503, { budget: createBudget({ capacity: 1 }) });
      await many(30, () => send(URL));
      expect(sent).toHaveLength(120);
    });
  });

  test.each([
    { name: 'after a 401', token: 'old' },
    { name: 'for a first token', token: undefined, expiresAt: (token) => (token ? undefined : 0) },
  ])("one test's failed refreshes $name don't fail the next test", async ({ token, expiresAt }) => {
    const refresh = jest.fn().mockRejectedValue(new Error('The issuer is down'));
    const auth = refreshAuth({ refresh, token: () => token, expiresAt: () => expiresAt?.(token) });
    const answer = ({ headers }) => (headers.Authorization === 'Bearer new' ? 200 : 401);
    const { api } = scripted([answer], { use: [auth] });
    for (let call = 0; call < 2; call += 1) await rejection(api.get('/'));
    refresh.mockImplementation(() => (token = 'new'));
    expect((await api.get('/')).status).toBe(200);
  });

  test("one test's failed refresh before expiry doesn't keep the next test from making one", async () => {
    const refresh = jest.fn().mockRejectedValue(new Error('The issuer is down'));
    const { api } = scripted([200], {
      use: [refreshAuth({ refresh, token: () => 'old', expiresAt: () => 0 })],
    });
    for (let call = 0; call < 2; call += 1) await api.get('/');
    expect(refresh).toHaveBeenCalledTimes(2);
  });

  test.each([
    { name: 'onFailure', hook: 'onFailure', fails: true, token: 'old' },
    { name: 'onFailure, with no token', hook: 'onFailure', fails: true, expiresAt: () => 0 },
    { name: 'onRefused', hook: 'onRefused', token: 'old' },
  ])(
    'a request that is made by $name causes no refreshes without end',
    async ({ hook, fails, token, expiresAt }) => {
      const refresh = jest.fn(() => {
        if (fails) throw new Error('Signed out');
      });
      // Without its own limit, a broken build would hang this test.
      const signOut = () => refresh.mock.calls.length < 500 && api.post('/logout').catch(() => {});
      const auth = refreshAuth({ refresh, token: () => token, expiresAt, [hook]: signOut });
      const { api } = scripted([401], { use: [auth] });
      await rejection(api.get('/'));
      await flush();
      expect(refresh.mock.calls.length).toBeLessThan(110);
    },
  );

  test.each([
    ['retry', new Error(), (run) => retry(run)],
    ['retryMongo', errorWith({ name: 'MongoNetworkError' }), (run) => retryMongo(run, { idempotent: true })],
    [
      'retryPostgres',
      errorWith({ code: '40001', severity: 'ERROR' }),
      (run) => {
        const client = Object.assign(new EventEmitter(), {
          query: (command) => (command === 'work' ? run() : Promise.resolve({ command })),
          release() {},
        });
        return retryPostgres({ connect: async () => client }, (given) => given.query('work'));
      },
    ],
  ])('%s needs no timer', async (_, error, call) => {
    expect(await call(flaky(error, error))).toBe('done');
  });

  test("a call's waits after its hundredth are real", async () => {
    const { api, sent } = scripted([503], { retries: 101, delay: 10, factor: 1, jitter: 0 });
    const call = rejection(api.get('/'));
    await flush();
    expect(sent).toHaveLength(101);
    await advance(10);
    expect(stopReason(await call)).toBe('retries-exhausted');
  });

  test('the waits come back when every caller has restored them', async () => {
    const waitOfACall = async () => {
      const { api, waits } = scripted([503, 200], { jitter: 0 });
      await finish(api.get('/'));
      return waits()[0];
    };
    const restoreAgain = skipRetryWaits();
    restoreAgain();
    restoreAgain();
    expect(await waitOfACall()).toBe(0);
    restore();
    expect(await waitOfACall()).toBe(500);
  });
});
