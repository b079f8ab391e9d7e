// The loop behind every entry point: one call, from its first attempt to its end.
import {
  errorOrValue,
  hasFailed,
  isSuccess,
  repeatsAtOnce,
  settle,
  type AttemptResult,
  type Outcome,
} from './attempt-result.js';
import type { Call } from './call.js';
import { decide, stopAt, type Decision } from './decide.js';
import { addCause, codeOf } from './errors.js';
import { callOnRetry, giveUp } from './hooks.js';
import { retryLine, writeLog } from './log.js';
import { sleep, waitSkipper } from './sleep.js';
import type { Budget, StopReason } from './types.js';
import { tryOrUndefined } from './values.js';

/** Makes one attempt and classifies it. It must end soon after the call's scope is cancelled. A throw ends the call. */
export type Attempt = () => Promise<AttemptResult>;

/** One attempt, and the decision on it. */
export type Iteration = () => Promise<Decision>;

/** What the `budget` option holds. It may put off any iteration of a call, or change its decision. */
export interface IterationWrapper extends Budget {
  wrap(iteration: Iteration, call: Call): Iteration;
}

/** Runs a call, whose deadline has been set. It resolves with what the caller should get, and never rejects. */
export async function runCall(call: Call, attempt: Attempt): Promise<Outcome> {
  const { scope, policy } = call;
  // The check of the option has seen that it has a `wrap` method.
  const wrapper = policy.budget as IterationWrapper | false | undefined;
  const plainIteration = () => attemptAndDecide(call, attempt);
  const iteration = wrapper ? wrapper.wrap(plainIteration, call) : plainIteration;

  try {
    for (;;) {
      const { outcome, wait } = await applyDecision(call, await iteration());
      if (outcome) return outcome;
      await wait;
    }
  } catch (thrown) {
    return await endAfterThrow(call, thrown);
  } finally {
    // A delivered stream may keep the call alive, and must not be kept alive by it.
    call.lastResult &&= call.summaryOf(call.lastResult, {});
    scope.close();
  }
}

async function attemptAndDecide(call: Call, attempt: Attempt): Promise<Decision> {
  // Every `await` takes a tick, and without us the request would leave in this one. So we await only a real pause.
  const pause = call.beforeAttempt();
  if (pause) await pause;
  // A field that a result lacks must not be found on a polluted `Object.prototype`.
  call.lastResult = Object.setPrototypeOf(await attempt(), null) as AttemptResult;
  return await decide(call, call.lastResult);
}

/** Either how the call has ended, or the wait before its next attempt. */
interface EndOrWait {
  readonly outcome: Outcome | undefined;
  readonly wait: Promise<void> | undefined;
}

/** Ends the call, or prepares its retry. It returns the wait as a promise, so that the response can be freed meanwhile. */
async function applyDecision(call: Call, { result, delay, stopReason }: Decision): Promise<EndOrWait> {
  call.lastResult = result;
  if (delay === undefined) {
    if (stopReason) await giveUp(call, result, stopReason);
    result.beforeDelivery?.();
    return { outcome: result.delivered ?? result.outcome, wait: undefined };
  }

  call.beforeRetry?.(result);
  call.scope.throwIfCancelled();
  await callOnRetry(call, result, delay);
  if (delay >= call.scope.remaining) return applyDecision(call, stopAt(result, 'deadline'));

  writeLog(call, () => retryLine(call, result, delay));
  const { outcome, status } = result;
  if (!repeatsAtOnce(result)) call.retriesUsed += 1;
  call.noteRetry?.(result, delay);
  result.release?.();
  call.lastResult = call.summaryOf(result, call.mayNeedCause() ? outcome : {});
  const isSkipped = waitSkipper<Call>()?.skip(call, delay);
  return {
    outcome: undefined,
    wait: isSkipped ? undefined : sleep(call.scope, delay, !status && hasFailed(outcome)),
  };
}

/** Ends a call that was cancelled, or whose hook threw. */
async function endAfterThrow(call: Call, thrown: unknown): Promise<Outcome> {
  const { lastResult } = call;
  const { cancellation } = call.scope;
  // A hook that rethrows the attempt's error delivers its response.
  if (thrown !== lastResult?.outcome.error) tryOrUndefined(() => lastResult?.release?.());

  const error = cancellation ? ((await call.cancelError?.(cancellation)) ?? cancellation.error) : thrown;
  // The cast rules out `timeout`, for which only the scope of an attempt is cancelled.
  const reason = (cancellation?.reason ?? 'not-retryable') as StopReason;
  const failure = lastResult && !isSuccess(lastResult) ? lastResult : undefined;
  if (failure && (reason === 'deadline' || reason === 'superseded'))
    addCause(error, errorOrValue(failure.outcome));
  // The log line of a superseded write says why it was waiting.
  const { status, code } =
    failure && reason === 'superseded' ? failure : { status: undefined, code: codeOf(error) };
  const result: AttemptResult = { outcome: { error }, kind: 'permanent', status, code };
  const { hasGivenUp } = call;
  const hook = await settle(() => giveUp(call, result, reason));
  // `onGiveUp` is called only the first time, so this can't go round for ever.
  return hasFailed(hook) && !hasGivenUp ? endAfterThrow(call, hook.error) : { error };
}
