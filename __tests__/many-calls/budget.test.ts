import { createBudget, retry, wrapFetch } from '../../src';
import { advance, fail, finish, flush, rejection, sleep, useFakeClock } from '../support/clock';
import { errorWith, scripted, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

const many = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

/** `/ok` succeeds, `/404` is missing, and anything else fails until `server.isUp` is set. */
function setUp(settings, options) {
  const server = { isUp: false };
  const answer = ({ url }) => (url.endsWith('/404') ? 404 : url.endsWith('/ok') || server.isUp ? 200 : 503);
  const budget = createBudget({ ratio: 0, ...settings });
  const client = scripted([answer], { budget, delay: 0, retries: 1, jitter: 0, ...options });
  const { api, sent } = client;
  const retries = () => sent.filter(({ url }, index) => sent.findIndex((first) => first.url === url) < index);
  let calls = 0;
  return {
    ...client,
    server,
    budget,
    retryTimes: () => retries().map(({ url, at }) => `${url}@${at}`),
    /** Spends every token on failing calls, and tells how many there were. */
    async drain(origin = '') {
      const start = sent.length;
      const controller = new AbortController();
      const pending = many(30, () =>
        rejection(api.get(`${origin}/drain${(calls += 1)}`, { signal: controller.signal })),
      );
      await advance(0);
      await advance(0);
      controller.abort();
      await finish(pending);
      return sent.length - start - 30;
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
  expect(errors[3].status).toBe(503);
  expect(errors[3].config.retryState).toEqual({
    attempts: 1,
    history: [{ status: 503, delay: 0 }],
    stopReason: 'budget',
  });
  expect(onGiveUp.mock.calls[3][0]).toMatchObject({ reason: 'budget' });
  expect(performance.now()).toBe(2500);
  expect(jest.getTimerCount()).toBe(0);
});

test('a retry without a token makes its own wait first, and only once', async () => {
  const { api, retryTimes } = setUp({ capacity: 1, maxWait: 100 }, { delay: 8000 });
  await finish(Promise.all(['/a', '/b'].map((url) => rejection(api.get(url)))));
  expect(retryTimes()).toEqual(['/a@8000', '/b@8000']);
});

test('first attempts never wait', async () => {
  const { api, drain } = setUp({ capacity: 1 });
  await drain();
  await finish(api.get('/ok'));
  expect(performance.now()).toBe(0);
});

describe('a call at the back of a long queue', () => {
  async function endOfLast(retry, answer = 503) {
    const { api } = scripted([() => sleep(20).then(() => answer)], {
      budget: createBudget({ capacity: 0, ratio: 0, maxWait: 200 }),
      jitter: 0,
    });
    const controller = new AbortController();
    const ahead = many(40, () =>
      rejection(api.get('/', { signal: controller.signal, retry: { retries: 1e9, delay: 0 } })),
    );
    const error = await fail(api.get('/', { retry }));
    const endedAt = performance.now();
    controller.abort();
    await finish(ahead);
    return [stopReason(error), endedAt];
  }

  test.each([
    ['maxWait, after a short schedule', { retries: 1, delay: 100 }, 20 + 100 + 200],
    ['its whole schedule, attempts included', { retries: 4, delay: 100 }, 4 * 20 + 1500 + 200],
    [
      'the schedule of a delay function',
      { retries: 3, delay: ({ attempt }) => attempt * 300 },
      3 * 20 + 1800 + 200,
    ],
    [
      "the server's waits",
      { retries: 3, delay: 1 },
      3 * 20 + 3000 + 200,
      { status: 503, headers: { 'retry-after': '1' } },
    ],
    ['just short of its deadline', { retries: Infinity, delay: 100, deadline: 2000 }, 2000 - 40],
  ])('waits for %s', async (...row) => {
    const [, retry, endsAt, answer] = row;
    expect(await endOfLast(retry, answer)).toEqual(['budget', endsAt]);
  });
});

test.each([
  ['a success', '/ok'],
  ['a permanent failure', '/404'],
])('after %s the queue drains without tokens, at 400 a second', async (_, url) => {
  const { api, server, sent, drain } = setUp({ capacity: 1 });
  await drain();
  const calls = many(205, (index) => api.get(`/${index}`));
  await advance(100);
  server.isUp = true;
  await finish(api.get(url).catch(() => {}));
  await finish(calls);
  expect(sent.at(-1).at).toBe(600);
});

test('a retry needs no token while the server is answering some calls', async () => {
  const { api, sent } = scripted(
    [({ url, retryState }) => (url === '/ok' || retryState.attempts > 1 ? 200 : 503)],
    {
      budget: createBudget({ capacity: 2, ratio: 0 }),
      delay: 0,
    },
  );
  for (let call = 0; call < 100; call += 1) await finish(api.get(call % 2 ? '/ok' : '/flaky'));
  expect(sent.length).toBe(150);
  expect(performance.now()).toBe(0);
});

test('calls that outlast a frozen process ask the server again before they give up', async () => {
  const { api, server } = setUp({}, { retries: 3, delay: 500 });
  const calls = many(400, (index) => api.get(`/${index}`));
  await advance(4000);
  server.isUp = true;
  // Every timer fires at once, and nothing else runs in between.
  jest.advanceTimersByTime(8000);
  expect(await finish(calls)).toHaveLength(400);
});

test('a last probe that fails ends its call, and there are at most ten a second', async () => {
  const { api, sent } = setUp({ maxWait: 0 }, { retries: 2, delay: 0 });
  await finish(many(100, (index) => rejection(api.get(`/spend${index}`, { retry: 1 }))));
  const start = sent.length;
  const errors = await finish(
    many(20, (index) => rejection(api.get(`/${index}`, { retry: { delay: (index + 1) * 20, factor: 1 } }))),
  );
  expect(new Set(errors.map(stopReason))).toEqual(new Set(['budget']));
  expect(sent.slice(start + 20).map(({ at }) => at)).toEqual([120, 240, 360, 480, 600, 720]);
});

describe('tokens come', () => {
  test.each([
    ['from first attempts', ({ api }) => many(20, () => rejection(api.get('/a', { retry: false }))), 2],
    ['from time', () => advance(4000), 4],
    ['never beyond the capacity', () => advance(60_000), 20],
  ])('%s', async (_, earn, tokens) => {
    const client = setUp({ capacity: 20, ratio: 0.1 });
    await client.drain();
    await earn(client);
    // The calls that count the tokens earn a tenth each, but the first of them can't add to a full bucket.
    expect(await client.drain()).toBe(tokens === 20 ? 22 : tokens + 3);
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

test('only the servers that failed last are remembered', async () => {
  const { api, drain } = setUp({ capacity: 2 });
  await drain();
  await many(1000, (index) => rejection(api.get(`https://site${index}.test`, { retry: 0 })));
  expect(await drain()).toBe(2);
});

test('an origin that has recovered is forgotten', async () => {
  const set = jest.spyOn(Map.prototype, 'set');
  const { api, server } = setUp({}, { onRetry: () => (server.isUp = true) });
  await finish(api.get('/a'));
  const buckets = set.mock.contexts[set.mock.calls.findIndex(([key]) => key === 'https://api.test')];
  expect(buckets.has('https://api.test')).toBe(true);
  // By then its token is back.
  await advance(1000);
  await api.get('/a');
  expect(buckets.size).toBe(0);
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
  expect(ended).toMatchObject({ b: 'aborted@200', c: 'budget@390' });
  expect(retryTimes()).toEqual(['/a@0', '/d@1000']);
  expect(jest.getTimerCount()).toBe(0);
});

test('a retry that never answers holds nobody up', async () => {
  const { api, sent } = scripted([503, 503, () => sleep(1e6).then(() => 200), 200], {
    budget: createBudget({ capacity: 1, ratio: 0 }),
    delay: 0,
  });
  api.get('/a');
  await finish(api.get('/b'));
  expect(sent.at(-1).at).toBeLessThanOrEqual(1000);
});

test('one budget can be shared by several clients, and a request can opt out', async () => {
  const { budget, drain, api } = setUp({ capacity: 1, maxWait: 0 });
  await drain();
  const fetch = jest.fn(async () => new Response(null, { status: 503 }));
  await finish(wrapFetch(fetch, { budget, delay: 0 })('https://api.test/a'));
  expect(fetch).toHaveBeenCalledTimes(1);
  expect(stopReason(await fail(api.get('/a', { retry: { budget: false } })))).toBe('retries-exhausted');
});

test('retry has a budget only if it is given one', async () => {
  const failing = (count, options) => {
    const fn = jest.fn(() => Promise.reject(errorWith({})));
    const calls = many(count, () => rejection(retry(fn, { delay: 0, retries: 1, ...options })));
    return finish(calls).then(() => fn.mock.calls.length - count);
  };
  expect(await failing(150)).toBe(150);
  expect(await failing(5, { budget: createBudget({ capacity: 3, ratio: 0, maxWait: 0 }) })).toBe(3);
});
