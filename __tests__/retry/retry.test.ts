import { getEventListeners } from 'node:events';
import { PassThrough } from 'node:stream';
import { APIUserAbortError } from 'openai';
import { retry } from '../../src';
import { advance, fail, finish, rejection, sleep, useFakeClock, useRandom } from '../support/clock';
import { errorWith, flaky, never } from '../support/scripted';

beforeEach(useFakeClock);

const down = new Error('down');

test.each([
  [[3, 1000], 3000],
  [[3, 0], 0],
  [[3], 250 + 500 + 1000],
  [[], 250 + 500 + 1000],
])('retry(fn, ...%j) makes three retries in %i ms', async (parameters, total) => {
  useRandom(() => 0);
  expect(await finish(retry(flaky(down, down, down), ...parameters))).toBe('done');
  expect(performance.now()).toBe(total);
});

test('a number of retries is a limit, and options do not mix with a fixed delay', async () => {
  expect(await fail(retry(flaky(down, down), 1))).toBe(down);
  await expect(retry(flaky(), { retries: 1 }, 5)).rejects.toThrow('retries must be');
});

test.each([undefined, null, 0, 'text', Object.freeze(new Error()), Object.create(null), Symbol()])(
  'a synchronous throw of %p is retried, and rethrown as it is',
  async (value) => {
    const fn = jest.fn(() => {
      throw value;
    });
    expect(await fail(retry(fn, { onGiveUp() {} }))).toBe(value);
    expect(fn).toHaveBeenCalledTimes(4);
  },
);

test.each([
  [new TypeError('x is undefined'), false],
  [new TypeError('Error in input stream'), true],
  [errorWith({ digest: 'NEXT_REDIRECT;replace;/;307;' }), false],
  [errorWith({ digest: '2738264509' }), true],
  [new ReferenceError(), false],
  [new SyntaxError(), false],
  [new RangeError(), false],
  [new DOMException('', 'AbortError'), false],
  [errorWith({ __CANCEL__: true, status: 503 }), false],
  [errorWith({ status: 404 }), false],
  [errorWith({ statusCode: 301 }), false],
  [errorWith({ response: { status: 501 } }), false],
  [errorWith({ response: { statusCode: 400 } }), false],
  [errorWith({ $metadata: { httpStatusCode: 404 } }), false],
  [errorWith({ $response: { statusCode: 403 } }), false],
  [errorWith({ name: 'ThrottlingException', status: 400 }), false],
  [new APIUserAbortError(), false],
  // A minifier renames classes, so a class's name decides nothing, either way.
  [new (class e extends APIUserAbortError {})(), false],
  [new (class UserAbortError extends Error {})(), true],
  [errorWith({ message: 'The operation was aborted.', status: 503 }), true],
  [errorWith({ name: 'RequestAbortedError' }), false],
  [errorWith({ name: 'CancelError' }), false],
  [errorWith({ status: 500, headers: { 'x-should-retry': 'false' } }), false],
  [errorWith({ $metadata: { httpStatusCode: 503 } }), true],
  [errorWith({ name: 'ThrottlingException', $metadata: { httpStatusCode: 400 } }), true],
  [
    Object.assign(new TypeError('Was there a typo in the url or port?'), { code: 'FailedToOpenSocket' }),
    true,
  ],
  [errorWith({ status: 503 }), true],
  [errorWith({ status: 127 }), true],
  [errorWith({ status: '404' }), true],
  [errorWith({ response: { status: 200 } }), true],
  [errorWith({ name: 'NotASyntaxError' }), true],
  [new DOMException('', 'TimeoutError'), true],
  [new TypeError('request failed', { cause: errorWith({ code: 'ECONNRESET' }) }), true],
])('case %#: %p is retried: %s', async (error, retried) => {
  expect(await finish(retry(flaky(error)).catch((thrown) => thrown))).toBe(retried ? 'done' : error);
});

