import axios from 'axios';
import {
  attachRetry,
  circuitBreaker,
  createBudget,
  rateLimit,
  reconnectWebSocket,
  retry,
  retryMongo,
  retryPostgres,
  wrapFetch,
} from '../../src';
import { fail, finish, flush, rejection, useFakeClock } from '../support/clock';
import { scripted } from '../support/scripted';

beforeEach(useFakeClock);

test.each([
  { name: 'retries', expected: 'a whole number from 0', values: [-1, 1.5, NaN, '2', null] },
  { name: 'delay', expected: 'milliseconds from 0, or a function', values: [-1, Infinity, '500'] },
  { name: 'factor', expected: 'a number from 1', values: [0.5, Infinity] },
  { name: 'maxDelay', expected: 'milliseconds from 0', values: [-1, NaN] },
  { name: 'jitter', expected: 'a number from 0 to 1', values: [-0.1, 1.1, true, 'full'] },
  { name: 'timeout', expected: 'milliseconds above 0', values: [0, -1, new Date()] },
  { name: 'log', expected: 'a function or false', values: [true, console] },
  { name: 'retryAfter', expected: 'a function', values: [1000] },
  { name: 'statusCodes', expected: 'an array', values: [500] },
  { name: 'methods', expected: 'an array', values: ['GET'] },
  { name: 'idempotent', expected: 'a boolean or a function', values: [1, 'yes'] },
  { name: 'use', expected: 'an array', values: [{}, circuitBreaker()] },
  { name: 'idempotencyKey', expected: 'a boolean or a function', values: ['abc'] },
  { name: 'maxRetryAfter', expected: 'milliseconds from 0', values: [-1] },
  { name: 'waitForOnline', expected: 'milliseconds from 0', values: [true] },
  { name: 'budget', expected: 'false or from createBudget()', values: [true, { capacity: 1 }] },
  { name: 'shouldRetry', expected: 'a function', values: [true] },
  { name: 'shouldRetryResult', expected: 'a function', values: [1] },
  { name: 'onRetry', expected: 'a function', values: ['log'] },
  { name: 'onGiveUp', expected: 'a function', values: [{}] },
])(
  'a bad $name is rejected with what is accepted, and nothing is sent',
  async ({ name, expected, values }) => {
    const { api, sent } = scripted([200]);
    for (const value of values) {
      const message = `${name} must be ${expected}; got`;
      expect(() => attachRetry(axios.create(), { [name]: value })).toThrow(message);
      const error = await fail(api.get('/', { retry: { [name]: value } }));
      expect(error).toBeInstanceOf(TypeError);
      expect(error.message).toContain(message);
    }
    expect(sent).toHaveLength(0);
  },
);

test.each([
  {
    name: 'statusCodes',
    good: 429,
    bad: ['500', 99, 1000, 500.5, [500, 599]],
    expected: 'a status such as 503',
  },
  { name: 'methods', good: 'GET', bad: [1, '', 'GET, PUT'], expected: 'a method name' },
  { name: 'use', good: circuitBreaker(), bad: [{ name: 'mine' }, null], expected: 'an add-on' },
])('a bad item of $name is named by its index', ({ name, good, bad, expected }) => {
  for (const item of bad)
    expect(() => attachRetry(axios.create(), { [name]: [good, item] })).toThrow(
      `${name}[1] must be ${expected}; got`,
    );
});

test.each([
  ['an add-on that was not called', rateLimit, 'Call it, as in rateLimit()'],
  ['a budget', createBudget(), 'goes in the option budget'],
])('%s in use gets advice', (_, item, advice) => {
  expect(() => attachRetry(axios.create(), { use: [item] })).toThrow(advice);
});

test.each([
  { retries: 0, delay: 0, factor: 1, maxDelay: 0, jitter: 0, maxRetryAfter: 0, statusCodes: [], methods: [] },
  { jitter: 1, maxDelay: Infinity, deadline: Infinity, maxRetryAfter: Infinity, statusCodes: [100, 999] },
  { retries: undefined, unknown: undefined, idempotencyKey: false, budget: false },
])('values at the edge of their range are accepted: %j', async (options) => {
  await expect(scripted([200], options).api.get('/')).resolves.toMatchObject({ status: 200 });
});

test.each([
  [-1, 'got -1'],
  [null, 'got null'],
  ['secret', 'got string'],
])('an error shows the value %j only if it cannot be a secret', (retries, ending) => {
  expect(() => attachRetry(axios.create(), { retries })).toThrow(ending);
});

test.each([3, null, [], 'fast'])('options of %j are rejected', (options) => {
  expect(() => attachRetry(axios.create(), options)).toThrow('options must be an object');
});

