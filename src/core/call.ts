import { backoff } from './backoff.js';
import { logLine, type Summary } from './log-line.js';
import type { Policy } from './policy.js';
import type { Report, Target } from './report.js';
import type { Cancellation, Scope } from './scope.js';
import type { RetryEvent, RetryState, StopReason } from './types.js';

/** What an entry point can add to a call. */
export interface Host {
  /** Kept up to date for the user to read. The call counts for itself. */
  readonly state?: RetryState;
  /** The call goes first in any queue, because other calls are waiting for it. */
  readonly isUrgent?: boolean;
  /** The `config` of every event. */
  eventConfig?(): object;
  /** Called when `onRetry` has finished, to take over its edits to that config. */
  acceptEdits?(): void;
  /** The error for a call that was cancelled, in place of the cancellation's own. */
  cancelError?(cancellation: Cancellation): unknown;
}

/** An add-on's view of what the loop decides. */
export interface Observer {
  retried(report: Report): void;
  gaveUp?(reason: StopReason): void;
}

/** The parts of a report that an event is made from. */
type Ending = Summary & Pick<Report, 'outcome' | 'response'>;

/** One call: its options, its cancellation scope, what it has done so far, and the hooks that hear of it. */
export class Call<CallPolicy extends Policy = Policy, CallHost extends Host = Host> {
  /** The attempts that have started. */
  attempts = 0;
  /** The retries that are used up. An attempt that is repeated at once uses none. */
  retriesUsed = 0;
  /** How long the call has paused for a browser that is offline. */
  timeOffline = 0;
  /** It has outlasted its own schedule in the budget's queue, and was given one last attempt. */
  hadLastChance = false;
  /** When the latest attempt started, on the scope's clock. */
  attemptStartedAt = 0;
  /** Where the latest attempt that ended went. */
  lastTarget: Target | undefined;
  /** Where the attempt went that was last retried. */
  retriedTarget: Target | undefined;
  /** The cause for the deadline's error. It is kept only under a deadline, since it can hold a large body. */
  lastFailure: unknown;
  readonly observers: Observer[] = [];
  private hasGivenUp = false;

  constructor(
    readonly policy: CallPolicy,
    readonly scope: Scope,
    readonly host: CallHost,
  ) {}

  get retriesLeft(): number {
    return this.policy.retries - this.retriesUsed;
  }

  countAttempt(): void {
    this.attempts += 1;
    if (this.host.state) this.host.state.attempts += 1;
    if (this.policy.budget) this.attemptStartedAt = this.scope.clock.now();
  }

  noteReport({ target, outcome, healthy }: Report): void {
    this.lastTarget = target;
    if (this.policy.deadline < Infinity && !healthy) this.lastFailure = outcome.error ?? outcome.result;
  }

  countRetry(report: Report, delay: number): void {
    if (!report.repeatAtOnce) this.retriesUsed += 1;
    const { status, code, target } = report;
    this.retriedTarget = target;
    this.host.state?.history.push({ ...(status && { status }), ...(code && { code }), delay });
    for (const observer of this.observers) observer.retried(report);
  }

  /** Counts the latest attempt as the call's first. It is for one that worked for a good while before it failed. */
  restartCount(): void {
    this.attempts = 1;
    this.retriesUsed = 0;
    this.timeOffline = 0;
  }

  /** The schedule's wait before a retry, which is numbered from 1. By default it is the call's next. */
  backoffAfter(report: Report, retry = this.retriesUsed + 1): number {
    const { policy } = this;
    const skipped = retry - (this.retriesUsed + 1);
    // Only a `delay` function reads the event, and the config in a full one is costly to make.
    const known = typeof policy.delay === 'function' ? this.eventFor(report) : { elapsed: 0 };
    const event = { ...known, attempt: this.attempts + skipped };
    return backoff(policy, retry, event, Math.random());
  }

  eventFor({ outcome, response, status, code }: Ending): RetryEvent {
    const config = this.host.eventConfig?.();
    return {
      attempt: this.attempts,
      elapsed: this.scope.clock.now(),
      ...outcome,
      ...(response !== undefined && { response }),
      ...(status && { status }),
      ...(code && { code }),
      ...(config && { config }),
    };
  }

  async announceRetry(report: Report, delay: number): Promise<void> {
    const { onRetry } = this.policy;
    const message = logLine(this.attempts, report, `retrying in ${Math.round(delay)} ms`);
    await onRetry?.({ ...this.eventFor(report), delay, message });
    this.host.acceptEdits?.();
  }

  /** Records why the call ends. `onGiveUp` hears only of the first reason. */
  async giveUp(reason: StopReason, ending: Ending): Promise<void> {
    if (this.host.state) this.host.state.stopReason = reason;
    if (this.hasGivenUp) return;
    this.hasGivenUp = true;
    for (const observer of this.observers) observer.gaveUp?.(reason);
    const { onGiveUp } = this.policy;
    if (!onGiveUp) return;
    const message = logLine(this.attempts, ending, `giving up: ${reason}`);
    await onGiveUp({ ...this.eventFor(ending), reason, message });
  }
}