describe("an AWS SDK's error with the status 400", () => {
  async function attemptsFor(name, options) {
    const fn = flaky(errorWith({ name, $metadata: { httpStatusCode: 400 } }));
    await finish(Promise.allSettled([retry(fn, options)]));
    return fn.mock.calls.length;
  }

  test.each([
    'BandwidthLimitExceeded',
    'EC2ThrottledException',
    'LimitExceededException',
    'PriorRequestNotComplete',
    'ProvisionedThroughputExceededException',
    'RequestLimitExceeded',
    'RequestThrottled',
    'SlowDown',
    'Throttling',
    'TooManyRequestsException',
    'TransactionInProgressException',
  ])('and the name %s counts as a 429', async (name) => {
    expect(await attemptsFor(name, { statusCodes: [429] })).toBe(2);
    expect(await attemptsFor(name, { statusCodes: [408] })).toBe(1);
  });

  test.each(['RequestTimeout', 'RequestTimeoutException'])(
    'and the name %s counts as a 408',
    async (name) => {
      expect(await attemptsFor(name, { statusCodes: [408] })).toBe(2);
      expect(await attemptsFor(name, { statusCodes: [429] })).toBe(1);
    },
  );

  test.each(['ValidationException', 'VpcLimitExceeded', 'ItemCollectionSizeLimitExceededException'])(
    'and the name %s is permanent',
    async (name) => {
      expect(await attemptsFor(name)).toBe(1);
    },
  );
});

test.each([
  errorWith({ status: 429, headers: { 'Retry-After': '7' } }),
  errorWith({ response: new Response('', { status: 503, headers: { 'retry-after': '7' } }) }),
])("an SDK's error is read for the server's wait: case %#", async (error) => {
  await finish(retry(flaky(error), { jitter: 0 }));
  expect(performance.now()).toBe(7000);
});

test("the stream in a discarded error's response is closed", async () => {
  const data = new PassThrough();
  await finish(retry(flaky(errorWith({ response: { status: 503, data } }))));
  expect(data.destroyed).toBe(true);
});

test('a stream whose cancel() returns nothing, as in gRPC, is closed too', async () => {
  const data = Object.assign(new PassThrough(), { cancel: jest.fn() });
  expect(await finish(retry(flaky(errorWith({ response: { status: 503, data } }))))).toBe('done');
  expect(data.cancel).toHaveBeenCalledTimes(1);
});

test.each([
  { status: 503, attempts: 4, reason: 'retries-exhausted' },
  { status: 404, attempts: 1, reason: 'not-retryable' },
  { status: 400, attempts: 1, reason: 'not-retryable' },
  { status: 304, attempts: 1, reason: undefined },
])(
  'a Response with status $status resolves after $attempts attempts, giving up as $reason',
  async ({ status, attempts, reason }) => {
    const fn = jest.fn(() => new Response(null, { status }));
    const onGiveUp = jest.fn();
    expect(await finish(retry(fn, { onGiveUp }))).toBe(fn.mock.results[attempts - 1].value);
    expect(fn).toHaveBeenCalledTimes(attempts);
    expect(onGiveUp.mock.calls[0]?.[0].reason).toBe(reason);
  },
);

test.each([{ ok: false, status: 503 }, { clone() {}, status: 503 }, null])(
  'the result %j is no Response',
  async (result) => {
    const fn = jest.fn(() => result);
    expect(await finish(retry(fn, { deadline: 9000 }))).toBe(result);
    expect(fn).toHaveBeenCalledTimes(1);
  },
);

test('a result can be polled, and a predicate can widen or narrow the retries', async () => {
  expect(await finish(retry(({ attempt }) => attempt, { shouldRetryResult: (attempt) => attempt < 3 }))).toBe(
    3,
  );
  expect(await finish(retry(flaky(new SyntaxError()), { shouldRetry: () => true }))).toBe('done');
  expect(await fail(retry(flaky(down), { shouldRetry: () => false }))).toBe(down);
});

test('events count the time from the start of the call', async () => {
  const onGiveUp = jest.fn();
  await advance(500);
  await fail(retry(() => sleep(40).then(flaky(down)), { retries: 0, onGiveUp }));
  expect(onGiveUp.mock.calls[0][0]).toStrictEqual({
    attempt: 1,
    error: down,
    code: 'Error',
    elapsed: 40,
    reason: 'retries-exhausted',
    message: 'attempt 1 got Error; giving up: retries-exhausted',
  });
});

