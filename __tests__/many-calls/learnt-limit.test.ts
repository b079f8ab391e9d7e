import { createBudget, rateLimit, wrapFetch } from '../../src';
import { advance, fail, finish, flush, rejection, sleep, useFakeClock } from '../support/clock';
import { limited, never, scripted, stopReason } from '../support/scripted';
import { fixedWindow } from '../support/traffic';

beforeEach(useFakeClock);

const shared = (steps, { key, ...options } = {}, before = undefined) =>
  scripted(steps, { use: [rateLimit({ key })], jitter: 0, ...options }, before);
const slow = (step) => () => sleep(10).then(() => step);
const times = (sent) => sent.map(({ at }) => at);
const many = (count, call) => finish(Promise.all(Array.from({ length: count }, (_, index) => call(index))));

/** Meets the limit with a call that is not retried. */
const trip = (api, config) => finish(api.request({ url: '/trip', retry: false, ...config }).catch(() => {}));

test.each([
  ["the server's wait", limited(3), {}, 3000],
  ['the backoff, if it names none', 429, {}, 500],
  ['the backoff, if it names zero', limited(0), {}, 500],
  [
    'the reset of a 403',
    { status: 403, headers: { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 2 } },
    {},
    2000,
  ],
  ['as long as maxRetryAfter', limited(60), {}, 60_000],
  ['no time, if the wait is over maxRetryAfter', limited(61), {}, 0],
  ['no time, if the answer is not a rate limit', { ...limited(3), status: 503 }, {}, 0],
  ['no time, by default', limited(3), { use: undefined }, 0],
])('a new call is paused for %s', async (_, answer, options, pause) => {
  const { api, sent } = shared([answer, 200], options);
  await trip(api);
  expect(jest.getTimerCount()).toBe(0);
  await finish(api.post('/'));
  expect(sent[1].at).toEqual(pause);
  expect(jest.getTimerCount()).toBe(0);
});

test('a 429 that validateStatus accepts pauses the others too', async () => {
  const { api, sent } = shared([limited(2), 200]);
  await trip(api, { validateStatus: null });
  await finish(api.get('/'));
  expect(sent[1].at).toBe(2000);
});

test('a retry after a cool-down is an attempt, waits once, and needs no token', async () => {
  const { api, sent } = shared([limited(2)], {
    budget: createBudget({ capacity: 0, maxWait: 0 }),
  });
  const error = await fail(api.get('/'));
  expect(stopReason(error)).toEqual('retries-exhausted');
  expect(times(sent)).toEqual([0, 2000, 4000, 6000]);
  expect(error.config.retryState.history[0]).toEqual({ status: 429, delay: 2000 });
});

test('a shorter wait does not cut a longer pause short', async () => {
  const { api, sent } = shared([slow(limited(5)), slow(limited(1)), 200]);
  await many(2, () => api.get('/'));
  expect(times(sent)).toEqual([0, 0, 5010, 5210]);
});

