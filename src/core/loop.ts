// The loop behind every entry point: one call, from its first attempt to its end.
import type { Call } from './call.js';
import { decide, stopAt, type Decision } from './decide.js';
import { addCause, codeOf } from './errors.js';
import { announceRetry, giveUp } from './hooks.js';
import { hasFailed, settle, valueOf, type Outcome } from './outcome.js';
import type { Budget, StopReason } from './public-types.js';
import { isGoodAnswer, type Report } from './report.js';
import { pauseWhileOffline, sleep } from './wait.js';

/** Makes one attempt and judges it. It must end soon after the call's scope is cancelled. A throw ends the call. */
export type Attempt = () => Promise<Report>;

/** One attempt, and the decision on it. */
export type Turn = () => Promise<Decision>;

/** What the `budget` option holds. It may put off any turn of a call, or change its decision. */
export interface TurnWrapper extends Budget {
  wrap(turn: Turn, call: Call): Turn;
}

/** Runs a call. It resolves with what the caller should get, and never rejects. */
export async function runCall(call: Call, attempt: Attempt): Promise<Outcome> {
  const { scope, policy } = call;
  // The option's rule has checked that it can wrap.
  const wrapper = policy.budget as TurnWrapper | false | undefined;
  const plainTurn = () => takeTurn(call, attempt);
  const turn = wrapper ? wrapper.wrap(plainTurn, call) : plainTurn;

  scope.setDeadline(policy.deadline);
  try {
    for (;;) {
      const next = await carryOut(call, await turn());
      if (next.hasEnded) return next.outcome;
      await sleep(scope, next.delay, next.mayBeOffline);
    }
  } catch (thrown) {
    return await endAfterThrow(call, thrown);
  } finally {
    // A delivered stream may keep the call alive, and must not be kept alive by it.
    call.lastReport &&= summaryOf(call.lastReport, {});
    scope.close();
  }
}

/** A report without its response, which can hold a large body. */
const summaryOf = ({ verdict, target, status, code, repeatAtOnce }: Report, outcome: Outcome): Report => ({
  verdict,
  target,
  status,
  code,
  repeatAtOnce,
  outcome,
});

async function takeTurn(call: Call, attempt: Attempt): Promise<Decision> {
  // Nothing is awaited that needn't be, so that a request leaves in the same tick as it would without us.
  const pause = pauseWhileOffline(call);
  if (pause) await pause;
  // A field that a report lacks must not be found on a polluted `Object.prototype`.
  call.lastReport = Object.setPrototypeOf(await attempt(), null) as Report;
  return await decide(call, call.lastReport);
}

/** Ends the call, or prepares its retry. It returns before the wait, so that a waiting call keeps no response. */
async function carryOut(
  call: Call,
  { report, delay, stopReason }: Decision,
): Promise<{ hasEnded: true; outcome: Outcome } | { hasEnded: false; delay: number; mayBeOffline: boolean }> {
  call.lastReport = report;
  if (delay === undefined) {
    if (stopReason) await giveUp(call, report, stopReason);
    report.beforeDelivery?.();
    return { hasEnded: true, outcome: report.delivered ?? report.outcome };
  }

  await announceRetry(call, report, delay);
  if (delay >= call.scope.remaining) return carryOut(call, stopAt(report, 'deadline'));

  const { outcome, status, code } = report;
  if (!report.repeatAtOnce) call.retriesUsed += 1;
  call.state.history.push({ ...(status && { status }), ...(code && { code }), delay });
  report.release?.();
  // Only the deadline's error has a use for the outcome.
  call.lastReport = summaryOf(report, call.policy.deadline < Infinity ? outcome : {});
  return { hasEnded: false, delay, mayBeOffline: !status && hasFailed(outcome) };
}

/** Ends a call that was cancelled, or whose hook threw. */
async function endAfterThrow(call: Call, thrown: unknown): Promise<Outcome> {
  const { lastReport } = call;
  const { cancellation } = call.scope;
  // A hook that rethrows the attempt's error delivers its response.
  if (thrown !== lastReport?.outcome.error) lastReport?.release?.();

  const error = cancellation ? await call.cancelError(cancellation) : thrown;
  // The cast rules out `timeout`, for which only the scope of an attempt is cancelled.
  const reason = (cancellation?.reason ?? 'not-retryable') as StopReason;
  if (reason === 'deadline' && lastReport && !isGoodAnswer(lastReport)) {
    addCause(error, valueOf(lastReport.outcome));
  }
  const report: Report = {
    outcome: { error },
    verdict: 'permanent',
    target: lastReport?.target,
    code: codeOf(error),
  };
  const hook = await settle(() => giveUp(call, report, reason));
  return hasFailed(hook) ? endAfterThrow(call, hook.error) : { error };
}