test('fn always gets its number and a signal, and nothing else', async () => {
  const fn = flaky(down);
  await finish(retry(fn));
  expect(fn.mock.calls).toMatchObject([[{ attempt: 1 }], [{ attempt: 2 }]]);
  const [[context]] = fn.mock.calls;
  expect(Object.keys(context)).toEqual(['attempt', 'signal']);
  expect(context.signal.aborted).toBe(false);
  expect(context.signal).toBe(context.signal);
});

test('each attempt has its own timeout and signal, and a late rejection is ignored', async () => {
  const signals = [];
  const fn = ({ ...context }) => (signals.push(context.signal) < 3 ? sleep(500).then(flaky(down)) : 'done');
  expect(await finish(retry(fn, { timeout: 100, delay: 0 }))).toBe('done');
  expect(performance.now()).toBe(200);
  await advance(1000);
  expect(signals.map(({ reason }) => reason?.name)).toEqual(['TimeoutError', 'TimeoutError', undefined]);
});

test('the last timeout is the error, and a late Response is released', async () => {
  const late = new Response('late');
  const error = await fail(retry(() => sleep(500).then(() => late), { timeout: 100, retries: 0 }));
  expect(error).toMatchObject({ name: 'TimeoutError', message: 'Timeout of 100 ms exceeded' });
  await advance(500);
  expect(late.bodyUsed).toBe(true);
});

test('the deadline ends an attempt that ignores its signal, and takes the timeout with it', async () => {
  const fn = jest.fn(never);
  const error = await fail(retry(fn, { deadline: 300, timeout: 9000 }));
  expect(error.name).toBe('TimeoutError');
  expect(performance.now()).toBe(300);
  expect(jest.getTimerCount()).toBe(0);
  expect(fn.mock.calls[0][0].signal.reason).toBe(error);
});

test.each([{}, { timeout: 9000 }])(
  "an abort rejects with the signal's reason, and reaches fn: %j",
  async (options) => {
    const controller = new AbortController();
    const { signal } = controller;
    const fn = jest.fn(never);
    setTimeout(() => controller.abort('stop'), 50);
    expect(await fail(retry(fn, { signal, ...options }))).toBe('stop');
    expect(fn.mock.calls[0][0].signal.reason).toBe('stop');
    expect(jest.getTimerCount()).toBe(0);
    expect(getEventListeners(signal, 'abort')).toEqual([]);
    expect(await rejection(retry(fn, { signal }))).toBe('stop');
    expect(fn).toHaveBeenCalledTimes(1);
  },
);

test('a signal without a reason, as in React Native, gives an AbortError', async () => {
  expect(await rejection(retry(flaky(), { signal: { aborted: true } }))).toMatchObject({
    name: 'AbortError',
    message: 'The call was aborted',
  });
});

test('a hook that aborts the call lets no further attempt out', async () => {
  const controller = new AbortController();
  const fn = flaky(down);
  expect(await fail(retry(fn, { signal: controller.signal, onRetry: () => controller.abort('stop') }))).toBe(
    'stop',
  );
  expect(fn).toHaveBeenCalledTimes(1);
  expect(performance.now()).toBe(0);
});

test('a thrown value whose getters throw is retried, and is what the call ends with', async () => {
  const hostile = new Proxy({}, { get: (_, name) => (name === 'then' ? undefined : null.field) });
  const fn = flaky(hostile, hostile);
  const [{ reason }] = await finish(Promise.allSettled([retry(fn, { retries: 1, deadline: 9000 })]));
  // jest would call the getters, if it were given the value itself.
  expect(reason === hostile).toBe(true);
  expect(fn).toHaveBeenCalledTimes(2);
});

test("the deadline's error has the last failure as its cause", async () => {
  expect((await fail(retry(jest.fn(never).mockRejectedValueOnce(down), { deadline: 5000 }))).cause).toBe(
    down,
  );
});

test.each([{}, { deadline: 9000, timeout: 1000 }])(
  'the caller is in the stack once, even of an error from a callback: %j',
  async (options) => {
    let shared;
    const fn = () => new Promise((_, reject) => setTimeout(() => reject((shared ??= new Error('busy')))));
    async function loadInvoices() {
      await retry(fn, { retries: 1, ...options });
    }
    await fail(loadInvoices());
    expect((await fail(loadInvoices())).stack.match(/loadInvoices/g)).toHaveLength(1);
  },
);
