// What `retry`, the database helpers and `reconnectWebSocket` have in common.
import { releaseResult, settle, unwrap, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import { Call } from '../core/call.js';
import { CancelScope } from '../core/cancel-scope.js';
import { addCallerStack } from '../core/errors.js';
import { runCall } from '../core/loop.js';
import { timeLimit, type Rules } from '../core/options.js';
import { assertBounded, commonRules, type Policy } from '../core/policy.js';
import { asRecord } from '../core/values.js';
import type { AttemptContext, FunctionOptions } from './types.js';

export interface FunctionPolicy extends Policy, Readonly<FunctionOptions> {}

export const functionRules: Rules = {
  ...commonRules,
  signal: {
    accepts: (value) => typeof asRecord<'aborted'>(value).aborted === 'boolean',
    expected: 'an AbortSignal',
  },
  timeout: timeLimit,
};

/** Runs a call in the loop, and returns or throws its outcome. `attempt` makes one attempt and classifies it. */
export async function runAttempts(
  policy: FunctionPolicy,
  attempt: (call: Call<FunctionPolicy>) => Promise<AttemptResult>,
): Promise<unknown> {
  assertBounded(policy, policy.signal);
  const scope = new CancelScope();
  if (policy.signal) scope.follow(policy.signal);
  scope.setDeadline(policy.deadline);
  const call = new Call(policy, scope);
  const outcome = await runCall(call, () => {
    call.startAttempt();
    return attempt(call);
  });
  addCallerStack(outcome.error);
  return unwrap(outcome);
}

/** The context of an attempt that nothing can abort. Its signal is made on demand, since that is slow. */
function contextWithoutAbort(attempt: number): AttemptContext {
  let signal: AbortSignal | undefined;
  return {
    attempt,
    get signal() {
      return (signal ??= new AbortController().signal);
    },
  };
}

/**
 * One attempt of a function that may ignore its signal. At the timeout it counts as failed, and when the
 * call is cancelled it is abandoned. `classify` gets the attempt's scope if that is what `fn` had the signal of.
 */
export async function attemptFunction(
  call: Call<FunctionPolicy>,
  fn: (context: AttemptContext) => unknown,
  classify: (outcome: Outcome, scope?: CancelScope) => AttemptResult,
): Promise<AttemptResult> {
  const { attempts: attempt, policy } = call;
  const { signal, deadline, timeout = Infinity } = policy;
  if (deadline === Infinity && timeout === Infinity) {
    const running = settle(() => fn(signal ? { attempt, signal } : contextWithoutAbort(attempt)));
    return signal ? call.scope.race(running.then(classify), releaseResult) : classify(await running);
  }

  const scope = call.scope.child(timeout);
  const classified = settle(() => fn({ attempt, signal: scope.signal })).then((outcome) =>
    classify(outcome, scope),
  );
  try {
    return await scope.race(classified, releaseResult);
  } catch (error) {
    if (scope.cancellation?.reason !== 'timeout') throw error;
    return classify({ error });
  } finally {
    scope.close();
  }
}
