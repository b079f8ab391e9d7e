// What `retry`, the database helpers and `reconnectWebSocket` have in common.
import { Call } from '../core/call.js';
import { addCallerStack } from '../core/errors.js';
import { runCall } from '../core/loop.js';
import { timeLimit, type Rules } from '../core/options.js';
import { hasFailed, settle, unwrap, type Outcome } from '../core/outcome.js';
import { assertBounded, commonRules, type Policy } from '../core/policy.js';
import { releaseReport, type Report } from '../core/report.js';
import { Scope } from '../core/scope.js';
import { shapeOf } from '../core/values.js';
import type { AttemptContext, FunctionOptions } from './public-types.js';

export interface FunctionPolicy extends Policy, Readonly<FunctionOptions> {}

export const functionRules: Rules = {
  ...commonRules,
  signal: {
    accepts: (value) => typeof shapeOf<'aborted'>(value).aborted === 'boolean',
    expected: 'an AbortSignal',
  },
  timeout: timeLimit,
};

/** Runs a call in the loop, and returns or throws its outcome. `attempt` makes one attempt and judges it. */
export async function runAttempts(
  policy: FunctionPolicy,
  attempt: (call: Call<FunctionPolicy>) => Promise<Report>,
): Promise<unknown> {
  assertBounded(policy, policy.signal);
  const scope = new Scope();
  if (policy.signal) scope.follow(policy.signal);
  const call = new Call(policy, scope);
  const outcome = await runCall(call, () => {
    call.startAttempt();
    return attempt(call);
  });
  if (hasFailed(outcome)) addCallerStack(outcome.error);
  return unwrap(outcome);
}

/** The context of an attempt that nothing can abort. Its signal is made on demand, since that is slow. */
function quietContext(attempt: number): AttemptContext {
  let signal: AbortSignal | undefined;
  return {
    attempt,
    get signal() {
      return (signal ??= new AbortController().signal);
    },
  };
}

/**
 * One attempt of a function that may ignore its signal. At the timeout it is judged to have failed, and when the
 * call is cancelled it is abandoned. `judge` gets the attempt's scope if that is what `fn` had the signal of.
 */
export async function attemptFunction(
  call: Call<FunctionPolicy>,
  fn: (context: AttemptContext) => unknown,
  judge: (outcome: Outcome, scope?: Scope) => Report,
): Promise<Report> {
  const { attempts: attempt, policy } = call;
  const { signal, deadline, timeout = Infinity } = policy;
  if (deadline === Infinity && timeout === Infinity) {
    const running = settle(() => fn(signal ? { attempt, signal } : quietContext(attempt)));
    return signal ? call.scope.race(running.then(judge), releaseReport) : judge(await running);
  }

  const scope = call.scope.child(timeout);
  const judged = settle(() => fn({ attempt, signal: scope.signal })).then((outcome) => judge(outcome, scope));
  try {
    return await scope.race(judged, releaseReport);
  } catch (error) {
    if (scope.cancellation?.reason !== 'timeout') throw error;
    return judge({ error });
  } finally {
    scope.close();
  }
}
