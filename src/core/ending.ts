// The two ways in which a call ends: with an attempt's outcome, or with something that was thrown.
import type { Call } from './call.js';
import { addCause, codeOf } from './errors.js';
import { settle, type Outcome } from './outcome.js';
import type { Report } from './report.js';
import type { StopReason } from './types.js';
import { ignore } from './values.js';

/** After an abort or the deadline the caller wants an answer now, so `onGiveUp` can't delay or replace it. */
const isInAHurry = (reason: StopReason) => reason === 'aborted' || reason === 'deadline';

export async function giveUpOn(call: Call, report: Report, reason: StopReason): Promise<void> {
  const hook = call.giveUp(reason, report);
  if (isInAHurry(reason)) hook.catch(ignore);
  else await call.scope.race(hook);
}

/** What the caller gets from a call that ends with this attempt. */
export function deliver(report: Report): Outcome {
  report.beforeDelivery?.();
  return report.delivered ?? report.outcome;
}

/** Ends a call that was cancelled, or whose hook threw. */
export async function endAfterThrow(call: Call, thrown: unknown): Promise<Outcome> {
  const { scope, host } = call;
  const giveUp = (reason: StopReason, error: unknown) =>
    call.giveUp(reason, { outcome: { error }, target: call.lastTarget, code: codeOf(error) });

  const { cancellation } = scope;
  if (cancellation) {
    const error = host.cancelError?.(cancellation) ?? cancellation.error;
    const reason = cancellation.reason === 'aborted' ? 'aborted' : 'deadline';
    if (reason === 'deadline') addCause(error, call.lastFailure);
    giveUp(reason, error).catch(ignore);
    return { error };
  }
  const hook = await settle(() => scope.race(giveUp('not-retryable', thrown)));
  return 'error' in hook ? endAfterThrow(call, hook.error) : { error: thrown };
}