test.each(['retrys', 'constructor'])('the unknown option %s is rejected with the known ones', (name) => {
  expect(() => attachRetry(axios.create(), { [name]: 1 })).toThrow(
    new RegExp(
      `^axios-attach-retry: Unknown option "${name}"; use one of retries, delay, .*, idempotencyKey, ordered, timeout, use$`,
    ),
  );
});

test.each([
  ['retryCondition', 'shouldRetry'],
  ['retryDelay', 'delay, as in ({ attempt }) =>'],
  ['maxRetries', 'retries'],
  ['shouldResetTimeout', 'deadline'],
  ['onMaxRetryTimesExceeded', 'onGiveUp'],
  ['validateResponse', 'shouldRetryResult'],
  ['retry', 'retries'],
  ['noResponseRetries', 'retries'],
  ['httpMethodsToRetry', 'methods'],
  ['statusCodesToRetry', 'statusCodes'],
  ['onError', 'onRetry'],
  ['onRetryAttempt', 'onRetry'],
  ['backoffType', 'factor'],
  ['checkRetryAfter', 'retryAfter'],
  ['maxRetryDelay', 'maxDelay'],
  ['signal', "the request's own signal"],
  ['body', 'it on a single request'],
])("attachRetry answers the option %s with 'use %s'", (theirs, ours) => {
  expect(() => attachRetry(axios.create(), { [theirs]: 1 })).toThrow(`"${theirs}"; use ${ours}`);
});

test.each([
  ['minTimeout', 'delay'],
  ['maxTimeout', 'maxDelay'],
  ['randomize', 'jitter'],
  ['maxRetryTime', 'deadline'],
  ['onFailedAttempt', 'onRetry'],
  ['shouldConsumeRetry', 'shouldRetry'],
  ['unref', 'signal'],
])("retry answers p-retry's %s with 'use %s'", async (theirs, ours) => {
  await expect(retry(jest.fn(), { [theirs]: 1 })).rejects.toThrow(`"${theirs}"; use ${ours}`);
});

test.each(['axios-retry', 'raxConfig'])(
  'a request that still has %s is rejected, not retried against its wish',
  async (key) => {
    await expect(scripted([200]).api.get('/', { [key]: { retries: 0 } })).rejects.toThrow(
      `"${key}"; use retry, and remove any other retry plugin`,
    );
  },
);

const pool = { connect: jest.fn() };
test.each([
  {
    name: 'retry',
    call: (options) => retry(jest.fn(), options),
    names: ['methods', 'idempotent', 'body', 'use'],
  },
  { name: 'wrapFetch', call: async (options) => wrapFetch(fetch, options), names: ['signal', 'body'] },
  {
    name: 'retryPostgres',
    call: (options) => retryPostgres(pool, jest.fn(), options),
    names: ['statusCodes', 'waitForOnline'],
  },
  {
    name: 'retryMongo',
    call: (options) => retryMongo(jest.fn(), options),
    names: ['isolation', 'maxRetryAfter'],
  },
  {
    name: 'reconnectWebSocket',
    call: (options) => reconnectWebSocket(jest.fn(), options),
    names: ['idempotent', 'use'],
  },
])('$name rejects the options that make no sense for it', async ({ call, names }) => {
  for (const name of names) await expect(call({ [name]: 1 })).rejects.toThrow(`Unknown option "${name}"`);
});

test.each([
  ['fn must be a function', () => retry(Promise.resolve())],
  ['fn must be a function', () => retryMongo()],
  ['open must be a function', () => reconnectWebSocket('ws://x')],
  ['work must be a function', () => retryPostgres(pool)],
  ['pool must be a connection pool', () => retryPostgres({}, jest.fn())],
  ['fetch must be a function', async () => wrapFetch(undefined, { retries: 1 })],
  ['signal must be an AbortSignal', () => retry(jest.fn(), { signal: new AbortController() })],
  ['timeout must be milliseconds above 0', () => retry(jest.fn(), { timeout: 0 })],
  ['idempotent must be a boolean', () => retryMongo(jest.fn(), { idempotent: 1 })],
  ['capacity must be a finite number from 0', async () => createBudget({ capacity: -1 })],
  ['maxWait must be a finite number from 0', async () => createBudget({ maxWait: Infinity })],
  ['retry must be options, a number or a boolean', () => scripted([200]).api.get('/', { retry: 'no' })],
])('a wrong argument is named: %s', async (message, call) => {
  await expect(call()).rejects.toThrow(message);
});

test.each([
  [undefined, 2],
  [true, 2],
  [null, 2],
  [false, 1],
  [5, 6],
  [{ retries: 2 }, 3],
  [{ delay: 1 }, 2],
])(
  'a request with retry: %j over retries: 1 makes %i attempts, and keeps its value',
  async (value, attempts) => {
    const { api, sent } = scripted([500], { retries: 1 });
    const error = await fail(api.get('/', { retry: value }));
    expect(sent).toHaveLength(attempts);
    expect(error.config.retry).toEqual(value);
  },
);

