import type { AttemptResult, Outcome } from './attempt-result.js';
import type { Cancellation, CancelScope } from './cancel-scope.js';
import type { Policy } from './policy.js';
import { pauseWhileOffline } from './sleep.js';
import type { StopReason } from './types.js';

/** One call: its options, its cancel scope, and what it has done so far. An entry point may add to it. */
export class Call<CallPolicy extends Policy = Policy> {
  /** The attempts that have started, since the count was last restarted. */
  attempts = 0;
  /** The retries that are used up. A replay uses none, and nor does a move to another server. */
  retriesUsed = 0;
  /** How long the call has paused for a browser that is offline. */
  timeOffline = 0;
  /** The result of the latest attempt that ended. Once it is retried, only a summary is kept. */
  lastResult: AttemptResult | undefined;
  /** Set by `noteQueued`. */
  hasQueued = false;
  hasGivenUp = false;
  /** `shouldRetry` has answered yes about the latest failure that it was asked about. */
  wasToldToRetry = false;

  constructor(
    readonly policy: CallPolicy,
    readonly scope: CancelScope,
  ) {}

  /** What a log line begins with, to say where the latest attempt went. */
  logLabel?(): string;

  /** What this entry point adds to an event. */
  eventFields?(result: AttemptResult): object;

  /** The loop has decided to retry. An entry point that objects cancels the scope. */
  beforeRetry?(result: AttemptResult): void;

  /** `onRetry` has returned, and the wait before the retry is about to start. */
  noteRetry?(result: AttemptResult, delay: number): void;

  /** The call gives up. This is called again, with a new reason, if the call is then cancelled or `onGiveUp` throws. */
  noteGiveUp?(reason: StopReason): void;

  /** The error, or a promise of it, that this entry point gives for a cancelled call in place of the scope's own. */
  cancelError?(cancellation: Cancellation): unknown;

  /** The wait just before an attempt, if there is one. It returns nothing if there isn't. */
  beforeAttempt(): Promise<void> | undefined {
    return pauseWhileOffline(this);
  }

  /** An attempt has to wait before it is sent: for a rate limit, or for the browser to be online. */
  noteQueued(): void {
    this.hasQueued = true;
  }

  /** Whether the call can be cancelled with an error that has its last failure as its cause. */
  mayNeedCause(): boolean {
    return this.policy.deadline < Infinity;
  }

  /** Whether the `retryAfter` option is to be asked about a transient attempt. */
  mayHaveServerWait?(result: AttemptResult): boolean;

  /** A result without its response, which can hold a large body. */
  summaryOf({ kind, status, code, next }: AttemptResult, outcome: Outcome): AttemptResult {
    return { kind, status, code, next, outcome };
  }

  /** It throws if the call has been cancelled, so that no attempt starts after that. */
  startAttempt(): void {
    this.scope.throwIfCancelled();
    this.attempts += 1;
  }
}

/** Counts the latest attempt as the call's first. It is for one that worked for a good while before it failed. */
export function restartCount(call: Call): void {
  call.attempts = 1;
  call.retriesUsed = 0;
  call.timeOffline = 0;
}
