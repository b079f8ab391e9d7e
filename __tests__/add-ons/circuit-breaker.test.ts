import axios from 'axios';
import { circuitBreaker, rateLimit } from '../../src';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, rejection, sleep, useFakeClock } from '../support/clock';
import { limited, never, scripted, stopReason } from '../support/scripted';
import { outage, simulate, steady } from '../support/traffic';

beforeEach(useFakeClock);

const API = 'https://api.test';

describe.each(scriptedClients)('through %s', (_, connect) => {
  function setUp(settings, options) {
    const server = { step: 503 };
    const reasons = [];
    const { send, sent } = connect(() => (typeof server.step === 'function' ? server.step() : server.step), {
      retries: 0,
      jitter: 0,
      onGiveUp: ({ reason }) => reasons.push(reason),
      ...options,
      use: [circuitBreaker(settings), ...(options?.use ?? [])],
    });
    const call = (url = API, request = {}) => finish(send(url, request));
    return {
      server,
      sent,
      reasons,
      send,
      call,
      /** Makes a call after each of these waits, and tells whether the circuit is open after the last. */
      async isOpenAfter(...waits) {
        for (const wait of waits) await advance(wait).then(() => call());
        return (await call()).error?.code === 'ERR_CIRCUIT_OPEN';
      },
    };
  }

  test.each([
    { settings: undefined, waits: [0, 500, 500, 500, 500], isOpen: true },
    { settings: undefined, waits: [0, 500, 500, 500, 499], isOpen: false },
    { settings: undefined, waits: [0, 3000, 3000, 3000], isOpen: false },
    { settings: { failures: 2, after: 100 }, waits: [0, 100], isOpen: true },
  ])(
    'with $settings, failures after waits of $waits open the circuit: $isOpen',
    async ({ settings, waits, isOpen }) => {
      expect(await setUp(settings).isOpenAfter(...waits)).toBe(isOpen);
    },
  );

  test.each([
    ['a success', 200],
    ['a permanent failure', 404],
    ['a rate limit', limited(1)],
  ])('%s starts the count again, and closes an open circuit', async (_, step) => {
    const { server, call, isOpenAfter, sent } = setUp({ failures: 3, after: 0 });
    for (const next of [503, 503, step, 503, 503]) {
      server.step = next;
      await call();
    }
    expect(await isOpenAfter(0)).toBe(true);
    server.step = step;
    expect(await isOpenAfter(1000)).toBe(false);
    expect(sent).toHaveLength(8);
  });

  test('an open circuit rejects any call to its origin, whatever the hooks say, and no other', async () => {
    const { call, sent, reasons } = setUp({ failures: 1, after: 0 }, { retries: 3, shouldRetry: () => true });
    expect((await call()).status).toBe(503);
    expect((await call(API, { method: 'POST' })).error).toMatchObject({ code: 'ERR_CIRCUIT_OPEN' });
    await call('https://other.test');
    expect(sent).toHaveLength(2);
    expect(performance.now()).toBe(0);
    expect(reasons).toEqual(Array(3).fill('circuit-open'));
  });

  test('a call that was waiting when the circuit opened has its last failure as the cause', async () => {
    const { send, call } = setUp({ failures: 2, after: 0 });
    const waiting = send(API, { retry: 1 });
    await advance(100).then(() => call());
    expect((await finish(waiting)).error).toMatchObject({ code: 'ERR_CIRCUIT_OPEN', cause: { status: 503 } });
  });

  test.each([
    [4, false],
    [5, true],
  ])('the retries of %i calls open it: %s', async (calls, isOpen) => {
    const { send, server, call } = setUp(undefined, { retries: 3 });
    await finish(many(calls, () => send(API)));
    server.step = 200;
    expect((await call()).error?.code === 'ERR_CIRCUIT_OPEN').toBe(isOpen);
  });

  test('calls that were first sent before the last good answer do not count', async () => {
    const { send, server, call } = setUp(undefined, { retries: 3 });
    const broken = many(8, () => send(API));
    await advance(100);
    for (const step of [200, 503]) {
      server.step = step;
      await call(API, { retry: 0 });
    }
    await finish(broken);
    server.step = 200;
    expect((await call()).status).toBe(200);
  });

  test.each([
    [4999, 1],
    [5000, 10],
  ])(
    'after %i ms of quiet, %i of a batch are sent, and onChange hears of each change',
    async (quiet, saved) => {
      const onChange = jest.fn(() => null.isIgnored);
      const { send, server, call } = setUp({ failures: 1, after: 0, onChange });
      await call();
      await advance(quiet);
      server.step = () => sleep(50).then(() => 200);
      expect(statuses(await finish(many(10, () => send(API)))).filter(Boolean)).toHaveLength(saved);
      expect(onChange.mock.calls).toEqual([true, false].map((open) => [{ origin: API, open }]));
    },
  );

  test('calls made one by one to a server that hangs for 30 s open it', async () => {
    const { server, isOpenAfter } = setUp();
    server.step = () => sleep(30_000).then(() => 'ETIMEDOUT');
    expect(await isOpenAfter(0, 0, 0, 0, 0)).toBe(true);
  });

  test('one attempt a second is let through, though the one before it still hangs', async () => {
    const { server, send, call, sent } = setUp({ failures: 1, after: 0 });
    await call();
    server.step = never;
    for (let tick = 0; tick < 12; tick += 1) await advance(250).then(() => void send(API));
    expect(sent.map(({ at }) => at)).toEqual([0, 1000, 2000, 3000]);
  });

  test('attempts that time out after a later one has succeeded do not open it', async () => {
    const { server, send, call } = setUp({ failures: 2, after: 0 });
    server.step = () => sleep(3000).then(() => 'ETIMEDOUT');
    const hung = many(5, () => send(API));
    await advance(10);
    server.step = 200;
    await call();
    await finish(hung);
    expect((await call()).status).toBe(200);
  });

  test('attempts that hang until their deadline open it, and aborted ones do not', async () => {
    const { server, call, isOpenAfter } = setUp({ failures: 1, after: 0 });
    server.step = never;
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 10);
    await call(API, { signal: controller.signal });
    await call(API, { retry: { deadline: 50 } });
    expect(await isOpenAfter()).toBe(true);
    expect(performance.now()).toBe(60);
  });

  test('an attempt that was in a queue when it opened is not sent', async () => {
    const { send, sent } = setUp({ failures: 1, after: 0 }, { use: [rateLimit({ limit: 1, per: 100 })] });
    const outcomes = await finish(many(2, () => send(API)));
    expect(statuses(outcomes)).toEqual([503, undefined]);
    expect(outcomes[1].error.code).toBe('ERR_CIRCUIT_OPEN');
    expect(sent).toHaveLength(1);
  });
});