test("a request's options don't leak into the next call", async () => {
  const { api, sent } = scripted([500], { retries: 1 });
  await fail(api.get('/', { retry: 0 }));
  await fail(api.get('/'));
  expect(sent).toHaveLength(3);
});

describe('endless retries', () => {
  const steps = [...Array(20).fill(503), 200];

  test.each([
    ['a deadline', () => ({ retry: { deadline: 1e9 } })],
    ['a signal', () => ({ signal: new AbortController().signal })],
    ['a cancel token', () => ({ cancelToken: axios.CancelToken.source().token })],
  ])('are allowed with %s', async (_, config) => {
    const response = await finish(scripted(steps, { retries: Infinity }).api.get('/', config()));
    expect(response.config.retryState.attempts).toBe(21);
  });

  test.each([
    ['attachRetry', () => scripted(steps, { retries: Infinity }).api.get('/')],
    ['retry', () => retry(() => 1, Infinity)],
    ['wrapFetch', () => wrapFetch(jest.fn(), { retries: Infinity })('/')],
  ])('are rejected by %s for a call that nothing can end', async (_, call) => {
    expect((await rejection(call())).message).toBe(
      'axios-attach-retry: retries must be finite without a deadline or a signal; got Infinity',
    );
  });
});

test("retry: null leaves the instance's default in force", async () => {
  const { api, sent } = scripted([500]);
  api.defaults.retry = false;
  await fail(api.get('/', { retry: null }));
  expect(sent).toHaveLength(1);
});

test('a key in place of idempotencyKey is answered with the header to set', () => {
  expect(() => attachRetry(axios.create(), { idempotencyKey: 'order-1' })).toThrow(
    'set the Idempotency-Key header',
  );
});

describe.each([0, -250])('a deadline of %i', (deadline) => {
  test('times out a call through axios at once, with nothing sent', async () => {
    const { api, sent } = scripted([200], { use: [circuitBreaker()] });
    for (const use of [undefined, []]) {
      const error = await rejection(api.get('/', { retry: { deadline, use } }));
      expect(error.code).toBe('ETIMEDOUT');
      expect(error.config.retryState).toEqual({ attempts: 0, history: [], stopReason: 'deadline' });
    }
    expect(sent).toEqual([]);
  });

  test.each([
    { name: 'wrapFetch', call: (work) => wrapFetch(work)('/', { retry: { deadline } }) },
    { name: 'retry', call: (work) => retry(work, { deadline }) },
    { name: 'retryMongo', call: (work) => retryMongo(work, { deadline }) },
    { name: 'retryPostgres', call: (work) => retryPostgres({ connect: work }, work, { deadline }) },
    { name: 'reconnectWebSocket', call: (work) => reconnectWebSocket(work, { deadline }) },
  ])('times out a call of $name at once, with nothing started', async ({ call }) => {
    const work = jest.fn();
    expect((await rejection(call(work))).name).toBe('TimeoutError');
    expect(work).not.toHaveBeenCalled();
  });

  test('is an error on a client, where it may have been meant as no limit', async () => {
    const message = `deadline must be milliseconds above 0; got ${deadline}. For no limit, give Infinity`;
    expect(() => attachRetry(axios.create(), { deadline })).toThrow(message);
    expect(() => wrapFetch({ deadline })).toThrow(message);
    const { api } = scripted([200]);
    api.defaults.retry = { deadline };
    await expect(api.get('/')).rejects.toThrow(message);
  });
});

test.each([NaN, new Date(), '5'])('a deadline of %p is an error on a request too', async (deadline) => {
  await expect(scripted([200]).api.get('/', { retry: { deadline } })).rejects.toThrow(
    'deadline must be milliseconds',
  );
});

// An unhandled rejection fails the test by itself.
describe('a function that must answer at once, and is async and rejects,', () => {
  const rejects = () => Promise.reject(new Error('too late'));

  test.each([
    ['delay', { delay: rejects }],
    ['idempotent', { idempotent: rejects }],
    ['idempotencyKey', { idempotencyKey: rejects, methods: [] }],
    ['key', { use: [rateLimit({ key: rejects })] }],
  ])("gives only the call's own error: %s", async (name, options) => {
    const { message } = await fail(scripted([503], options).api.put('/'));
    expect(message).toMatch(new RegExp(`${name}\\(\\) must be .*; got promise`));
    await flush();
  });
});

test("a query that is passed in place of a function isn't run", async () => {
  const query = { then: jest.fn() };
  await expect(retry(query)).rejects.toThrow('fn must be a function');
  expect(query.then).not.toHaveBeenCalled();
});
