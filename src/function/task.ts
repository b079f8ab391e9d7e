import { Cutoff, namedError } from '../core/cutoff.js';
import { Call } from '../core/loop.js';
import { assertBounded, commonRules, field, timeLimit, type Policy, type Rules } from '../core/options.js';
import { settle, type Outcome, type Report } from '../core/report.js';
import { after } from '../core/time.js';

/** What the retried function is given. */
export interface AttemptContext {
  /** The attempt's number, from 1. */
  readonly attempt: number;
  /** Aborts when the attempt should stop: on the caller's signal, at the deadline or at the timeout. */
  readonly signal: AbortSignal;
}

/** The options of the entry points that retry a function. */
export interface FunctionOptions {
  /**
   * Ends the call at once, with the signal's reason.
   * @default none
   */
  signal?: AbortSignal | undefined;
  /**
   * The time allowed for each attempt. One that takes longer fails with a `TimeoutError`, which is transient.
   * @default none
   */
  timeout?: number | undefined;
}

export interface FunctionPolicy extends Policy, FunctionOptions {}

export const functionRules: Rules = {
  ...commonRules,
  signal: [(value) => typeof field(value, 'aborted') === 'boolean', 'an AbortSignal'],
  timeout: timeLimit,
};

/** The context of an attempt that nothing can abort. */
export class Context implements AttemptContext {
  #signal: AbortSignal | undefined;

  constructor(readonly attempt: number) {}

  /** Made on demand, since a controller costs more than all the rest of a call that succeeds. */
  get signal(): AbortSignal {
    return (this.#signal ??= new AbortController().signal);
  }
}

export const timeoutError = (timeout: number): Error =>
  namedError('TimeoutError', `Timeout of ${timeout} ms exceeded`);

/** What sets one entry point apart: how to make an attempt, and how to judge its outcome. */
export interface Operation {
  run: (context: AttemptContext, cutoff: Cutoff) => unknown;
  /** Attempts never get the caller's signal itself, so that an abort passes through the cutoff. */
  ownSignal?: boolean;
  /** `controller` is behind the context's signal, if that isn't the caller's own. */
  judge: (outcome: Outcome, controller?: AbortController) => Report;
}

/** Runs an operation in the loop. `first` and `started` are for a first attempt that has been made already. */
export function runOperation(
  { run, judge, ownSignal }: Operation,
  policy: FunctionPolicy,
  first?: Report,
  started?: number,
): Promise<unknown> {
  const { signal, deadline, timeout = Infinity } = policy;
  assertBounded(policy, signal);

  const attempt = (number: number, cutoff: Cutoff) =>
    new Promise<Report>((resolve) => {
      const controller = ownSignal || Math.min(deadline, timeout) < Infinity ? cutoff.fork() : undefined;
      let late = false;
      const stopTimer = after(timeout, () => {
        const error = timeoutError(timeout);
        late = true;
        resolve(judge({ error }));
        controller?.abort(error);
      });
      controller?.signal.addEventListener('abort', stopTimer);
      const given = controller?.signal ?? signal;
      const context = given ? { attempt: number, signal: given } : new Context(number);
      settle(() => run(context, cutoff))
        .then((outcome) => {
          stopTimer();
          const report = judge(outcome, controller);
          if (late) report.release?.();
          resolve(report);
        })
        // Reading a thrown value can itself throw.
        .catch((error: unknown) => {
          resolve({ outcome: { error }, verdict: 'final' });
        });
    });

  return new Call({ attempt, first }, policy, new Cutoff(deadline, signal, started)).run();
}
