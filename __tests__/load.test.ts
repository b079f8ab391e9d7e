// The real plugin under load, on a virtual clock with seeded randomness.
// FIGURES=1 prints what each scenario measured, and SEEDS=1,2,3 chooses the seeds.
import { finish, seedRandom, sleep, useFakeClock } from './support/clock';
import { limited, scripted } from './support/scripted';

beforeEach(useFakeClock);

/** Runs `drive(call)` against a server that decides on arrival and answers after `latency`, give or take a fifth. */
async function simulate(decide, drive, { latency = 50, ...options } = {}) {
  const answer = async (config) => {
    const step = decide(config);
    await sleep(Math.round(latency * (0.8 + 0.4 * Math.random())));
    return step;
  };
  const { api, sent } = scripted([answer], options);
  let [calls, successes] = [0, 0];
  const call = (url = '/') => (
    (calls += 1),
    api.get(url).then(
      () => (successes += 1),
      () => {},
    )
  );
  await finish(drive(call), 200_000);
  expect(jest.getTimerCount()).toBe(0);
  const result = {
    success: successes / calls,
    requests: sent.length / calls,
    seconds: performance.now() / 1000,
  };
  if (process.env.FIGURES)
    process.stdout.write(`${expect.getState().currentTestName}: ${JSON.stringify(result)}\n`);
  return result;
}

const burst = (count) => (call) => Promise.all(Array.from({ length: count }, () => call()));

const steady = (perSecond, seconds) => async (call) => {
  const calls = [];
  for (let sent = 0; sent < perSecond * seconds; sent += 1) {
    calls.push(call());
    await sleep(1000 / perSecond);
  }
  await Promise.all(calls);
};

const workers = (count, each) => (call) =>
  burst(count)(async () => {
    for (let done = 0; done < each; done += 1) await call();
  });

const down = () => 503;
const blip = (ms) => () => (performance.now() < ms ? 503 : 200);

function fixedWindow(limit, refusal) {
  let [end, used] = [0, 0];
  return () => {
    if (performance.now() >= end) [end, used] = [performance.now() + 1000, 0];
    return (used += 1) <= limit ? 200 : refusal;
  };
}

function tokenBucket(rate, size, refusal) {
  let [tokens, last] = [size, 0];
  return () => {
    [tokens, last] = [Math.min(size, tokens + ((performance.now() - last) * rate) / 1000), performance.now()];
    return tokens >= 1 ? ((tokens -= 1), 200) : refusal;
  };
}

describe.each((process.env.SEEDS ?? '1').split(',').map(Number))('with seed %i', (seed) => {
  beforeEach(() => seedRandom(seed));

  test.each([
    [10, 1.2],
    [60, 1.12],
  ])(
    'an outage of %i s at 200 calls/s gets at most %f requests per call',
    async (seconds, most) => {
      expect((await simulate(down, steady(200, seconds))).requests).toBeLessThanOrEqual(most);
    },
    120_000,
  );

  test.each([
    [200, 1000, 50],
    [1000, 1000, 50],
    [1000, 2000, 50],
    [200, 2000, 1000],
  ])('a burst of %i rides out a blip of %i ms, at a latency of %i ms', async (count, length, latency) => {
    expect((await simulate(blip(length), burst(count), { latency })).success).toBeGreaterThanOrEqual(0.99);
  });

  test('99% of calls get through 30% random failures', async () => {
    const { success } = await simulate(() => (Math.random() < 0.3 ? 503 : 200), steady(200, 60));
    expect(success).toBeGreaterThanOrEqual(0.99);
  }, 120_000);

  test.each([
    ['a token bucket', 1.3, () => tokenBucket(160, 16, 503)],
    ['a fixed window', 2, () => fixedWindow(160, 503)],
  ])(
    '200 calls/s into a capacity of 160/s, as %s, get at most %f requests per call',
    async (_, most, server) => {
      const { success, requests } = await simulate(server(), steady(200, 60));
      expect(requests).toBeLessThanOrEqual(most);
      expect(success).toBeGreaterThanOrEqual(0.8);
    },
    120_000,
  );

  test.each([
    ['a dozen failing calls', burst(12)],
    ['one failing call every 10 s', steady(0.1, 2000)],
  ])('every retry is made for %s', async (_, drive) => {
    expect((await simulate(down, drive)).requests).toBe(4);
  });

  describe.each([
    ['a fixed window', () => fixedWindow(100, limited(1))],
    ['a token bucket', () => tokenBucket(100, 100, limited(1))],
    ['a fixed window that names no wait', () => fixedWindow(100, 429)],
  ])('against a shared limit of 100/s, as %s', (name, limit) => {
    test.each([1, 50])('600 calls at once all succeed, at a latency of %i ms', async (latency) => {
      const { success, requests, seconds } = await simulate(limit(), burst(600), {
        shareRateLimit: true,
        latency,
      });
      expect(success).toBe(1);
      expect(requests).toBeLessThanOrEqual(2.1);
      expect(seconds).toBeLessThanOrEqual(name.includes('no wait') ? 12 : 8);
    });

    test('600 calls from 20 workers all succeed', async () => {
      const { success, requests } = await simulate(limit(), workers(20, 30), { shareRateLimit: true });
      expect(success).toBe(1);
      expect(requests).toBeLessThanOrEqual(1.25);
    });
  });

  test('an origin that is down does not slow the retries of another', async () => {
    const decide = ({ url, retryState }) => (url === '/' || retryState.attempts === 1 ? 503 : 200);
    let took;
    const other = async (call) => {
      await sleep(3000);
      await call('https://other.test');
      took = performance.now() - 3000;
    };
    await simulate(decide, (call) => Promise.all([steady(200, 4)(call), other(call)]));
    expect(took).toBeLessThanOrEqual(60 + 750 + 60);
  });
});