describe('keys', () => {
  const byTenant = { key: ({ headers }) => headers.get('tenant') };
  const tenant = (name) => ({ headers: { tenant: name } });
  const earlier = (edit) => (api) =>
    api.interceptors.request.use((config) => {
      edit(config);
      return config;
    });

  test.each([
    ['origin', {}, (name) => ({ baseURL: `https://${name}.test` })],
    ['tenant', byTenant, tenant],
    [
      'tenant that an earlier interceptor names',
      byTenant,
      (name) => ({ name }),
      earlier((config) => config.headers.set('tenant', config.name)),
    ],
    [
      'origin that an earlier interceptor sets',
      {},
      (name) => ({ name }),
      earlier((config) => (config.baseURL = `https://${config.name}.test`)),
    ],
  ])('one %s does not slow another', async (...row) => {
    const [, options, configFor, before] = row;
    const { api, sent } = shared([limited(3), 200], options, before);
    await trip(api, configFor('a'));
    await finish(Promise.all([api.get('/a', configFor('a')), api.get('/b', configFor('b'))]));
    expect(sent.map(({ url, at }) => `${url}@${at}`)).toEqual(['/trip@0', '/b@0', '/a@3000']);
  });

  test('a paused call is signed after its pause', async () => {
    const { api, sent } = shared(
      [limited(3), 200],
      {},
      earlier((config) => config.headers.set('time', performance.now())),
    );
    await trip(api);
    await finish(api.get('/'));
    expect(sent[1].headers.time).toBe('3000');
  });

  test('the deadline ends a call that learns its key late', async () => {
    const { api, sent } = shared(
      [limited(3)],
      byTenant,
      earlier((config) => config.headers.set('tenant', 'a')),
    );
    await trip(api);
    expect((await fail(api.get('/', { retry: { deadline: 50 } }))).code).toBe('ETIMEDOUT');
    expect(performance.now()).toBe(50);
    expect(sent.length).toBe(1);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('a 429 that a request interceptor meets elsewhere pauses nobody', async () => {
    const tokens = scripted([limited(9), 200], { retries: 0 }).api;
    const { api } = shared([200], {}, (api) =>
      api.interceptors.request.use((config) => tokens.get('/').then(() => config)),
    );
    await trip(api);
    await finish(api.get('/'));
    expect(performance.now()).toBe(0);
  });

  test.each([[['a']], [Promise.resolve('a')]])('the key %p is refused', async (key) => {
    await expect(shared([200], { key: () => key }).api.get('/')).rejects.toThrow(
      'key() must be a string or a number',
    );
  });

  test('a pause is kept, however many other keys there are', async () => {
    const { api, sent } = shared([limited(3), 200], byTenant);
    const call = api.get('/', tenant('first'));
    await flush();
    await Promise.all(Array.from({ length: 1001 }, (_, name) => api.get('/', tenant(name))));
    await finish(call);
    expect(sent.at(-1)).toMatchObject({ at: 3000, headers: { tenant: 'first' } });
  });

  test("wrapFetch asks the function for a request's key", async () => {
    const wrapped = wrapFetch(async () => new Response('', limited(3)), {
      use: [rateLimit(byTenant)],
      retries: 0,
    });
    for (const name of ['a', 'b']) await finish(wrapped('https://api.test', tenant(name)));
    expect(performance.now()).toBe(0);
  });

  test.each([undefined, ({ url, method, headers }) => `${url} ${method} ${headers.get('tenant')}`])(
    'wrapFetch shares them too: %p',
    async (key) => {
      const fetch = jest.fn(async () => new Response('', limited(3)));
      const wrapped = wrapFetch(fetch, { use: [rateLimit({ key })], retries: 0 });
      await finish(wrapped('https://a.test/', tenant('a')));
      await finish(wrapped('https://b.test/', tenant('b')));
      expect(performance.now()).toBe(0);
      await finish(wrapped(new Request('https://a.test/', tenant('a'))));
      expect(performance.now()).toBe(3000);
    },
  );
});

describe('resuming', () => {
  const gaps = (sent) => sent.slice(1).map(({ at }, index) => at - sent[index].at);

  test('with nothing to go by, calls restart at four a second, and each success adds one', async () => {
    const { api, sent } = shared([limited(1), 200]);
    await trip(api);
    await many(5, () => api.get('/'));
    expect(gaps(sent)).toEqual([1000, 200, 167, 143, 125]);
  });

  test("they restart at nine tenths of the last second's successes, counting those that arrive in the pause", async () => {
    const { api, sent } = shared([...Array(50).fill(200), ...Array(50).fill(slow(200)), limited(1), never]);
    await many(50, () => api.get('/'));
    await advance(1001);
    await Promise.all([many(50, () => api.get('/')), trip(api)]);
    for (let call = 0; call < 200; call += 1) api.get('/');
    await advance(2980);
    expect(sent.length - 101).toBe(2 * (4 + 45));
  });

  test('a limit that was met while calls queued is known, and is not searched for again until 10 s have passed', async () => {
    const { api, sent } = shared([limited(1), ...Array(40).fill(200), limited(1), 200]);
    await trip(api);
    await many(900, () => api.get('/'));
    const resumedAt = sent[42].at;
    const inSecond = (second) =>
      sent.filter(({ at }) => Math.floor((at - resumedAt) / 1000) === second).length;
    expect([0, 9, 11].map(inSecond)).toEqual([26, 31, 141]);
  });

  test.each([
    { name: 'once may be bad luck, so the search goes on', rounds: [10], isBelieved: false },
    { name: 'twice is believed', rounds: [10, 9], isBelieved: true },
    { name: 'after a higher one is not believed', rounds: [20, 8], isBelieved: false },
  ])('a low limit that is met $name', async ({ rounds, isBelieved }) => {
    const steps = rounds.flatMap((successes) => [...Array(successes).fill(200), limited(1)]);
    const { api, sent } = shared([limited(1), ...steps, 200]);
    await trip(api);
    await many(200, () => api.get('/'));
    const resumedAt = sent[steps.length + 1].at;
    const inThirdSecond = sent.filter(({ at }) => Math.floor((at - resumedAt) / 1000) === 2).length;
    expect(inThirdSecond < 12).toBe(isBelieved);
  });

  test('a call that ended a good round goes to the front of the next', async () => {
    const { api, sent } = shared([limited(1), 200, 200, limited(1), 200]);
    await trip(api);
    await many(6, (index) => api.get(`/${index}`));
    expect(
      sent
        .slice(1)
        .map(({ url }) => url[1])
        .join(''),
    ).toBe('0122345');
  });

  test('a path is the probe twice, and after its third 429 it pauses nobody once another path has succeeded', async () => {
    const { api, sent } = shared([({ url }) => (url === '/search' ? limited(1) : 200)], { retries: 5 });
    const calls = ['/items', '/search'].map((url) => api.get(url).catch(() => {}));
    for (const wait of [500, 1200]) await advance(wait).then(() => calls.push(api.get('/items')));
    await finish(Promise.all(calls));
    expect(sent.map(({ url }) => url[1]).join('')).toBe('isssiisss');
  });

  test('two paths lose no call under a fair limit of one a second', async () => {
    const server = fixedWindow(1, limited(1))();
    const { api } = shared([(config) => server(config, performance.now())]);
    expect(
      await many(12, (index) => sleep(index * 600).then(() => api.get(index % 2 ? '/a' : '/b'))),
    ).toHaveLength(12);
  });

  test('a success gives back the retries that pauses have cost', async () => {
    const { api } = shared([
      ({ url, retryState }) =>
        url === '/1' ? (retryState.attempts > 3 ? 200 : 503) : performance.now() < 3000 ? 429 : 200,
    ]);
    await trip(api);
    expect((await many(2, (index) => api.get(`/${index}`)))[1].config.retryState.attempts).toBe(4);
  });

  test('each pause in a row lasts at least the next backoff, and a success starts the count again', async () => {
    const { api, sent } = shared([limited(0.3), limited(0.3), 429, 200, 429, 200]);
    await finish(api.get('/'));
    await advance(2000);
    await finish(api.get('/'));
    expect(gaps(sent)).toEqual([300, 1000, 2000, 2000, 500]);
  });

  test('under a limit that never lifts, pauses use up the retries, and each call really makes a last attempt', async () => {
    const { api, sent } = shared([slow(limited(5))]);
    const errors = await many(20, () => rejection(api.get('/')));
    expect(new Set(errors.map((error) => `${error.status} ${stopReason(error)}`))).toEqual(
      new Set(['429 retries-exhausted']),
    );
    expect(sent.length).toBeLessThanOrEqual(2 * 20 + 3);
    expect([...new Set(times(sent))].slice(0, 4)).toEqual([0, 5010, 10_020, 15_030]);
    expect(sent.at(-1).at).toBeLessThanOrEqual(20_040);
    expect(jest.getTimerCount()).toBe(0);
  });

  test.each([
    ['one URL', () => '/items/7', (index) => `/items/${index + 10}`],
    ['a family of URLs', (index) => `/spent/${index}`, (index) => `/items/${index}`],
  ])(
    '%s that is refused in three rounds, while others succeed, pauses nobody any more',
    async (_, bad, good) => {
      const { api } = shared([({ refused }) => (refused ? limited(1) : 200)]);
      const waits = [];
      for (let index = 0; index < 5; index += 1) {
        await finish(api.get(good(index)));
        await advance(1000);
        await trip(api, { url: bad(index), refused: true });
        const start = performance.now();
        await finish(api.get(good(index)));
        waits.push(performance.now() - start >= 1000);
      }
      expect(waits).toEqual([true, true, false, false, false]);
    },
  );

  test('a key that has been quiet for a while is not slowed at all', async () => {
    const { api, sent } = shared([limited(1), slow(200)]);
    await trip(api);
    await advance(11_001);
    await many(50, () => api.get('/'));
    expect(new Set(times(sent.slice(1)))).toEqual(new Set([11_001]));
  });

  test('the learnt rate costs no call its deadline, and none goes during the pause', async () => {
    const { api, sent } = shared([limited(1), slow(200)], { deadline: 1500 });
    await trip(api);
    await many(100, () => api.get('/'));
    expect(Math.min(...times(sent.slice(1)))).toBe(1000);
  });

  test.each([
    ['meets its deadline in flight', never, { deadline: 1100 }, 1250],
    ['has a hook that throws', 503, { shouldRetry: () => Promise.reject(new Error()) }, 1250],
    ['meets its deadline in the queue', 200, { deadline: 400 }, 1000],
  ])('the call behind one that %s goes on', async (_, step, retry, at) => {
    const { api, detach, sent } = shared([
      limited(1),
      ({ url }) => (url === '/ahead' ? (step.call?.() ?? step) : 200),
    ]);
    await trip(api);
    const ahead = rejection(api.get('/ahead', { retry }));
    const behind = api.get('/behind');
    detach();
    await finish(Promise.all([ahead, behind]));
    expect(sent.at(-1)).toMatchObject({ url: '/behind', at });
  });

  test('an abort ends a paused call, and the last one takes the timer with it', async () => {
    const { api } = shared([limited(9)]);
    await trip(api);
    const controller = new AbortController();
    const call = rejection(api.get('/', { signal: controller.signal }));
    await flush();
    controller.abort();
    expect((await call).code).toBe('ERR_CANCELED');
    expect(jest.getTimerCount()).toBe(0);
  });
});
