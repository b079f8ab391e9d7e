import type { AttemptResult, Target } from './attempt-result.js';
import type { Cancellation, CancelScope } from './cancel-scope.js';
import type { Policy } from './policy.js';
import type { RetryState } from './types.js';

/** One call: its options, its cancellation scope, and what it has done so far. An entry point may add to it. */
export class Call<CallPolicy extends Policy = Policy> {
  /** For the user to read. The loop counts for itself, so that nothing done to this can make it endless. */
  readonly state: RetryState = { attempts: 0, history: [] };
  /** The attempts that have started. */
  attempts = 0;
  /** The retries that are used up. An attempt that has a `remedy` uses none. */
  retriesUsed = 0;
  /** How long the call has paused for a browser that is offline. */
  timeOffline = 0;
  /** The result of the latest attempt that ended. Once it is retried, only a summary is kept. */
  lastResult: AttemptResult | undefined;
  hasGivenUp = false;

  constructor(
    readonly policy: CallPolicy,
    readonly scope: CancelScope,
  ) {}

  /** The name of a request in a log line. */
  labelOf?(target: Target): string;

  /** The `config` of every event. */
  eventConfig?(): object;

  /** Takes over what `onRetry` has done to that config. */
  acceptEdits?(): void;

  /** The error, or a promise of it, for a call that was cancelled. */
  cancelError({ error }: Cancellation): unknown {
    return error;
  }

  /** It throws if the call has been cancelled, so that no attempt starts after that. */
  startAttempt(): void {
    this.scope.throwIfCancelled();
    this.attempts += 1;
    this.state.attempts += 1;
  }
}

/** Counts the latest attempt as the call's first. It is for one that worked for a good while before it failed. */
export function restartCount(call: Call): void {
  call.attempts = 1;
  call.retriesUsed = 0;
  call.timeOffline = 0;
}
