import { SECOND } from '../../core/time.js';
import { sleep } from '../../core/wait.js';
import type { HttpCall } from '../../http/call.js';
import { LocalLimit } from './local-limit.js';
import type { Store } from './store.js';

/** The fleet's pause is read at most this often, so that the store gets about one command for each attempt. */
const PAUSE_CHECK_INTERVAL = 250;
/** A new window starts this late, so that one attempt's slow journey doesn't put one too many in the server's. */
const WINDOW_MARGIN = 30;

/**
 * A limit that processes share through a store. An attempt first passes this process's own gate, at the limiter's
 * full rate, which is all that is left of the limit while the store is down.
 */
export class FleetLimit extends LocalLimit {
  private pauseCheckedAt = -Infinity;

  constructor(
    private readonly store: Store,
    private readonly key: string,
  ) {
    super(store.limiter.points / store.limiter.duration);
  }

  override async enter(call: HttpCall): Promise<void> {
    await super.enter(call);
    while (!(await this.takePlace(call))) await this.queue(call, 'front');
  }

  protected override announcePause(wait: number): void {
    super.announcePause(wait);
    void this.store.sharePause(this.key, wait);
  }

  /** Takes a place in the fleet's window and waits for its time. False means that the attempt must queue again. */
  private async takePlace({ scope }: HttpCall): Promise<boolean> {
    const { store, key, gate } = this;
    if (!store.checkHealth(key)) return true;
    const asking = Promise.all([store.claim(key), this.checkPause()]).then(([window]) => window);
    const window = await store.answerFor(asking, scope);
    if (!window) return this.serverPauseLeft === 0;

    const { points, duration } = store.limiter;
    if (window.used > points) {
      gate.pause(window.timeLeft + WINDOW_MARGIN);
      return false;
    }
    // The limiter would let a whole window's attempts go at its start. Each place has its own time instead.
    const length = duration * SECOND;
    const wait = ((window.used - 1) * length) / points - (length - window.timeLeft);
    if (wait > 0 && this.serverPauseLeft === 0) {
      // The attempts behind this one don't ask for places until then, which leaves some for other processes.
      gate.pause(wait);
      await sleep(scope, wait);
    }
    return this.serverPauseLeft === 0;
  }

  private async checkPause(): Promise<void> {
    const now = this.gate.clock.now();
    if (now - this.pauseCheckedAt < PAUSE_CHECK_INTERVAL) return;
    this.pauseCheckedAt = now;
    const pauseLeft = await this.store.readPause(this.key);
    if (pauseLeft) this.pause(pauseLeft);
  }
}
