// The loop behind every entry point: one call, from its first attempt to its end.
import { recordAttempt } from './budget/retries.js';
import type { Call } from './call.js';
import { deliver, endAfterThrow, giveUpOn } from './ending.js';
import { waitOrComeOnline } from './offline.js';
import type { Outcome } from './outcome.js';
import type { Report } from './report.js';
import { findRoom, prepareRetry, type Decision, type Step } from './room.js';

/** Makes one attempt and judges it. It must end soon after the call's scope is cancelled. A throw ends the call. */
export type Attempt = () => Promise<Report>;

/** Runs a call. It resolves with what the caller should get, and never rejects. */
export async function runCall(call: Call, attempt: Attempt): Promise<Outcome> {
  try {
    for (;;) {
      const step = await attemptAndDecide(call, attempt);
      if (step.kind === 'end') return step.outcome;
      await waitOrComeOnline(call.scope, step.wait);
    }
  } catch (error) {
    return await endAfterThrow(call, error);
  } finally {
    call.scope.close();
  }
}

/** It returns before the wait, so that a waiting call doesn't keep its last response in memory. */
async function attemptAndDecide(call: Call, attempt: Attempt): Promise<Step> {
  const report = await attempt();
  call.noteReport(report);
  try {
    const decision = await decide(call, report);
    if (decision.kind === 'retry') return await prepareRetry(call, report, decision.delay);
    if (decision.reason) await giveUpOn(call, report, decision.reason);
    return { kind: 'end', outcome: deliver(report) };
  } catch (error) {
    // A hook that rethrows the attempt's error delivers its response.
    if (error !== report.outcome.error) report.release?.();
    throw error;
  }
}

/** The four questions. The first no ends the call. */
async function decide(call: Call, report: Report): Promise<Decision> {
  if (report.stopReason) return { kind: 'end', reason: report.stopReason };

  const transient = await isTransient(call, report);
  recordAttempt(call, report, transient);
  if (!transient) return { kind: 'end', reason: report.verdict === 'success' ? undefined : 'not-retryable' };

  if (!report.safeToRepeat) return { kind: 'end', reason: 'not-idempotent' };

  const canResendBody = await call.scope.race(report.canResendBody?.() ?? true);
  if (!canResendBody) return { kind: 'end', reason: 'body-not-replayable' };

  return findRoom(call, report);
}

/** The report's verdict, unless one of the user's two predicates overrules it. */
async function isTransient(call: Call, report: Report): Promise<boolean> {
  const { shouldRetry, shouldRetryResult } = call.policy;
  const { verdict, outcome } = report;
  if (verdict === 'outdated') return true;
  if (shouldRetry && verdict !== 'success') {
    const answer = await call.scope.race<unknown>(shouldRetry(call.eventFor(report)));
    if (answer !== undefined && answer !== null) return Boolean(answer);
  }
  if (verdict === 'transient') return true;
  if (!shouldRetryResult || !('result' in outcome)) return false;
  return (await call.scope.race(shouldRetryResult(outcome.result))) ?? false;
}
