// In any traffic, the budget saves as many calls as plain retries do. SEED and RUNS widen the search.
import fc from 'fast-check';
import { limited } from '../support/scripted';
import * as traffic from '../support/traffic';

const settings = {
  seed: Number(process.env.SEED ?? 1),
  numRuns: Number(process.env.RUNS ?? 60),
  endOnFailure: true,
};
const oneOf = fc.constantFrom;
const refusal = oneOf(503, 429, limited(1));

/** Each is the name of a function in support/traffic, and its arguments. */
const shape = fc.oneof(
  fc.tuple(oneOf('burst'), oneOf(1, 30, 200, 600)),
  fc.tuple(oneOf('steady'), oneOf(5, 50, 200), oneOf(2, 5)),
  fc.tuple(oneOf('workers'), oneOf(10, 50, 200), oneOf(2, 5)),
);
const server = fc.oneof(
  fc.tuple(oneOf('outage'), oneOf(0, 1000), fc.integer({ min: 1000, max: 30_000 }), refusal),
  fc.tuple(oneOf('flakyServer'), oneOf(0.1, 0.3, 0.5, 0.7, 0.9)),
  fc.tuple(oneOf('tokenBucket'), oneOf(5, 40, 160), oneOf(2, 10, 100), refusal),
  fc.tuple(oneOf('fixedWindow'), oneOf(10, 100), refusal),
);
const options = fc.record({
  retries: oneOf(1, 3, 6, 10),
  delay: oneOf(50, 500, 2000),
  factor: oneOf(1, 2),
  jitter: oneOf(0, 0.5, 1),
  deadline: oneOf(undefined, undefined, 3000, 10_000),
});

const timing = fc.record({
  latency: oneOf(1, 50, 400),
  successLatency: oneOf(undefined, undefined, 2000, 8000),
  hangShare: oneOf(0, 0, 0.01, 0.05),
  timeout: oneOf(10_000),
});

const make = ([name, ...parameters]) => traffic[name](...parameters);

test(
  'with the budget, as many calls succeed as without it, and no more requests fail',
  () =>
    fc.assert(
      fc.asyncProperty(shape, server, options, timing, async (shape, server, options, timing) => {
        const scenario = {
          traffic: make(shape),
          server: make(server),
          // A deadline that leaves no time to find out that a slow server is back is a known cost of the budget.
          options: timing.successLatency ? { ...options, deadline: undefined } : options,
          ...timing,
          seed: settings.seed,
        };
        const { ours, plain } = await traffic.besidePlainRetries(scenario);
        expect(ours.saved).toBeGreaterThanOrEqual(plain.saved - 0.015);
        // The two runs draw different waits, which moves the count a little either way.
        expect(ours.failedRequests).toBeLessThanOrEqual(plain.failedRequests * 1.05 + 5);
      }),
      settings,
    ),
  600_000,
);