test("the error is axios's kind, and one breaker serves several clients", async () => {
  const use = [circuitBreaker({ failures: 1, after: 0 })];
  await fail(scripted([503], { use }).api.get('/'));
  const error = await fail(scripted([200], { use }).api.put('/a', { k: 1 }));
  expect(axios.isAxiosError(error)).toBe(true);
  expect(stopReason(error)).toBe('circuit-open');
  expect(error.config).toMatchObject({ url: '/a', data: { k: 1 }, retryState: { attempts: 0 } });
});

test('the origin is the one that an interceptor sets, and its own error shows nothing about the server', async () => {
  const route = (config) =>
    config.tenant ? { ...config, baseURL: `https://${config.tenant}.test` } : Promise.reject(new Error());
  const use = [circuitBreaker({ failures: 1, after: 0 })];
  const { api } = scripted([503, 200], { use }, (api) => api.interceptors.request.use(route));
  await fail(api.get('/', { tenant: 'a' }));
  await fail(api.get('/'));
  expect((await rejection(api.get('/', { tenant: 'a' }))).code).toBe('ERR_CIRCUIT_OPEN');
  expect((await api.get('/', { tenant: 'b' })).status).toBe(200);
});

test('through a hang of 10 s at 100 calls/s, callers fail fast, and none is rejected a second after it', async () => {
  const scenario = { server: outage(2000, 12_000, 'hang'), traffic: steady(100, 16), timeout: 3000 };
  const { calls, failedRequests } = await simulate({ ...scenario, options: { use: [circuitBreaker()] } });
  const during = calls.filter(({ at }) => at >= 2000 && at < 12_000);
  expect(failedRequests).toBeLessThanOrEqual(320);
  expect(during.reduce((sum, { took }) => sum + took, 0) / during.length).toBeLessThan(1200);
  expect(calls.filter(({ at, ok }) => at > 13_200 && !ok)).toEqual([]);
});

test('a broken endpoint does not shut out a working one', async () => {
  const server =
    () =>
    ({ url }) =>
      url === '/dead' ? 503 : 200;
  const url = (number) => (number % 10 ? '/dead' : '/fine');
  const { calls } = await simulate({
    server,
    url,
    traffic: steady(50, 10),
    options: { use: [circuitBreaker()] },
  });
  expect(calls.filter(({ url, ok }) => url === '/fine' && !ok)).toEqual([]);
});
