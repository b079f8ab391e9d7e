import { createBudget, retry, wrapFetch } from '../src';
import { advance, fail, finish, flush, rejection, sleep, useFakeClock } from './support/clock';
import { errorWith, flaky, scripted, stopReason } from './support/scripted';

beforeEach(useFakeClock);

/** `/ok` succeeds, `/404` is missing, `/once…` fails the first time, and anything else always fails. */
function setUp(settings, options) {
  const answer = ({ url, retryState }) => {
    if (url.endsWith('/404')) return 404;
    return url.endsWith('/ok') || (url.includes('/once') && retryState.attempts > 1) ? 200 : 503;
  };
  const budget = createBudget({ ratio: 0, ...settings });
  const client = scripted([answer], { budget, delay: 0, retries: 1, ...options });
  const retries = () =>
    client.sent.filter((request, index, all) => all.findIndex(({ url }) => url === request.url) < index);
  let calls = 0;
  return {
    ...client,
    budget,
    retryTimes: () => retries().map(({ url, at }) => `${url}@${at}`),
    /** Spends every token on failing calls, and tells how many there were. */
    async drain(origin = '') {
      const start = client.sent.length;
      const controller = new AbortController();
      const pending = Array.from({ length: 30 }, () =>
        rejection(client.api.get(`${origin}/drain${(calls += 1)}`, { signal: controller.signal })),
      );
      await advance(0);
      await advance(0);
      controller.abort();
      await finish(Promise.all(pending));
      return client.sent.length - start - pending.length;
    },
  };
}

test('the defaults are 100 tokens, a tenth for each call, and five seconds of queueing', () => {
  expect(createBudget().settings).toEqual({ capacity: 100, ratio: 0.1, maxWait: 5000 });
});

test('retries without a token queue in order, get one a second, and fail with their last error', async () => {
  const onGiveUp = jest.fn();
  const { api, retryTimes } = setUp({ capacity: 1, maxWait: 2500 }, { onGiveUp });
  const errors = await finish(Promise.all(['/a', '/b', '/c', '/d'].map((url) => rejection(api.get(url)))));
  expect(retryTimes()).toEqual(['/a@0', '/b@1000', '/c@2000']);
  expect([errors[3].status, errors[3].config.retryState]).toEqual([
    503,
    { attempts: 1, history: [], stopReason: 'budget' },
  ]);
  expect(onGiveUp.mock.calls[3][0]).toMatchObject({ reason: 'budget' });
  expect([performance.now(), jest.getTimerCount()]).toEqual([2500, 0]);
});

test('a retry without a token makes its own wait first, and only once', async () => {
  const { api, retryTimes } = setUp({ capacity: 1, maxWait: 100 }, { delay: 8000, jitter: 0 });
  await finish(Promise.all(['/a', '/b'].map((url) => rejection(api.get(url)))));
  expect(retryTimes()).toEqual(['/a@8000', '/b@8000']);
});

test('first attempts never wait', async () => {
  const { api, drain } = setUp({ capacity: 1 });
  await drain();
  await finish(api.get('/ok'));
  expect(performance.now()).toBe(0);
});

test.each([
  ['a success', '/ok'],
  ['a permanent failure', '/404'],
])('after maxWait without success retries stop queueing, until %s', async (_, url) => {
  const onRetry = jest.fn();
  const { api, drain } = setUp({ capacity: 1, maxWait: 300 }, { onRetry });
  await drain();
  await advance(300);
  onRetry.mockClear();
  expect([stopReason(await fail(api.get('/a'))), performance.now()]).toEqual(['budget', 300]);
  expect(onRetry).not.toHaveBeenCalled();
  await finish(api.get(url).catch(() => {}));
  expect([stopReason(await fail(api.get('/b'))), performance.now()]).toEqual(['budget', 600]);
});

test('a retry whose wait ends after the queueing has stopped does not queue', async () => {
  const { api, drain } = setUp({ capacity: 1, maxWait: 300 });
  await drain();
  await fail(api.get('/a', { retry: { delay: 400, jitter: 0 } }));
  expect(performance.now()).toBe(400);
});

describe('tokens come', () => {
  const times = (count, call) => finish(Promise.all(Array.from({ length: count }, call)));

  test.each([
    ['from first attempts that succeed', ({ api }) => times(30, () => api.get('/ok')), 3],
    [
      'from first attempts that fail',
      ({ api }) => times(20, () => rejection(api.get('/a', { retry: false }))),
      2,
    ],
    ['from time', () => advance(4000), 4],
    ['never beyond the capacity', () => advance(60_000), 20],
  ])('%s', async (_, earn, tokens) => {
    const client = setUp({ capacity: 20, ratio: 0.1 });
    await client.drain();
    const { budget } = client;
    while (budget.take('https://api.test') === 'granted');
    await earn(client);
    let granted = 0;
    while (budget.take('https://api.test') === 'granted') granted += 1;
    expect(granted).toBe(tokens);
  });

  test.each([
    ['1.5 each while failures are recent', 0, 6],
    ['10 each after a second with none', 1000, 20],
  ])('from successful retries: %s', async (_, delay, tokens) => {
    const { api, drain } = setUp({ capacity: 20 }, { jitter: 0 });
    const calls = Promise.all(
      [1, 2, 3, 4].map((n) => api.get(`/once${n}`, { retry: { delay: delay || 1 } })),
    );
    await flush();
    await drain();
    await finish(calls);
    expect(await drain()).toBe(tokens);
  });

  test('to the origin that paid, when the retry goes elsewhere', async () => {
    const { api, drain } = setUp({ capacity: 2 });
    const onRetry = ({ config }) => (config.url = 'https://mirror.test/ok');
    await finish(api.get('/a', { retry: { onRetry } }));
    expect(await drain()).toBe(2);
  });
});

