import { retry } from '../../src';
import { fakeBrowser } from '../support/browser';
import { advance, fail, finish, useFakeClock, useRandom } from '../support/clock';
import { collectGarbage } from '../support/gc';
import { flaky, limited, scripted, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

const LOWEST = 0;
const MIDDLE = 0.5;
const HIGHEST = 0.999_999;

test.each([
  { options: {}, random: MIDDLE, expected: [500, 1000, 2000] },
  { options: {}, random: LOWEST, expected: [250, 500, 1000] },
  { options: {}, random: HIGHEST, expected: [749, 1499, 2999] },
  { options: { jitter: 0 }, random: HIGHEST, expected: [500, 1000, 2000] },
  { options: { jitter: 1 }, random: LOWEST, expected: [0, 0, 0] },
  { options: { delay: 100, factor: 1 }, random: MIDDLE, expected: [100, 100, 100] },
  { options: { delay: 10_000, factor: 3, jitter: 0 }, random: MIDDLE, expected: [10_000, 30_000, 30_000] },
  { options: { delay: 45_000, jitter: 0 }, random: MIDDLE, expected: [45_000, 45_000, 45_000] },
  { options: { delay: 800, maxDelay: 1000 }, random: HIGHEST, expected: [999, 999, 999] },
  { options: { delay: 800, maxDelay: 1000 }, random: LOWEST, expected: [400, 500, 500] },
  { options: { delay: 0, factor: 1e300 }, random: MIDDLE, expected: [0, 0, 0] },
  {
    options: { delay: ({ attempt }) => attempt * 70, maxDelay: 1 },
    random: LOWEST,
    expected: [70, 140, 210],
  },
  { options: { delay: 2 ** 32, retries: 1, jitter: 0 }, random: MIDDLE, expected: [2 ** 32] },
])(
  'with $options and a random number of $random the waits are $expected',
  async ({ options, random, expected }) => {
    useRandom(() => random);
    const { api, waits } = scripted([503], options);
    const error = await fail(api.get('/'));
    expect(waits()).toEqual(expected);
    expect(error.config.retryState.history.map(({ delay }) => delay)).toEqual(expected);
  },
);

test.each([
  [-1, [0, 0, 0]],
  [-Infinity, [0, 0, 0]],
  [undefined, [500, 1000, 2000]],
  [null, [500, 1000, 2000]],
  [NaN, [500, 1000, 2000]],
])('a delay function that answers %p gives the waits %j', async (answer, expected) => {
  const { api, waits } = scripted([503], { delay: () => answer, jitter: 0 });
  expect((await fail(api.get('/'))).status).toBe(503);
  expect(waits()).toEqual(expected);
});

test.each(['5', Infinity, Promise.resolve(1)])(
  'a delay function that answers %p ends the call',
  async (wait) => {
    const error = await fail(scripted([503], { delay: () => wait }).api.get('/'));
    expect(error.message).toMatch('delay() must be milliseconds');
  },
);

test.each([
  { name: "the server's wait, if that is longer", seconds: 2, options: {}, random: LOWEST, wait: 2000 },
  { name: 'up to a tenth more than that', seconds: 2, options: {}, random: HIGHEST, wait: 2199 },
  {
    name: "exactly the server's wait without jitter",
    seconds: 2,
    options: { jitter: 0 },
    random: HIGHEST,
    wait: 2000,
  },
  { name: 'the backoff, if that is longer', seconds: 0.1, options: {}, random: MIDDLE, wait: 500 },
  {
    name: "the server's wait beyond maxDelay",
    seconds: 60,
    options: { maxDelay: 10 },
    random: LOWEST,
    wait: 60_000,
  },
  {
    name: 'without the spread, if that would pass the deadline',
    seconds: 2,
    options: { deadline: 2100 },
    random: HIGHEST,
    wait: 2000,
  },
  {
    name: 'longer than one timer can',
    seconds: 3_000_000,
    options: { maxRetryAfter: Infinity },
    random: LOWEST,
    wait: 3e9,
  },
])('a call waits $name', async ({ seconds, options, random, wait }) => {
  useRandom(() => random);
  const { api, waits } = scripted([limited(seconds), 200], options);
  await finish(api.get('/'));
  expect(waits()).toEqual([wait]);
});

test.each([
  [60.001, {}],
  ['9'.repeat(400), {}],
  [2, { maxRetryAfter: 1999 }],
])('a wait of %s s fails the call at once under %j', async (seconds, options) => {
  expect(stopReason(await fail(scripted([limited(seconds)], options).api.get('/')))).toBe(
    'retry-after-too-long',
  );
  expect(performance.now()).toBe(0);
});

test("a waiting call doesn't keep the response that it has discarded", async () => {
  let body;
  const answer = () => ({ status: 503, data: (body = new WeakRef({})).deref() });
  const call = scripted([answer, 200]).api.get('/');
  await collectGarbage();
  expect(body.deref()).toBeUndefined();
  await finish(call);
});

describe('in a browser', () => {
  const options = { delay: 10_000, jitter: 0 };

  test.each([
    { name: 'a network failure', failure: 'ERR_NETWORK', wait: 300 },
    { name: 'a status', failure: 503, wait: 10_000 },
  ])('coming back online after $name makes the wait $wait ms', async ({ failure, wait }) => {
    const browser = fakeBrowser(false);
    const { api, waits } = scripted([failure, 200], options);
    setTimeout(browser.goOnline, 300);
    await finish(api.get('/'));
    expect(waits()).toEqual([wait]);
    expect(browser.listeners()).toBe(0);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('waitForOnline holds even a POST with no retries until the browser is online', async () => {
    const browser = fakeBrowser(false);
    const { api, sent } = scripted([201], { waitForOnline: 60_000, retries: 0 });
    setTimeout(browser.goOnline, 40_000);
    await finish(api.post('/'));
    expect(sent.map(({ at }) => at)).toEqual([40_000]);
  });

  test('waitForOnline is a total for the call, after which the retries go on as usual', async () => {
    const browser = fakeBrowser(false);
    const drop = () => {
      browser.goOffline();
      return 'ERR_NETWORK';
    };
    const { api, sent } = scripted([drop], {
      waitForOnline: 5000,
      delay: 100,
      factor: 1,
      jitter: 0,
      retries: 2,
    });
    await advance(1000);
    setTimeout(browser.goOnline, 2000);
    await fail(api.get('/'));
    expect(sent.map(({ at }) => at)).toEqual([3000, 6100, 6200]);
  });

  test('waitForOnline holds nothing while the browser is online', async () => {
    fakeBrowser(true);
    await finish(retry(flaky(), { waitForOnline: 5000 }));
    expect(performance.now()).toBe(0);
  });

  test('the deadline ends a pause for the network', async () => {
    const browser = fakeBrowser(false);
    const fn = flaky();
    expect((await fail(retry(fn, { waitForOnline: Infinity, deadline: 700 }))).name).toBe('TimeoutError');
    expect(fn).not.toHaveBeenCalled();
    expect(browser.listeners()).toBe(0);
    expect(performance.now()).toBe(700);
  });

  test('retry pauses its first attempt too', async () => {
    fakeBrowser(false);
    await finish(retry(flaky(), { waitForOnline: 900 }));
    expect(performance.now()).toBe(900);
  });
});
