import { Readable } from 'node:stream';
import axios from 'axios';
import { attachRetry, circuitBreaker, failover, rateLimit, wrapFetch } from '../../src';
import { many, scriptedClients } from '../support/clients';
import { advance, finish, useFakeClock } from '../support/clock';
import { limited, never, scripted } from '../support/scripted';
import { freePort, startServer } from '../support/server';
import { simulate, steady } from '../support/traffic';

const [A, B, C] = ['a', 'b', 'c'].map((name) => `https://${name}.test`);

describe.each(scriptedClients)('through %s', (_, connect) => {
  beforeEach(useFakeClock);

  /** `answers` has a step, or a list of steps, for each host. The others answer 200. */
  function setUp(answers, options, endpoints = [A, B, C]) {
    const answer = ({ url }) => {
      const step = answers[new URL(url).host[0]] ?? 200;
      const next = Array.isArray(step) ? (step.length > 1 ? step.shift() : step[0]) : step;
      return next === never ? never() : next;
    };
    const { send, sent } = connect(answer, {
      jitter: 0,
      ...options,
      use: [failover(endpoints), ...(options?.use ?? [])],
    });
    const visits = () =>
      sent
        .splice(0)
        .map(({ url, at }) => `${new URL(url).host[0]}${at || ''}`)
        .join(' ');
    return { send: (...request) => finish(send(...request)), start: send, sent, visits };
  }

  /** Five calls find the first endpoint down. */
  async function markDown({ start, visits }) {
    await finish(many(5, () => start(A)));
    visits();
  }

  test('the first pass is immediate and uses no retry, and each retry is a round of all the endpoints', async () => {
    const { send, visits } = setUp({ a: 503, b: 'ECONNRESET', c: 502 }, { retries: 2 });
    await send(A);
    expect(visits()).toBe('a b c a500 b500 c500 a1500 b1500 c1500');
  });

  test('the list is in order of preference, whichever endpoint the URL names, and retry: false still moves', async () => {
    const { send, visits } = setUp({ a: 503 });
    expect((await send(C, { retry: false })).status).toBe(200);
    expect(visits()).toBe('a b');
  });

  test.each([
    [`${A}/v1/orders/7?x=1`, `${B}/api/orders/7?x=1`],
    ['HTTPS://A.test:443/v1/Orders', `${B}/api/Orders`],
    [`${A}/v1`, `${B}/api`],
    [`${A}/v1//c.test/x`, `${B}/api//c.test/x`],
    [`${A}/v1?x=1`, `${B}/api?x=1`],
    [`${A}/v1/old/7`, `${B}/api/7`],
    [`${A}/v10/orders`, `${A}/v10/orders`],
    [`${A}/v2`, `${A}/v2`],
    [`${C}/v1`, `${C}/v1`],
  ])('%s goes to %s', async (url, expected) => {
    const { send, sent } = setUp({}, {}, [new URL(`${B}/api/`), ` ${A}/v1 `, `${A}/v1/old`]);
    await send(url);
    expect(sent[0].url).toBe(expected);
  });

  test.each([
    { name: 'a permanent failure ends the call', answer: 404, options: {}, expected: 'a' },
    { name: 'a rate limit waits and stays', answer: [limited(2), 200], options: {}, expected: 'a a2000' },
    {
      name: 'shouldRetry can forbid the move',
      answer: 503,
      options: { shouldRetry: () => false },
      expected: 'a',
    },
    {
      name: 'a poll stays',
      answer: [202, 200],
      options: { shouldRetryResult: ({ status }) => status === 202 },
      expected: 'a a500',
    },
  ])('$name', async ({ answer, options, expected }) => {
    const { send, visits } = setUp({ a: answer }, options);
    await send(A);
    expect(visits()).toBe(expected);
  });

  test.each([
    {
      name: 'a POST that may have been applied is not sent again',
      request: { method: 'POST' },
      expected: 'a',
    },
    {
      name: 'a keyed POST stays',
      request: { method: 'POST', retry: { idempotencyKey: true } },
      expected: 'a a500 a1500',
    },
    { name: 'a PUT stays', request: { method: 'PUT' }, expected: 'a a500 a1500' },
    {
      name: 'a write that is declared idempotent moves',
      request: { method: 'POST', retry: { idempotent: true } },
      expected: 'a b',
    },
    {
      name: 'a stream is not sent again',
      request: { method: 'PUT', body: Readable.from(['x']), retry: { idempotent: true } },
      expected: 'a',
    },
  ])('$name', async ({ request, expected }) => {
    const { send, visits } = setUp({ a: ['ECONNRESET', 503, 200] });
    await send(A, request);
    expect(visits()).toBe(expected);
  });

  test('an endpoint with five failures in a row is skipped, is probed every 5 s, and comes back with a success', async () => {
    const answers = { a: 503 };
    const client = setUp(answers);
    const { send, start, visits } = client;
    await markDown(client);
    await advance(4999);
    await send(A);
    await advance(1);
    await finish(many(2, () => start(A)));
    expect(visits()).toBe('b4999 a5000 b5000 b5000');
    answers.a = 200;
    await advance(5000);
    await send(A);
    await send(A, { method: 'POST' });
    expect(visits()).toBe('a10000 a10000');
  });

  test('four failures, or a success among them, leave an endpoint in use', async () => {
    const { send, visits } = setUp({ a: [503, 503, 503, 503, 404, 503] });
    for (let call = 0; call < 7; call += 1) await send(A);
    expect(visits()).toBe('a b a b a b a b a a b a b');
  });

  test.each([
    [{ method: 'POST' }, 'b'],
    [{ method: 'PUT' }, 'b'],
    [{ retry: { idempotent: false } }, 'b'],
    [{ retry: { methods: [] } }, 'b'],
    [{ method: 'PUT', body: Readable.from([]), retry: { idempotent: true } }, 'b'],
    [{ method: 'POST', retry: { idempotent: ({ method }) => /post/i.test(method) } }, 'a'],
  ])('only a call that could move on is used as a probe: case %#', async (request, first) => {
    const client = setUp({ a: 503 });
    await markDown(client);
    await advance(5000);
    await client.send(A, request);
    expect(client.visits()[0]).toBe(first);
  });

  test('a first endpoint that is down comes last in each round, and a backup that is down is left out', async () => {
    const answers = { a: 503, b: 503 };
    const client = setUp(answers, { retries: 1 });
    await markDown(client);
    answers.c = 503;
    await client.send(A);
    expect(client.visits()).toBe('c a c500 a500');
  });

  const busy = (seconds) => ({ status: 503, headers: { 'retry-after': seconds } });
  const locked = { shouldRetry: ({ status }) => (status === 423 ? true : undefined) };
  test.each([
    {
      name: 'rounds wait as the first endpoint asks',
      answers: { a: [busy('10'), 200], b: 502 },
      options: {},
      expected: 'a b a10000',
    },
    {
      name: 'unless that is too long',
      answers: { a: busy('99'), b: [502, 200] },
      options: {},
      expected: 'a b b500',
    },
    {
      name: 'or passes the deadline',
      answers: { a: busy('9'), b: [502, 200] },
      options: { deadline: 5000 },
      expected: 'a b b500',
    },
    {
      name: "a backup's wait keeps the call away from it, and delays no other",
      answers: { a: 503, b: [busy('2'), 200] },
      options: {},
      expected: 'a b a500 a1500 a3500 b3500',
    },
    {
      name: 'if every wait is too long, the call ends',
      answers: { a: busy('99'), b: busy('99') },
      options: {},
      expected: 'a b',
    },
    {
      name: 'a 429 moves on when its retries are spent',
      answers: { a: 429 },
      options: { retries: 2 },
      expected: 'a a500 a1500 b1500',
    },
    {
      name: 'or its backoff would pass the deadline',
      answers: { a: 429 },
      options: { deadline: 1200 },
      expected: 'a a500 b500',
    },
    { name: 'or its wait is too long', answers: { a: limited(3600) }, options: {}, expected: 'a b' },
    {
      name: "a backup's 429 takes no retry from the first endpoint, and none of its time",
      answers: { a: [503, 200], b: limited(50) },
      options: {},
      expected: 'a b a500',
    },
    {
      name: 'a failure that shouldRetry calls transient moves on',
      answers: { a: 423 },
      options: locked,
      expected: 'a b',
    },
  ])('$name', async ({ answers, options, expected }) => {
    const { send, visits } = setUp(answers, options, [A, B]);
    await send(A);
    expect(visits()).toBe(expected);
  });

  test("an endpoint that rateLimit has paused for longer than a call's deadline is skipped", async () => {
    const { send, visits } = setUp({ a: limited(30) }, { deadline: 10_000, use: [rateLimit()] });
    for (let call = 0; call < 3; call += 1) await send(A);
    expect(visits()).toBe('a b b b');
  });

  test('a failure that only shouldRetry calls transient marks no endpoint down', async () => {
    const client = setUp({ a: 423 }, locked);
    await markDown(client);
    await client.send(A);
    expect(client.visits()).toBe('a b');
  });

  test('a client that only writes tries the first endpoint after 30 s, then 60, up to 10 minutes, and returns to it', async () => {
    const answers = { a: 503 };
    const client = setUp(answers);
    await markDown(client);
    for (let tick = 0; tick < 80; tick += 1)
      await advance(30_000).then(() => client.send(A, { method: 'POST' }));
    const tries = client.sent.splice(0).filter(({ url }) => url === A);
    expect(tries.map(({ at }) => at / 1000)).toEqual([30, 90, 210, 450, 930, 1530, 2130]);
    answers.a = 200;
    await advance(600_000);
    for (let call = 0; call < 2; call += 1) await client.send(A, { method: 'POST' });
    expect(client.visits()).toBe('a3000000 a3000000');
  });

  test("a backup's open circuit costs the first endpoint no retry", async () => {
    const use = [circuitBreaker({ failures: 2, after: 0 })];
    const { send, visits } = setUp({ a: [503, 200, 503, 200, 503, 503, 200], b: 503 }, { use }, [A, B]);
    for (let call = 0; call < 2; call += 1) await send(A);
    visits();
    expect((await send(A)).status).toBe(200);
    expect(visits()).toBe('a1000 a1500 b1500 a2500');
  });

  test('if every endpoint asks for a wait, the call waits for the next in turn', async () => {
    const busy = (seconds) => [{ status: 503, headers: { 'retry-after': seconds } }, 200];
    const { send, visits } = setUp({ a: busy('5'), b: busy('9') }, {}, [A, B]);
    await send(A);
    expect(visits()).toBe('a b a5000');
  });

  test('if all are down, all are tried', async () => {
    const client = setUp({ a: 503, b: 503, c: 503 }, { retries: 0 });
    await markDown(client);
    await client.send(A);
    expect(client.visits()).toBe('a b c');
  });

  test('an endpoint that hangs until the deadline counts as failing', async () => {
    const client = setUp({ a: never }, { deadline: 100 });
    await markDown(client);
    expect((await client.send(A)).status).toBe(200);
    expect(client.visits()).toBe('b100');
  });

  test('an endpoint whose circuit is open is skipped, by a POST too, and with all open the call fails at once', async () => {
    const answers = { a: 503 };
    const { send, visits } = setUp(answers, { use: [circuitBreaker({ failures: 1, after: 0 })] }, [A, B]);
    await send(A);
    await send(A, { method: 'POST' });
    expect(visits()).toBe('a b b');
    answers.b = 503;
    expect((await send(A)).status).toBe(503);
    expect((await send(A)).error.code).toBe('ERR_CIRCUIT_OPEN');
    expect(visits()).toBe('b');
  });
});

