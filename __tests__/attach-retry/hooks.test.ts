import { retry } from '../../src';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { errorWith, flaky, limited, scripted, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

const slow = (step) => () => sleep(30).then(() => step);
const events = (hook) => hook.mock.calls.map(([event]) => event);

test.each(['onRetry', 'onGiveUp', 'shouldRetry', 'delay'])(
  '%s is told the attempt, its error, the time and the config',
  async (name) => {
    const hook = jest.fn(() => (name === 'delay' ? 0 : undefined));
    await advance(1000);
    await fail(scripted([slow(503)], { delay: 0, retries: 1, [name]: hook }).api.put('/a', { k: 1 }));
    const [attempt, elapsed] = name === 'onGiveUp' ? [2, 60] : [1, 30];
    expect(events(hook)[0]).toMatchObject({
      attempt,
      elapsed,
      error: { status: 503 },
      config: { url: '/a', data: { k: 1 } },
    });
  },
);

test('an event has the response and its status, or else a code', async () => {
  const onRetry = jest.fn();
  await finish(
    scripted([503, 'ECONNRESET', 202, 200], {
      onRetry,
      shouldRetryResult: ({ status }) => status === 202,
    }).api.get('/'),
  );
  expect(
    events(onRetry).map(({ response, status, code }) => ({ data: response?.data, status, code })),
  ).toEqual([
    { data: { number: 1 }, status: 503 },
    { code: 'ECONNRESET' },
    { data: { number: 3 }, status: 202 },
  ]);
});

test('a spent quota on a result that is retried sets the wait', async () => {
  const spent = {
    status: 200,
    data: 'limited',
    headers: { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 9 },
  };
  const { api, waits } = scripted([spent, 200], {
    jitter: 0,
    shouldRetryResult: ({ data }) => data === 'limited',
  });
  await finish(api.get('/'));
  expect(waits()).toEqual([9000]);
});

test('onRetry is awaited before the whole wait, and its edits last', async () => {
  const onRetry = async ({ attempt, config }) => {
    await sleep(40);
    if (attempt === 1) config.headers.set('edited', 'yes');
    config.data.rows[0].tries += 1;
  };
  const { api, sent, waits } = scripted([503, 503, 200], { delay: 100, jitter: 0, onRetry });
  const rows = [{ tries: 0 }];
  await finish(api.put('/', { rows }));
  expect(waits()).toEqual([140, 240]);
  expect(sent[2].headers.edited).toBe('yes');
  expect(sent[2].data).toBe('{"rows":[{"tries":2}]}');
  expect(rows).toEqual([{ tries: 0 }]);
});

test.each([
  { status: 404, answer: true, reason: 'retries-exhausted' },
  { status: 503, answer: false, reason: 'not-retryable' },
  { status: 503, answer: undefined, reason: 'retries-exhausted' },
  { status: 404, answer: undefined, reason: 'not-retryable' },
])('a $status with shouldRetry answering $answer ends with $reason', async ({ status, answer, reason }) => {
  expect(stopReason(await fail(scripted([status], { shouldRetry: async () => answer }).api.get('/')))).toBe(
    reason,
  );
});

describe('an onRetry that reads a body with an instance in it, and then waits,', () => {
  class Address {
    city = 'Oslo';
  }

  /** The body of the retry. The caller acts while the first attempt is under way, or while the hook waits. */
  async function retriedBody({ duringAttempt, duringHook, afterWait }) {
    const order = { note: 'first', address: new Address() };
    async function onRetry({ config: { data } }) {
      await sleep(100);
      afterWait?.(data);
    }
    const readBody = (config) => (config.data ? config : undefined);
    const { api, sent } = scripted([slow(503), 200], { onRetry }, (api) =>
      api.interceptors.request.use(readBody),
    );
    const call = api.put('/orders/1', order);
    await advance(10);
    duringAttempt?.(order);
    await advance(50);
    duringHook?.(order);
    await finish(call);
    return JSON.parse(sent[1].data);
  }
  const moveTo = (city) => (order) => (order.address.city = city);

  test('keeps an edit that it makes after the wait', async () => {
    const body = await retriedBody({ afterWait: (order) => (order.note = 'second') });
    expect(body).toEqual({ note: 'second', address: { city: 'Oslo' } });
  });

  test("doesn't pass on what the caller does to the instance meanwhile", async () => {
    const body = await retriedBody({ duringHook: moveTo('Rome') });
    expect(body).toEqual({ note: 'first', address: { city: 'Oslo' } });
  });

  test('keeps its late edit of the instance, if the caller had changed its own before', async () => {
    const body = await retriedBody({ duringAttempt: moveTo('Rome'), afterWait: moveTo('Bern') });
    expect(body).toEqual({ note: 'first', address: { city: 'Bern' } });
  });
});

test('with a per-attempt response interceptor, a failure is no result to the hooks of a call that polls', async () => {
  const [onRetry, shouldRetryResult] = [jest.fn(), jest.fn(() => false)];
  const { api } = scripted([503, 200], { onRetry, shouldRetryResult }, (api) =>
    api.interceptors.response.use((response) => response),
  );
  await finish(api.get('/'));
  expect(events(onRetry)[0]).not.toHaveProperty('result');
  expect(events(shouldRetryResult)).toMatchObject([{ status: 200 }]);
});

test('a success calls neither shouldRetry nor onGiveUp', async () => {
  const hook = jest.fn();
  await finish(scripted([200], { shouldRetry: hook, onGiveUp: hook, deadline: 99 }).api.get('/'));
  expect(hook).not.toHaveBeenCalled();
});

test('polling resolves with the last result, obeys Retry-After, and gives up once', async () => {
  const onGiveUp = jest.fn();
  const options = {
    retries: 1,
    jitter: 0,
    shouldRetryResult: async ({ status }) => status === 202,
    onGiveUp,
  };
  const { api, waits } = scripted([{ ...limited(4), status: 202 }], options);
  const response = await finish(api.get('/job'));
  expect(response.data).toEqual({ number: 2 });
  expect(stopReason(response)).toBe('retries-exhausted');
  expect(waits()).toEqual([4000]);
  expect(events(onGiveUp)).toMatchObject([
    {
      result: response,
      message: 'GET https://api.test/job: attempt 2 got 202; giving up: retries-exhausted',
    },
  ]);
  const [{ error }] = events(onGiveUp);
  expect(error).toMatchObject({ isAxiosError: true, message: 'Request failed with status code 202' });
  expect(error.response).toBe(response);
});

test('neither predicate can make a POST safe', async () => {
  const { api } = scripted([200, 500], { shouldRetry: () => true, shouldRetryResult: () => true });
  expect(stopReason(await finish(api.post('/')))).toBe('not-idempotent');
  expect(stopReason(await fail(api.post('/')))).toBe('not-idempotent');
});

test('the first question that is answered no gives the reason', async () => {
  const stream = { pipe() {} };
  const reasonFor = async (step, config) =>
    stopReason(await fail(scripted([step], { retries: 0 }).api({ url: '/', ...config })));
  expect(await reasonFor(404, { method: 'post', data: stream })).toBe('not-retryable');
  expect(await reasonFor(503, { method: 'post', data: stream })).toBe('not-idempotent');
  expect(await reasonFor(503, { method: 'put', data: stream })).toBe('body-not-replayable');
  expect(await reasonFor(limited(99), {})).toBe('retries-exhausted');
  expect(await reasonFor(limited(99), { retry: { retries: 1, deadline: 9 } })).toBe('retry-after-too-long');
});

test.each(['shouldRetry', 'shouldRetryResult', 'onRetry', 'delay', 'body'])(
  'a %s that throws ends the call with its error',
  async (name) => {
    const thrown = new Error('hook');
    const hook = () => {
      throw thrown;
    };
    const onGiveUp = jest.fn(() => sleep(25));
    const { api, sent } = scripted([name === 'shouldRetryResult' ? 200 : 503], { onGiveUp });
    expect(await fail(api.get('/', { retry: { [name]: hook } }))).toBe(thrown);
    expect(sent).toHaveLength(name === 'body' ? 0 : 1);
    expect(events(onGiveUp)).toMatchObject([{ error: thrown, reason: 'not-retryable' }]);
    expect(performance.now()).toBe(25);
  },
);

test.each([{}, { retries: 1, onRetry: () => Promise.reject(new Error('first')) }])(
  'an onGiveUp that throws replaces the error, and is called once: %j',
  async (options) => {
    const onGiveUp = jest.fn(() => Promise.reject(new Error('replaced')));
    expect((await fail(scripted([503], { retries: 0, onGiveUp, ...options }).api.get('/'))).message).toBe(
      'replaced',
    );
    expect(onGiveUp).toHaveBeenCalledTimes(1);
  },
);

describe('the message', () => {
  test.each([
    [{ url: '/a?token=x#y', params: { key: 'x' } }, 'https://api.test/a'],
    [{ url: 'a/b/', baseURL: 'https://api.test/v1/' }, 'https://api.test/v1/a/b/'],
    [{ url: '/a?to=me@x.test\nsecret' }, 'https://api.test/a'],
    [{ url: 'https://user:p@ss@other.test/@scope/a' }, 'https://other.test/@scope/a'],
    [{ url: 'https://user:pa/s?s@other.test/a' }, 'https://other.test/a'],
    [{ url: 'https://other.test:8443/@scope' }, 'https://other.test:8443/@scope'],
    [{ url: '//other.test/a' }, '//other.test/a'],
    [{ url: 'https://other.test', allowAbsoluteUrls: false }, 'https://api.test/https://other.test'],
    [{ url: '/go/https://other.test' }, 'https://api.test/go/https://other.test'],
    [{ url: new URL('https://other.test/a') }, 'https://other.test/a'],
    [{ url: '/a', baseURL: '' }, '/a'],
    [{}, 'https://api.test'],
    [{ url: '/a\r\n\u001b[31m\u2028b' }, 'https://api.test/a___[31m_b'],
    [{ url: `/${'x'.repeat(999)}` }, `https://api.test/${'x'.repeat(179)}`],
  ])('names the request safely: case %#', async (config, url) => {
    const onRetry = jest.fn();
    await finish(scripted([503, 200], { delay: 12.6, jitter: 0, onRetry }).api.request(config));
    expect(events(onRetry)[0].message).toBe(`GET ${url}: attempt 1 got 503; retrying in 13 ms`);
  });

  test.each([
    [errorWith({ code: 'EBUSY', message: 'password=1' }), 'EBUSY'],
    [errorWith({ cause: { code: 'EPIPE' } }), 'EPIPE'],
    [errorWith({ code: `a\n${'b'.repeat(99)}` }), `a_${'b'.repeat(58)}`],
    [errorWith({ status: 502 }), '502'],
    [new Error('password=1'), 'Error'],
    ['password=1', 'an error'],
  ])("names a function's failure without quoting it: case %#", async (error, name) => {
    const onRetry = jest.fn();
    await finish(retry(flaky(error), { delay: 0, onRetry }));
    expect(events(onRetry)[0].message).toBe(`attempt 1 got ${name}; retrying in 0 ms`);
  });
});