test.each([
  ['a 2xx costs nothing', '/ok', 'retries-exhausted'],
  ['an accepted 404 costs a token', '/404', 'budget'],
])('polling %s', async (_, url, reason) => {
  const { api } = setUp({ capacity: 1, maxWait: 0 }, { retries: 9, shouldRetryResult: () => true });
  expect(stopReason(await finish(api.get(url, { validateStatus: null })))).toBe(reason);
});

test.each([
  ['https://API.test:443', 0],
  ['https://user:secret@api.test', 0],
  ['https://api.test:8443', 2],
  ['http://api.test', 2],
  ['https://other.test', 2],
])('with https://api.test drained, %s has %i tokens', async (origin, tokens) => {
  const { drain } = setUp({ capacity: 2 });
  await drain();
  expect(await drain(origin)).toBe(tokens);
});

test('each Unix socket is an origin', async () => {
  const { api, drain } = setUp({ capacity: 1, maxWait: 0 });
  await drain();
  expect(stopReason(await fail(api.get('/a', { socketPath: '/run/a.sock' })))).toBe('retries-exhausted');
});

test('only the 1,000 origins used last are remembered', async () => {
  const budget = createBudget({ capacity: 1 });
  for (let origin = 0; origin <= 1000; origin += 1) budget.take(`${origin}`);
  expect(['1', '0', '1', '2'].map((origin) => budget.take(origin))).toEqual([
    'later',
    'granted',
    'later',
    'granted',
  ]);
});

test('an origin that has recovered is forgotten', async () => {
  const { api, budget } = setUp();
  await finish(api.get('/once'));
  expect(budget.isFull).toBe(true);
});

test('a queued call obeys abort and its deadline, and strands nobody', async () => {
  const { api, detach, retryTimes } = setUp({ capacity: 1 });
  const controller = new AbortController();
  const ended = {};
  const configs = { a: {}, b: { signal: controller.signal }, c: { retry: { deadline: 400 } }, d: {} };
  const calls = Object.entries(configs).map(([name, config]) =>
    flush()
      .then(() => api.get(`/${name}`, config))
      .catch((error) => (ended[name] = `${stopReason(error)}@${performance.now()}`)),
  );
  await advance(200);
  controller.abort();
  detach();
  await finish(Promise.all(calls));
  expect(ended).toMatchObject({ b: 'aborted@200', c: 'deadline@400' });
  expect([retryTimes(), jest.getTimerCount()]).toEqual([['/a@0', '/d@1000'], 0]);
});

test('a retry that never answers holds nobody up', async () => {
  const { api, sent } = scripted([503, 503, () => sleep(1e6).then(() => 200), 200], {
    budget: createBudget({ capacity: 1, ratio: 0 }),
    delay: 0,
  });
  api.get('/a');
  await finish(api.get('/b'));
  expect(sent.at(-1).at).toBe(1000);
});

test('one budget can be shared by several clients, and a request can opt out', async () => {
  const { budget, drain, api } = setUp({ capacity: 1, maxWait: 0 });
  await drain();
  const fetch = jest.fn(async () => new Response('', { status: 503 }));
  await finish(wrapFetch(fetch, { budget, delay: 0 })('https://api.test/a'));
  expect(fetch).toHaveBeenCalledTimes(1);
  expect(stopReason(await fail(api.get('/a', { retry: { budget: false } })))).toBe('retries-exhausted');
});

test('retry has a budget only if it is given one', async () => {
  const failing = (count, options) => {
    const fn = jest.fn(() => Promise.reject(errorWith({})));
    const calls = Array.from({ length: count }, () =>
      rejection(retry(fn, { delay: 0, retries: 1, ...options })),
    );
    return finish(Promise.all(calls)).then(() => fn.mock.calls.length - count);
  };
  expect(await failing(150)).toBe(150);
  const budget = createBudget({ capacity: 3, ratio: 0, maxWait: 0 });
  expect(await failing(5, { budget })).toBe(3);
  const earning = createBudget({ capacity: 1, ratio: 1, maxWait: 0 });
  await failing(1, { budget: earning });
  await retry(flaky(), { budget: earning });
  expect(earning.isFull).toBe(true);
});
