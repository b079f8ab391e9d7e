import { SECOND } from '../../core/time.js';
import { RecentTimes, Spacing } from './pace.js';

/** After a pause, attempts resume at this share of the last second's successes. */
const RESUME_SHARE = 0.9;
const SLOWEST_RATE = 4;
/** What a success adds to the rate: much while we are looking for the limit, and little just after finding it. */
const SEARCH_STEP = 1;
const CRUISE_STEP = 0.02;
/** After this long without a refusal, we look for the limit again. */
const LIMIT_LIFETIME = 10 * SECOND;

/** The pace that a server's 429s have shown. Until the first, it holds nothing back. */
export class LearntPace extends Spacing {
  /** When the pause that the server last caused ends. */
  pausedUntil = -Infinity;
  private readonly successes = new RecentTimes(SECOND);
  /** The last pause came while calls were queueing, so the rate before it shows the limit and not the demand. */
  private knowsLimit = false;

  constructor() {
    super(Infinity);
  }

  override get nextTurnAt(): number {
    return Math.max(this.pausedUntil, super.nextTurnAt);
  }

  hasExpired(now: number): boolean {
    return now > this.pausedUntil + LIMIT_LIFETIME;
  }

  speedUp(now: number): void {
    this.successes.add(now);
    // One that arrives during a pause was sent before it, and belongs to the count that set the rate.
    if (now < this.pausedUntil) this.perSecond += RESUME_SHARE;
    else this.perSecond += this.knowsLimit && !this.hasExpired(now) ? CRUISE_STEP : SEARCH_STEP;
  }

  slowDown(now: number, hasQueue: boolean): void {
    const lastSecond = this.successes.countAt(now);
    this.knowsLimit = hasQueue && lastSecond > SLOWEST_RATE;
    this.perSecond = Math.max(SLOWEST_RATE, RESUME_SHARE * lastSecond);
  }
}
