import { retry } from '../../src';
import { fakeBrowser } from '../support/browser';
import { advance, fail, finish, useFakeClock, useRandom } from '../support/clock';
import { collectGarbage } from '../support/gc';
import { flaky, limited, scripted, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

const [LOWEST, MIDDLE, HIGHEST] = [0, 0.5, 0.999_999];

test.each([
  [{}, MIDDLE, [500, 1000, 2000]],
  [{}, LOWEST, [250, 500, 1000]],
  [{}, HIGHEST, [749, 1499, 2999]],
  [{ jitter: 0 }, HIGHEST, [500, 1000, 2000]],
  [{ jitter: 1 }, LOWEST, [0, 0, 0]],
  [{ delay: 100, factor: 1 }, MIDDLE, [100, 100, 100]],
  [{ delay: 10_000, factor: 3, jitter: 0 }, MIDDLE, [10_000, 30_000, 30_000]],
  [{ delay: 45_000, jitter: 0 }, MIDDLE, [45_000, 45_000, 45_000]],
  [{ delay: 800, maxDelay: 1000 }, HIGHEST, [999, 999, 999]],
  [{ delay: 800, maxDelay: 1000 }, LOWEST, [400, 500, 500]],
  [{ delay: 0, factor: 1e300 }, MIDDLE, [0, 0, 0]],
  [{ delay: ({ attempt }) => attempt * 70, maxDelay: 1 }, LOWEST, [70, 140, 210]],
  [{ delay: 2 ** 32, retries: 1, jitter: 0 }, MIDDLE, [2 ** 32]],
])('with %j and a draw of %f the waits are %j', async (options, draw, expected) => {
  useRandom(() => draw);
  const { api, waits } = scripted([503], options);
  const error = await fail(api.get('/'));
  expect(waits()).toEqual(expected);
  expect(error.config.retryState.history.map(({ delay }) => delay)).toEqual(expected);
});

test.each([
  [-1, [0, 0, 0]],
  [-Infinity, [0, 0, 0]],
  [undefined, [500, 1000, 2000]],
  [null, [500, 1000, 2000]],
  [NaN, [500, 1000, 2000]],
])('a delay function that answers %p gives the waits %j', async (answer, expected) => {
  const { api, waits } = scripted([503], { delay: () => answer, jitter: 0 });
  expect([(await fail(api.get('/'))).status, waits()]).toEqual([503, expected]);
});

test.each(['5', Infinity, Promise.resolve(1)])(
  'a delay function that answers %p ends the call',
  async (wait) => {
    const error = await fail(scripted([503], { delay: () => wait }).api.get('/'));
    expect(error.message).toMatch('delay() must be milliseconds');
  },
);

test.each([
  ["the server's wait, if that is longer", 2, {}, LOWEST, 2000],
  ['up to a tenth more than that', 2, {}, HIGHEST, 2199],
  ["exactly the server's wait without jitter", 2, { jitter: 0 }, HIGHEST, 2000],
  ['the backoff, if that is longer', 0.1, {}, MIDDLE, 500],
  ["the server's wait beyond maxDelay", 60, { maxDelay: 10 }, LOWEST, 60_000],
  ['without the spread, if that would pass the deadline', 2, { deadline: 2100 }, HIGHEST, 2000],
  ['longer than one timer can', 3_000_000, { maxRetryAfter: Infinity }, LOWEST, 3e9],
])('a call waits %s', async (_, seconds, options, draw, wait) => {
  useRandom(() => draw);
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
    ['a network failure', 'ERR_NETWORK', 300],
    ['a status', 503, 10_000],
  ])('coming back online after %s (%s) makes the wait %i ms', async (_, failure, wait) => {
    const browser = fakeBrowser(false);
    const { api, waits } = scripted([failure, 200], options);
    setTimeout(browser.goOnline, 300);
    await finish(api.get('/'));
    expect(waits()).toEqual([wait]);
    expect([browser.listeners(), jest.getTimerCount()]).toEqual([0, 0]);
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
    const drop = () => (browser.goOffline(), 'ERR_NETWORK');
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
    expect([fn.mock.calls.length, browser.listeners(), performance.now()]).toEqual([0, 0, 700]);
  });

  test('retry pauses its first attempt too', async () => {
    fakeBrowser(false);
    await finish(retry(flaky(), { waitForOnline: 900 }));
    expect(performance.now()).toBe(900);
  });
});
