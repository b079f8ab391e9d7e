import { sleep } from '../../core/sleep.js';
import { SECOND, type Clock } from '../../core/time.js';
import type { ConfiguredLimit } from './options.js';
import type { Store } from './store.js';
import { Throttle, type ThrottledAttempt } from './throttle.js';

/** The shared cool-down is read at most this often, so that the store gets about one command for each attempt. */
const COOL_DOWN_CHECK_INTERVAL = 250;
/** We start a new window this late, so that an attempt which is slow to arrive can't be one too many in the server's. */
const WINDOW_MARGIN = 30;

/**
 * A throttle whose limit and cool-downs several processes share, through a store that counts in fixed windows. An attempt
 * first queues in its own process, at the limiter's full rate. While the store is down, that is the only limit.
 */
export class DistributedThrottle extends Throttle {
  private coolDownCheckedAt = -Infinity;

  constructor(
    clock: Clock,
    private readonly quota: ConfiguredLimit,
    private readonly store: Store,
    private readonly key: string,
  ) {
    super(clock, quota);
  }

  override async enter(attempt: ThrottledAttempt): Promise<void> {
    await super.enter(attempt);
    while (!(await this.takePoint(attempt))) await this.join(attempt, 'front');
  }

  protected override pause(wait: number): void {
    super.pause(wait);
    void this.store.shareCoolDown(this.key, wait);
  }

  /** Takes a point of the shared window and waits for its time. False means that the attempt must queue again. */
  private async takePoint({ call, isLast }: ThrottledAttempt): Promise<boolean> {
    const { store, key } = this;
    const { limit, per } = this.quota;
    // Other processes may start one cool-down after another, so a last attempt that obeyed those could wait for ever.
    const mayGo = () => isLast || this.coolDown.timeLeft === 0;
    if (!store.checkHealth(key)) return true;
    const window = await store.consume(key, isLast ? undefined : this.checkCoolDown(), call.scope);
    if (!window) return mayGo();

    if (window.used > limit) {
      this.holdFor(window.timeLeft + WINDOW_MARGIN);
      return false;
    }
    // The limiter would let a whole window's attempts go at its start. We give each point its own time instead.
    const wait = ((window.used - 1) * per) / limit - (per - window.timeLeft);
    if (wait > 0 && mayGo()) {
      // The attempts behind this one don't ask for points until then, which leaves some for other processes.
      this.holdFor(wait);
      await sleep(call.scope, wait);
    }
    return mayGo();
  }

  private holdFor(wait: number): void {
    this.heldUntil = Math.max(this.heldUntil, this.clock.now() + wait);
    this.advance();
  }

  private async checkCoolDown(): Promise<void> {
    const now = this.clock.now();
    if (now - this.coolDownCheckedAt < COOL_DOWN_CHECK_INTERVAL) return;
    this.coolDownCheckedAt = now;
    const timeLeft = await this.store.readCoolDown(this.key);
    if (!timeLeft) return;
    // Our own cool-down comes back rounded up to a whole second. A longer one is another process's, and counts as new.
    if (now + timeLeft > this.coolDown.endsAt + SECOND) this.coolDown.begin();
    // Our own `pause` would write it back to the store.
    super.pause(timeLeft);
  }
}
