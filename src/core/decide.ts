// The four questions of docs/rules.md. The first no ends the call.
import { backoff, spread } from './backoff.js';
import type { Call } from './call.js';
import { eventFor } from './hooks.js';
import type { StopReason } from './public-types.js';
import type { Report } from './report.js';

/** With a `delay`, the attempt is retried. With a `stopReason`, the call gives up. With neither, it has succeeded. */
export interface Decision {
  readonly report: Report;
  readonly delay: number | undefined;
  readonly stopReason: StopReason | undefined;
}

export const stopAt = (report: Report, stopReason?: StopReason): Decision => ({
  report,
  delay: undefined,
  stopReason,
});

export async function decide(call: Call, report: Report): Promise<Decision> {
  const stop = (stopReason: StopReason) => stopAt(report, stopReason);
  if (report.stopReason) return stop(report.stopReason);

  if (!(await isTransient(call, report))) {
    return report.verdict === 'success' ? stopAt(report) : stop('not-retryable');
  }
  if (!report.isIdempotent && !report.wasNotApplied) return stop('not-idempotent');
  if (!(await call.scope.race(report.canResendBody?.() ?? true))) return stop('body-not-replayable');

  const delay = nextDelay(call, report);
  return typeof delay === 'number' ? { report, delay, stopReason: undefined } : stop(delay);
}

/** The report's verdict, unless one of the user's two predicates overrules it. */
async function isTransient(call: Call, report: Report): Promise<boolean> {
  const { shouldRetry, shouldRetryResult } = call.policy;
  const { verdict, outcome, isFinal } = report;
  if (shouldRetry && !isFinal && verdict !== 'success') {
    const answer = await call.scope.race<unknown>(shouldRetry(eventFor(call, report)));
    if (answer !== undefined && answer !== null) return Boolean(answer);
  }
  if (verdict === 'transient') return true;
  if (!shouldRetryResult || isFinal || !('result' in outcome)) return false;
  return (await call.scope.race(shouldRetryResult(outcome.result))) ?? false;
}

/** The wait before the next attempt, or why there is no room for one. */
function nextDelay(call: Call, report: Report): number | StopReason {
  const { policy, scope, retriesUsed } = call;
  const { serverWait = 0, delay } = report;
  if (report.repeatAtOnce) return 0;
  if (retriesUsed >= policy.retries) return 'retries-exhausted';
  if (serverWait > policy.maxRetryAfter) return 'retry-after-too-long';

  const event = () => eventFor(call, report);
  const shortest = delay ?? Math.max(backoff(policy, retriesUsed + 1, Math.random(), event), serverWait);
  if (shortest >= scope.remaining) return 'deadline';
  const preferred = delay ?? Math.max(shortest, spread(policy, serverWait, Math.random()));
  return preferred < scope.remaining ? preferred : shortest;
}
