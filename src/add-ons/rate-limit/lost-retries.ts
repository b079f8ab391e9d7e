import type { Clock } from '../../core/time.js';
import type { HttpCall } from '../../http/call.js';
import { retriesLeft } from '../schedule.js';
import type { Waiter } from './gate.js';

/**
 * When a pause ends in another 429, each waiting call would have been refused too, so each loses a retry. Without
 * that, none would ever give up. A call that has none left makes one last attempt, which no further pause holds back.
 */
export class LostRetries {
  private readonly counts = new Map<HttpCall, number>();
  private readonly lastChances = new WeakSet<HttpCall>();
  private latestChanceAt = -Infinity;

  /** `gap` is the least time between two last attempts. */
  constructor(
    private readonly clock: Clock,
    private readonly gap: number,
  ) {}

  hasNoneLeft(call: HttpCall): boolean {
    return retriesLeft(call) <= this.countFor(call);
  }

  countFor(call: HttpCall): number {
    return this.counts.get(call) ?? 0;
  }

  isOnLastChance(call: HttpCall): boolean {
    return this.lastChances.has(call);
  }

  /** `pause` is the one that has just begun. */
  charge(waiters: readonly Waiter[], pause: number): void {
    const { counts, clock } = this;
    for (const { call, wake } of waiters.filter((waiter) => !this.isOnLastChance(waiter.call))) {
      if (this.hasNoneLeft(call)) {
        this.lastChances.add(call);
        this.latestChanceAt = Math.max(clock.now() + pause, this.latestChanceAt + this.gap);
        call.scope.onClose(clock.after(this.latestChanceAt - clock.now(), wake));
      } else {
        if (!counts.has(call)) call.scope.onClose(() => counts.delete(call));
        counts.set(call, this.countFor(call) + 1);
      }
    }
  }

  /** A success shows that the limit does lift. */
  giveBack(): void {
    this.counts.clear();
  }

  /** Notes that a call's attempt has ended. If it is retried all the same, it queues like any other. */
  endAttempt(call: HttpCall): void {
    this.lastChances.delete(call);
  }
}
