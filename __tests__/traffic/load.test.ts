// The real plugin under load, on a virtual clock with seeded randomness.
// SEEDS=1,2,3 chooses the seeds.
import { rateLimit } from '../../src';
import { limited } from '../support/scripted';
import * as traffic from '../support/traffic';
import {
  burst,
  fixedWindow,
  flakyServer,
  outage,
  peak,
  steady,
  tokenBucket,
  workers,
} from '../support/traffic';

jest.setTimeout(120_000);

const PATIENT = { retries: 12, maxDelay: 3000 };

describe.each((process.env.SEEDS ?? '1').split(',').map(Number))('with seed %i', (seed) => {
  const simulate = (scenario) => traffic.simulate(traffic.withBudget({ seed, ...scenario }));

  async function doesNoHarm(scenario, tolerance = 0.015) {
    const { ours, plain } = await traffic.besidePlainRetries({ seed, ...scenario });
    expect(ours.saved).toBeGreaterThanOrEqual(plain.saved - tolerance);
    expect(ours.failedRequests).toBeLessThanOrEqual(plain.failedRequests * 1.05);
    return { ours, plain };
  }

  test('by default each call gets all its retries on time, however many are failing', async () => {
    const { load, calls } = await traffic.simulate({
      seed,
      server: outage(0, Infinity),
      traffic: burst(500),
    });
    expect(load).toBe(4);
    expect(Math.max(...calls.map(({ took }) => took))).toBeLessThanOrEqual(750 + 1500 + 3000 + 4 * 60);
  });

  test.each([
    [10, 1.2],
    [40, 1.13],
  ])('an outage of %i s at 200 calls/s gets at most %f requests per call', async (seconds, most) => {
    const { load } = await simulate({ server: outage(0, Infinity), traffic: steady(200, seconds) });
    expect(load).toBeLessThanOrEqual(most);
  });

  test('through an outage that ends, more calls succeed at less load, and there is no stampede', async () => {
    const { ours, plain } = await doesNoHarm({ server: outage(3000, 13_000), traffic: steady(200, 20) });
    expect(ours.saved).toBeGreaterThanOrEqual(0.75);
    expect(ours.load).toBeLessThanOrEqual(1.45);
    expect(peak(ours, 13_000)).toBeLessThanOrEqual(peak(plain));
  });

  test.each([
    [200, 1000, 50],
    [1000, 1000, 50],
    [1000, 2000, 50],
    [200, 2000, 1000],
  ])('a burst of %i rides out a blip of %i ms, at a latency of %i ms', async (count, length, latency) => {
    const { saved } = await simulate({ server: outage(0, length), traffic: burst(count), latency });
    expect(saved).toBeGreaterThanOrEqual(0.99);
  });

  test.each([
    ['a pool of 50 workers through an outage of 20 s', outage(0, 20_000), workers(50, 40), {}],
    ['30 calls with ten retries through 40 s', outage(0, 40_000), burst(30), { retries: 10 }],
    [
      'one call with a deadline',
      outage(0, 60_000),
      burst(1),
      { retries: Infinity, deadline: 300_000, delay: 100, factor: 1 },
    ],
    [
      'a server that returns just before the last retry',
      outage(0, 15_400),
      burst(500),
      { retries: 5, jitter: 0 },
    ],
    [
      'a server that returns just before the deadline',
      outage(0, 3500),
      burst(500),
      { retries: 99, factor: 1, deadline: 4000 },
    ],
    ['a batch into a smooth limiter', tokenBucket(40, 4, 429), burst(400), PATIENT],
    ['calls that each need all their retries', traffic.coldCache(3), burst(300), {}],
    ['a stream of such calls', traffic.coldCache(3), steady(100, 10), {}],
    ['such calls with retries to spare', traffic.coldCache(4), burst(200), { retries: 10 }],
    ['30% random failures', flakyServer(0.3), steady(200, 10), {}],
    ['70% random failures', flakyServer(0.7), steady(200, 10), {}],
  ])('the budget does no harm to %s', async (_, server, traffic, options) => {
    const { ours } = await doesNoHarm({ server, traffic, options });
    expect(ours.saved).toBeGreaterThan(0.7);
  });

  test('the budget does not hold back retries that a hook sends to a backup', async () => {
    const server =
      () =>
      ({ baseURL }) =>
        baseURL === 'https://backup.test' ? 200 : 'hang';
    const options = { onRetry: ({ config }) => (config.baseURL = 'https://backup.test') };
    const { ours } = await doesNoHarm({ server, options, traffic: steady(60, 13), timeout: 1000 });
    expect(Math.max(...ours.calls.map(({ took }) => took))).toBeLessThan(2000);
  });

  test('a dead endpoint gets fewer retries, and takes none from a flaky one', async () => {
    const server =
      () =>
      ({ url }) =>
        url.startsWith('/dead') || Math.random() < 0.3 ? 500 : 200;
    const url = (number) => `/${number % 5 ? 'items' : 'dead'}/${number}`;
    const { ours, plain } = await doesNoHarm({ server, url, traffic: steady(100, 20) });
    expect(ours.load).toBeLessThanOrEqual(plain.load * 0.85);
  });

  test.each([
    ['a token bucket', tokenBucket(160, 16, 503)],
    ['a fixed window', fixedWindow(160, 503)],
  ])('200 calls/s into a capacity of 160/s, as %s, come to no harm', async (_, server) => {
    const { ours } = await doesNoHarm({ server, traffic: steady(200, 30) });
    expect(ours.saved).toBeGreaterThan(0.75);
  });

  test.each([
    ['a batch', burst(300), outage(0, 1000), { deadline: 15_000 }],
    ['a large batch', burst(2000), outage(0, 3000), { jitter: 0 }],
    ['steady traffic', steady(100, 10), outage(2000, 5000), {}],
    ['a batch into a flaky server', burst(600), flakyServer(0.5), {}],
  ])(
    'where errors come at once and successes take 8 s, the budget does no harm to %s',
    async (_, traffic, server, options) => {
      const { ours } = await doesNoHarm({ server, traffic, options, latency: 20, successLatency: 8000 });
      expect(ours.saved).toBeGreaterThan(0.9);
    },
  );

  test.each([
    ['one hang in a hundred', { hangShare: 0.01, timeout: 30_000 }],
    ['errors that take from 0.2 to 2 s', { latency: 1000, spread: () => 0.2 + 1.8 * Math.random() }],
    ['one timeout in five', { hangShare: 0.2, timeout: 2000 }],
    ['nothing but timeouts', { hangShare: 1, timeout: 3000 }],
  ])('an outage with %s does not switch the budget off', async (_, hangs) => {
    const { load } = await simulate({ server: outage(0, Infinity), traffic: steady(200, 20), ...hangs });
    expect(load).toBeLessThanOrEqual(1.2);
  });

  test('a few old hangs do not hide that slow successes have begun', async () => {
    const timing = { latency: 400, successLatency: 8000, hangShare: 0.01, timeout: 10_000 };
    const options = { retries: 6, delay: 2000, factor: 1 };
    await doesNoHarm({ server: outage(1000, 15_500), traffic: steady(200, 5), options, ...timing });
  });

  test('one broken GraphQL operation costs the others nothing', async () => {
    const server =
      () =>
      ({ url }) =>
        url.endsWith('broken') || Math.random() < 0.2 ? 500 : 200;
    const url = (number) => `/graphql?operation=${number % 2 ? 'broken' : 'fine'}`;
    await doesNoHarm({ server, url, traffic: steady(200, 10) }, 0.003);
  });

  test.each([
    ['steady', undefined, 0.99],
    ['exponential', () => -Math.log(1 - Math.random()), 0.95],
  ])(
    'with 12 calls a second under a limit of 10 and a deadline, and %s answer times, nearly every request is answered',
    async (_, spread, share) => {
      const options = { use: [rateLimit({ limit: 10, per: 1000 })], deadline: 5000 };
      const { calls, requests } = await traffic.simulate({
        seed,
        server: flakyServer(0),
        traffic: steady(12, 100),
        latency: 300,
        spread,
        options,
      });
      expect(requests.length).toBeGreaterThanOrEqual(1000);
      expect(calls.filter(({ ok }) => ok).length).toBeGreaterThanOrEqual(share * requests.length);
    },
  );

  test.each([
    ['a dozen failing calls', burst(12)],
    ['one failing call every 10 s', steady(0.1, 2000)],
  ])('every retry is made for %s', async (_, traffic) => {
    expect((await simulate({ server: outage(0, Infinity), traffic })).load).toBe(4);
  });

  test('an origin that is down does not slow the retries of another', async () => {
    const server =
      () =>
      ({ url, retryState }) =>
        url === '/' || retryState.attempts === 1 ? 503 : 200;
    const url = (number) => (number === 600 ? 'https://other.test' : '/');
    const { calls } = await simulate({ server, url, traffic: steady(200, 4) });
    expect(calls[600].took).toBeLessThanOrEqual(60 + 750 + 60);
  });

  describe('with rateLimit() and no limit', () => {
    const simulate = ({ options, ...scenario }) =>
      traffic.simulate({ seed, ...scenario, options: { ...options, use: [rateLimit()] } });

    describe.each([
      ['a fixed window', fixedWindow(100, limited(1))],
      ['a token bucket', tokenBucket(100, 100, limited(1))],
      ['a fixed window that names no wait', fixedWindow(100, 429)],
    ])('against 100/s, as %s', (_, server) => {
      test.each([1, 50])('600 calls at once all succeed, at a latency of %i ms', async (latency) => {
        const { saved, load, seconds } = await simulate({ server, traffic: burst(600), latency });
        expect(saved).toBe(1);
        expect(load).toBeLessThanOrEqual(2.1);
        expect(seconds).toBeLessThanOrEqual(9);
      });

      test('600 calls from 20 workers all succeed', async () => {
        const { saved, load } = await simulate({ server, traffic: workers(20, 30) });
        expect(saved).toBe(1);
        expect(load).toBeLessThanOrEqual(1.25);
      });
    });

    test.each([429, limited(1)])('400 calls find the rate of a smooth limit of 40/s: %j', async (failure) => {
      const scenario = { server: tokenBucket(40, 4, failure), traffic: burst(400), latency: 2 };
      const { saved, seconds } = await simulate({ ...scenario, options: PATIENT });
      expect(saved).toBe(1);
      expect(seconds).toBeLessThanOrEqual(16);
    });

    test.each([
      ['each refused twice', traffic.coldCache(2, 429), 1],
      ['of which a fifth are refused at random', () => () => (Math.random() < 0.2 ? 429 : 200), 0.99],
    ])('calls %s are not lost to the pauses', async (_, server, saved) => {
      expect((await simulate({ server, traffic: burst(100) })).saved).toBeGreaterThanOrEqual(saved);
    });

    test('500 calls give up on a limit that never lifts', async () => {
      const { seconds, load } = await simulate({
        server: outage(0, Infinity, 429),
        traffic: burst(500),
      });
      expect(seconds).toBeLessThanOrEqual(15);
      expect(load).toBeLessThanOrEqual(2.1);
    });

    test('paths that are always refused do not stall the rest of their origin', async () => {
      const server =
        () =>
        ({ url }) =>
          url.startsWith('/spent') ? 429 : 200;
      const url = (number) => `/${number % 50 ? 'items' : 'spent'}/${number}`;
      const { calls } = await simulate({ server, url, traffic: steady(50, 40) });
      const others = calls.filter(({ url }) => url.startsWith('/items'));
      expect(others.filter(({ ok }) => !ok)).toEqual([]);
      expect(others.filter(({ at, took }) => at > 25_000 && took > 100)).toEqual([]);
    });
  });
});
