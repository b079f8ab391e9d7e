// The three algorithms that say when the next attempt may start. Times are on the add-on's clock.
import { SECOND } from '../../core/time.js';

/** The generic cell rate algorithm. It spaces attempts evenly, and after an idle time lets `burst` start together. */
export class Gcra {
  /** When the last attempt would have started with no burst. */
  private lastDueAt = -Infinity;

  constructor(
    public perSecond: number,
    private readonly burst = 1,
  ) {}

  get nextStartAt(): number {
    const interval = SECOND / this.perSecond;
    // A burst lets attempts start ahead of their time, by up to `burst` - 1 intervals.
    return this.lastDueAt + interval - (this.burst - 1) * interval;
  }

  recordStart(at: number): void {
    this.lastDueAt = Math.max(at, this.lastDueAt + SECOND / this.perSecond);
  }
}

/** A sliding-window log: the times of the events of the last `span`, the oldest first. */
export class WindowLog {
  private times: number[] = [];
  /** How many at the front have expired. They are removed in batches, which keeps the time linear. */
  private expired = 0;

  constructor(
    private readonly span: number,
    private readonly limit = 1,
  ) {}

  /** When one more event would leave no more than `limit` in any span. */
  get nextStartAt(): number {
    const oldestThatCounts = this.times[this.times.length - Math.max(1, Math.floor(this.limit))];
    return (oldestThatCounts ?? -Infinity) + this.span;
  }

  add(at: number): void {
    this.times.push(at);
    this.expire(at);
  }

  countAt(now: number): number {
    this.expire(now);
    return this.times.length - this.expired;
  }

  private expire(now: number): void {
    while ((this.times[this.expired] ?? now) < now - this.span) this.expired += 1;
    if (this.expired > this.times.length / 2) {
      this.times = this.times.slice(this.expired);
      this.expired = 0;
    }
  }
}

/** A 429 sets the rate to this share of the last second's successes, but no lower than `MIN_RATE` a second. */
const SHARE_KEPT = 0.9;
const MIN_RATE = 4;
/** A client that shares its quota can win this few successes by bad luck. So such a limit counts only if it is seen twice. */
const MAX_DOUBTFUL_RATE = 25;
/** Two counts agree if they differ by no more than this share. */
const AGREEMENT = 0.2;
/** What a success adds to the rate: much while we are looking for the limit, and little just after finding it. */
const FAST_INCREASE = 1;
const SLOW_INCREASE = 0.02;

/**
 * A rate that is learnt from 429s, by additive increase and multiplicative decrease, as in TCP. It starts out infinite.
 * Attempts are spaced evenly at that rate.
 */
export class Aimd extends Gcra {
  private readonly successes = new WindowLog(SECOND);
  /** The last 429 came while calls were queueing, so the rate before it shows the server's limit and not our demand. */
  private hasFoundLimit = false;
  /** The successes in the second before the last 429. */
  private lastCount = 0;

  constructor() {
    super(Infinity);
  }

  decrease(now: number, hasQueue: boolean): void {
    const lastSecond = this.successes.countAt(now);
    const isConfirmed =
      lastSecond > MIN_RATE && Math.abs(lastSecond - this.lastCount) <= AGREEMENT * lastSecond;
    this.hasFoundLimit = hasQueue && (lastSecond > MAX_DOUBTFUL_RATE || isConfirmed);
    this.lastCount = lastSecond;
    this.perSecond = Math.max(MIN_RATE, SHARE_KEPT * lastSecond);
  }

  increase(now: number, coolDown: 'running' | 'recent' | 'expired'): void {
    this.successes.add(now);
    // A success that arrives during a cool-down was sent before it, so it belongs to the count that set the rate.
    if (coolDown === 'running') this.perSecond += SHARE_KEPT;
    else this.perSecond += this.hasFoundLimit && coolDown === 'recent' ? SLOW_INCREASE : FAST_INCREASE;
  }
}
