// The four questions of docs/rules.md. The first no ends the call.
import { repeatsAtOnce, settle, type AttemptResult } from './attempt-result.js';
import { backoff, spread } from './backoff.js';
import type { Call } from './call.js';
import { eventFor } from './hooks.js';
import { badValue } from './options.js';
import type { StopReason } from './types.js';
import { copyFields } from './values.js';

/** With a `delay`, the attempt is retried. With a `stopReason`, the call gives up. With neither, it has succeeded. */
export interface Decision {
  readonly result: AttemptResult;
  readonly delay: number | undefined;
  readonly stopReason: StopReason | undefined;
}

export const stopAt = (result: AttemptResult, stopReason?: StopReason): Decision => ({
  result,
  delay: undefined,
  stopReason,
});

export async function decide(call: Call, attempted: AttemptResult): Promise<Decision> {
  if (attempted.next?.action === 'stop') return stopAt(attempted, attempted.next.reason);
  if (attempted.kind === 'success' && !call.policy.shouldRetryResult) return stopAt(attempted);
  const result = await askHooks(call, attempted);
  const stop = (stopReason: StopReason) => stopAt(result, stopReason);

  if (!result.isTransient) return result.kind === 'success' ? stopAt(result) : stop('not-retryable');
  if (!result.isIdempotent && !result.wasNotApplied) return stop('not-idempotent');
  if (!(await call.scope.race(result.canResendBody?.() ?? true))) return stop('body-not-replayable');

  const delay = nextDelay(call, result);
  return typeof delay === 'number' ? { result, delay, stopReason: undefined } : stop(delay);
}

/** Asks the user's hooks whether an attempt is transient and how long its server wants to wait, unless that has been done. */
export async function askHooks<Result extends AttemptResult>(call: Call, result: Result): Promise<Result> {
  if (result.isTransient !== undefined) return result;
  const asked: Result & { retryAfter?: number } = copyFields({
    ...result,
    isTransient: await isTransient(call, result),
  });
  const { retryAfter: hook } = call.policy;
  if (!hook || !asked.isTransient || call.mayHaveServerWait?.(asked) === false) return asked;

  const answer = (await call.scope.race(settle(() => hook(eventFor(call, asked))))).value ?? NaN;
  if (typeof answer !== 'number') throw badValue('retryAfter()', 'milliseconds or undefined', answer);
  if (!Number.isNaN(answer)) asked.retryAfter = Math.max(0, answer);
  return asked;
}

/** What the result says, unless one of the user's two predicates overrules it. */
async function isTransient(call: Call, result: AttemptResult): Promise<boolean> {
  const { shouldRetry, shouldRetryResult } = call.policy;
  const { kind, outcome, isFinal } = result;
  if (shouldRetry && !isFinal && kind !== 'success') {
    const answer = await call.scope.race<unknown>(shouldRetry(eventFor(call, result)));
    call.wasToldToRetry = Boolean(answer);
    if (answer !== undefined && answer !== null) return Boolean(answer);
  }
  if (kind === 'transient') return true;
  if (!shouldRetryResult || isFinal || !('value' in outcome)) return false;
  return (await call.scope.race(shouldRetryResult(outcome.value))) ?? false;
}

/** The wait before the next attempt, or why there is no room for one. */
function nextDelay(call: Call, result: AttemptResult): number | StopReason {
  const { policy, scope, retriesUsed } = call;
  const { retryAfter = 0, next } = result;
  if (repeatsAtOnce(result)) return 0;
  if (retriesUsed >= policy.retries) return 'retries-exhausted';
  if (retryAfter > policy.maxRetryAfter) return 'retry-after-too-long';
  if (next?.action === 'wait') return next.delay < scope.remaining ? next.delay : 'deadline';

  const event = () => eventFor(call, result);
  const shortest = Math.max(backoff(policy, retriesUsed + 1, Math.random(), event), retryAfter);
  if (shortest >= scope.remaining) return 'deadline';
  const preferred = Math.max(shortest, spread(policy, retryAfter, Math.random()));
  return preferred < scope.remaining ? preferred : shortest;
}