describe('with axios', () => {
  beforeEach(useFakeClock);

  test.each([
    [
      { baseURL: `${A}/v1`, url: '/orders' },
      { baseURL: `${B}/v1`, url: '/orders' },
    ],
    [
      { baseURL: `${A}/`, url: 'v1/orders' },
      { baseURL: B, url: 'v1/orders' },
    ],
    [
      { baseURL: C, url: `${A}/v1/orders` },
      { baseURL: B, url: '/v1/orders' },
    ],
    [
      { baseURL: A, url: '' },
      { baseURL: B, url: '' },
    ],
    [{ baseURL: `${A}/v1` }, { baseURL: B, url: '/v1' }],
    [
      { baseURL: A, url: new URL(`${A}/v1/orders`) },
      { baseURL: B, url: '/v1/orders' },
    ],
  ])('for %j, per-attempt interceptors see %j, and hooks the original', async (config, moved) => {
    const onRetry = jest.fn();
    const look = jest.fn((config) => config);
    const { api } = scripted([503, 200], { use: [failover([A, B])], onRetry }, (api) =>
      api.interceptors.request.use(look),
    );
    await finish(api.request(config));
    expect(look.mock.calls[1][0]).toMatchObject(moved);
    expect(onRetry.mock.calls).toMatchObject([[{ config, delay: 0 }]]);
  });

  test.each([`${B}/api/v1`, `${B}/apiv1`, `${B}/api/two`])(
    "a url that holds part of its endpoint's path is split anew for %s",
    async (mirror) => {
      const { api, sent } = scripted([503, 200], { use: [failover([`${A}/v1`, mirror])] });
      await finish(api.get('/v1/orders', { baseURL: A }));
      expect(sent[1]).toMatchObject({ baseURL: mirror, url: '/orders' });
    },
  );

  test('runWhen is asked about the endpoint that is chosen', async () => {
    const addSecret = (config) => {
      config.headers.set('secret', 's');
      return config;
    };
    const { api, sent } = scripted([200], { use: [failover([B, A])] }, (api) => {
      const runWhen = ({ baseURL }) => baseURL === A;
      api.interceptors.request.use(addSecret, null, { runWhen });
    });
    await finish(api.get('/', { baseURL: A }));
    expect(sent[0].baseURL).toBe(B);
    expect(sent[0].headers.secret).toBeUndefined();
  });

  test('a 503 that validateStatus accepts and shouldRetryResult retries moves too', async () => {
    const options = { use: [failover([A, B])], shouldRetryResult: ({ status }) => status === 503 };
    const { api, sent } = scripted([503, 200], options);
    await finish(api.get(A, { validateStatus: null }));
    expect(sent[1]).toMatchObject({ baseURL: B, at: 0 });
  });

  test('with a primary that hangs for 20 s, every call is saved, and traffic returns', async () => {
    const primary = 'https://api.test';
    const server =
      () =>
      ({ baseURL }) =>
        baseURL === primary && performance.now() < 20_000 ? 'hang' : 200;
    const run = await simulate({
      server,
      traffic: steady(50, 30),
      timeout: 1000,
      options: { use: [failover([primary, B])] },
    });
    expect(run.saved).toBe(1);
    expect(run.requests.filter(({ at, ok }) => at > 2000 && !ok)).toHaveLength(3);
    expect(run.requests.filter(({ at, baseURL }) => at > 26_000 && baseURL !== primary)).toEqual([]);
  });
});

