// What the budget promises in any traffic. SEED and RUNS widen the search.
import fc from 'fast-check';
import { limited } from '../support/scripted';
import * as traffic from '../support/traffic';

jest.setTimeout(600_000);

const seed = Number(process.env.SEED ?? 1);
const settings = { seed, numRuns: Number(process.env.RUNS ?? 30), endOnFailure: true };

/** Half of the budget's default capacity. More failures than this in a row mean that the server is down. */
const TOLERATED_FAILURES = 50;
const DEFAULT_MAX_DELAY = 30_000;

const oneOf = fc.constantFrom;
const failure = oneOf(503, 429, limited(1));

// Each of these is the name of a function in support/traffic, and its arguments.
const anyTraffic = fc.oneof(
  fc.tuple(oneOf('burst'), oneOf(1, 30, 200, 600)),
  fc.tuple(oneOf('steady'), oneOf(5, 50, 200), oneOf(2, 5)),
  fc.tuple(oneOf('workers'), oneOf(10, 50, 200), oneOf(2, 5)),
);
const anyOutage = fc.tuple(oneOf('outage'), oneOf(0, 1000), fc.integer({ min: 1000, max: 30_000 }), failure);
const anyServer = fc.oneof(
  anyOutage,
  fc.tuple(oneOf('flakyServer'), oneOf(0.1, 0.3, 0.5, 0.7, 0.9)),
  fc.tuple(oneOf('tokenBucket'), oneOf(5, 40, 160), oneOf(2, 10, 100), failure),
  fc.tuple(oneOf('fixedWindow'), oneOf(10, 100), failure),
);

const backoff = {
  retries: oneOf(1, 3, 6, 10),
  delay: oneOf(50, 500, 2000),
  factor: oneOf(1, 2),
  jitter: oneOf(0, 0.5, 1),
};

const anyScenario = fc.record({
  traffic: anyTraffic,
  server: anyServer,
  options: fc.record({ ...backoff, deadline: oneOf(undefined, undefined, 3000, 10_000) }),
  latency: oneOf(1, 50, 400),
  successLatency: oneOf(undefined, undefined, 2000, 8000),
  hangShare: oneOf(0, 0, 0.01, 0.05),
  timeout: oneOf(10_000),
});

const plainOutage = fc.record({
  traffic: anyTraffic,
  server: anyOutage,
  options: fc.record(backoff),
  latency: oneOf(1, 50, 400),
  spread: fc.constant(() => 1),
});

const make = ([name, ...parameters]) => traffic[name](...parameters);

const runnable = (scenario) => ({
  ...scenario,
  traffic: make(scenario.traffic),
  server: make(scenario.server),
  url: (number) => `/items/${number}`,
  seed,
});

const simulateWithBudget = (scenario) => traffic.simulate(traffic.withBudget(runnable(scenario)));

/** The least time from a call's first attempt to its last under plain retries, if each attempt takes `latency`. */
function shortestSchedule({ retries, delay, factor, jitter }, latency) {
  let time = 0;
  for (let retry = 0; retry < retries; retry += 1) {
    time += latency + Math.min(delay * factor ** retry, DEFAULT_MAX_DELAY) * (1 - jitter);
  }
  return time;
}

/** When the request was sent that made the first run of failures too long; `undefined` if there was no such run. */
function firstLongRunAt({ answered }) {
  let inARow = 0;
  for (const { ok, at } of answered) {
    inARow = ok ? 0 : inARow + 1;
    if (inARow > TOLERATED_FAILURES) return at;
  }
  return undefined;
}

test('first attempts never wait, and a call makes at most retries + 1', () =>
  fc.assert(
    fc.asyncProperty(anyScenario, async (scenario) => {
      const { calls, requests } = await simulateWithBudget(scenario);
      const sendTimes = new Map(calls.map(({ url }) => [url, []]));
      for (const { url, at } of requests) sendTimes.get(url).push(at);

      const delayed = calls.filter(({ url, at }) => sendTimes.get(url)[0] !== at);
      const repeatedTooOften = calls.filter(
        ({ url }) => sendTimes.get(url).length > scenario.options.retries + 1,
      );
      expect(delayed).toEqual([]);
      expect(repeatedTooOften).toEqual([]);
    }),
    settings,
  ));

test('a call ends with budget only after a long run of failures, and without one the results are those of plain retries', () =>
  fc.assert(
    fc.asyncProperty(anyScenario, async (scenario) => {
      const run = await simulateWithBudget(scenario);
      const downAt = firstLongRunAt(run);
      if (downAt === undefined) {
        const plain = await traffic.simulate(runnable(scenario));
        expect(run.calls).toEqual(plain.calls);
      } else {
        const endedEarlier = run.calls.filter(({ at, took }) => at + took < downAt);
        expect(endedEarlier.map(({ stopReason }) => stopReason)).not.toContain('budget');
      }
    }),
    settings,
  ));

test('without a deadline, a call never gives up before its shortest plain schedule', () =>
  fc.assert(
    fc.asyncProperty(anyScenario, async (scenario) => {
      const options = { ...scenario.options, deadline: undefined };
      const { calls } = await simulateWithBudget({ ...scenario, options });
      // An answer can come a fifth sooner than the latency.
      const shortest = shortestSchedule(options, 0.8 * scenario.latency);
      expect(calls.filter(({ ok, took }) => !ok && took < shortest)).toEqual([]);
    }),
    settings,
  ));

test('in one outage with equal latencies, every call whose shortest plain schedule outlasts it is saved', () =>
  fc.assert(
    fc.asyncProperty(plainOutage, async (scenario) => {
      const [, , outageEnd] = scenario.server;
      const { calls } = await simulateWithBudget(scenario);
      const shortest = shortestSchedule(scenario.options, scenario.latency);
      expect(calls.filter(({ ok, at }) => !ok && at + shortest >= outageEnd)).toEqual([]);
    }),
    settings,
  ));
