import type { Target } from '../../core/report.js';
import { SECOND, type Clock } from '../../core/time.js';
import { sleep } from '../../core/wait.js';
import type { HttpCall } from '../../http/call.js';
import { Limit, type Ceiling } from './limit.js';
import type { Store } from './store.js';

/** The fleet's pause is read at most this often, so that the store gets about one command for each attempt. */
const PAUSE_CHECK_INTERVAL = 250;
/** A new window starts this late, so that one attempt's slow journey doesn't put one too many in the server's. */
const WINDOW_MARGIN = 30;

/**
 * A limit that processes share through a store. An attempt first passes this process's own gate, at the limiter's
 * full rate, which is all that is left of the limit while the store is down.
 */
export class FleetLimit extends Limit {
  private pauseCheckedAt = -Infinity;

  constructor(
    clock: Clock,
    private readonly quota: Ceiling,
    private readonly store: Store,
    private readonly key: string,
  ) {
    super(clock, quota);
  }

  override async enter(call: HttpCall, target: Target): Promise<void> {
    await super.enter(call, target);
    while (!(await this.takePlace(call))) {
      // A last attempt waits only for the next window. At the gate it would wait for any pause as well.
      if (this.lostRetries.isOnLastChance(call))
        await sleep(call.scope, this.hold.nextTurnAt - this.clock.now());
      else await this.queue(call, target, 'front');
    }
  }

  protected override pause(wait: number): void {
    super.pause(wait);
    void this.store.sharePause(this.key, wait);
  }

  /** Takes a place in the fleet's window and waits for its time. False means that the attempt must queue again. */
  private async takePlace(call: HttpCall): Promise<boolean> {
    const { store, key } = this;
    const { limit, per } = this.quota;
    const mayGo = () => this.pauseLeft === 0 || this.lostRetries.isOnLastChance(call);
    if (!store.checkHealth(key)) return true;
    const window = await store.claim(key, this.checkPause(), call.scope);
    if (!window) return mayGo();

    if (window.used > limit) {
      this.holdFor(window.timeLeft + WINDOW_MARGIN);
      return false;
    }
    // The limiter would let a whole window's attempts go at its start. Each place has its own time instead.
    const wait = ((window.used - 1) * per) / limit - (per - window.timeLeft);
    if (wait > 0 && mayGo()) {
      // The attempts behind this one don't ask for places until then, which leaves some for other processes.
      this.holdFor(wait);
      await sleep(call.scope, wait);
    }
    return mayGo();
  }

  private holdFor(wait: number): void {
    this.hold.nextTurnAt = Math.max(this.hold.nextTurnAt, this.clock.now() + wait);
    this.gate.advance();
  }

  private async checkPause(): Promise<void> {
    const now = this.clock.now();
    if (now - this.pauseCheckedAt < PAUSE_CHECK_INTERVAL) return;
    this.pauseCheckedAt = now;
    const pauseLeft = await this.store.readPause(this.key);
    if (!pauseLeft) return;
    // Our own pause comes back rounded up to a whole second. A longer one is another process's, and costs retries too.
    if (now + pauseLeft > this.learnt.pausedUntil + SECOND) this.beginRound(pauseLeft);
    // Our own `pause` would write it back to the store.
    super.pause(pauseLeft);
  }
}
