// The rules that say when the next attempt may start. Times are on the add-on's clock.
import { SECOND } from '../../core/time.js';

export interface Pace {
  readonly nextTurnAt: number;
  takeTurn?(at: number): void;
}

/** Spaces attempts evenly. After a quiet spell, `burst` of them may start together. */
export class Spacing implements Pace {
  /** When the last attempt would have started with no burst. */
  private lastDueAt = -Infinity;

  constructor(
    public perSecond: number,
    private readonly burst = 1,
  ) {}

  get gap(): number {
    return SECOND / this.perSecond;
  }

  get nextTurnAt(): number {
    return this.lastDueAt + this.gap - (this.burst - 1) * this.gap;
  }

  takeTurn(at: number): void {
    this.lastDueAt = Math.max(at, this.lastDueAt + this.gap);
  }
}

/** The times of the events of the last `span`, the oldest first. */
export class RecentTimes {
  private times: number[] = [];
  /** How many at the front have expired. They are removed in batches, which keeps the time linear. */
  private expired = 0;

  constructor(readonly span: number) {}

  add(at: number): void {
    this.times.push(at);
    while ((this.times[this.expired] ?? at) < at - this.span) this.expired += 1;
    if (this.expired > this.times.length / 2) {
      this.times = this.times.slice(this.expired);
      this.expired = 0;
    }
  }

  countAt(now: number): number {
    return this.times.filter((at) => at >= now - this.span).length;
  }

  /** The time of the latest event for 1, of the one before it for 2, and so on. */
  latest(place: number): number {
    return this.times.at(-place) ?? -Infinity;
  }
}

/** Allows at most `limit` attempts in any span of `per`. Spacing alone would allow a burst on top of that. */
export class Quota implements Pace {
  private readonly times: RecentTimes;

  constructor(
    private readonly limit: number,
    per: number,
  ) {
    this.times = new RecentTimes(per);
  }

  get nextTurnAt(): number {
    return this.times.latest(Math.max(1, Math.floor(this.limit))) + this.times.span;
  }

  takeTurn(at: number): void {
    this.times.add(at);
  }
}