describe('on real sockets', () => {
  test('a keyed POST moves after a refused connection, unless an earlier attempt may have been applied', async () => {
    const dying = await startServer([() => dying.stop()]);
    const backup = await startServer([201]);
    const api = axios.create({ baseURL: dying.url });
    attachRetry(api, {
      use: [failover([dying.url, backup.url])],
      idempotencyKey: true,
      delay: 0,
      retries: 2,
    });
    await expect(api.post('/', 'first')).rejects.toMatchObject({ code: 'ECONNREFUSED' });
    await api.post('/', 'second');
    expect(backup.bodies()).toEqual(['second']);
  });

  test.each([
    { name: 'on its first attempt', isLater: false, size: 7 },
    { name: 'on a later one', isLater: true, size: 7 },
    { name: 'though its body is too long to keep', isLater: false, size: 11 * 2 ** 20 },
  ])('a Request moves with its method, headers and body, $name', async ({ isLater, size }) => {
    const nowhere = `http://127.0.0.1:${await freePort()}`;
    const { url, requests } = await startServer([reply307]);
    const send = wrapFetch(fetch, { use: [failover(isLater ? [nowhere, url] : [url, nowhere])] });
    const init = { method: 'POST', body: 'x'.repeat(size), headers: { mark: '1' }, redirect: 'manual' };
    expect((await send(new Request(`${nowhere}/orders`, init))).status).toBe(307);
    expect(requests).toMatchObject([{ method: 'POST', url: '/orders', headers: { mark: '1' } }]);
    expect(requests[0].body).toHaveLength(size);
  });
});

function reply307(response) {
  response.writeHead(307, { location: '/elsewhere' }).end();
}
