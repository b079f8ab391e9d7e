import type { AttemptResult } from '../core/attempt-result.js';
import type { RetryState, StopReason } from '../core/types.js';

/** What has been done for one request of the user's. A call that resumes a download goes on with the same record. */
export class RetryRecord {
  /** The attempts that have started. We don't rely on the count in `state`, which the user can edit. */
  attempts = 0;
  private view: RetryState = { attempts: 0, history: [] };

  /** The user's `retryState`. A store such as Redux Toolkit's may freeze it, and then we go on with a copy. */
  get state(): RetryState {
    const { view } = this;
    if (!Object.isExtensible(view) || !Object.isExtensible(view.history)) {
      this.view = { ...view, history: [...view.history] };
    }
    return this.view;
  }

  addAttempt(): void {
    this.attempts += 1;
    this.state.attempts = this.attempts;
  }

  addRetry({ status, code }: AttemptResult, delay: number): void {
    this.state.history.push({ ...(status && { status }), ...(code && { code }), delay });
  }

  setStopReason(reason: StopReason): void {
    this.state.stopReason = reason;
  }
}
