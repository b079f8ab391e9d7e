import type { Clock } from '../../core/time.js';
import type { Base } from './base.js';

/** Which base one call tries next. */
export class Itinerary {
  /** Where the latest attempt went. */
  current: Base | undefined;
  /** A write may have been applied at `current`, so the call can go nowhere else. */
  isPinned = false;
  /** `current` didn't fail, so the next attempt goes there again, as after a rate limit or a token refresh. */
  staysOnce = false;
  private readonly tried = new Set<Base>();
  /** For a base that has asked this call to wait, when that wait ends. */
  private readonly busyUntil = new Map<Base, number>();

  constructor(
    private readonly bases: readonly Base[],
    private readonly clock: Clock,
  ) {}

  /**
   * The base for the next attempt, leaving out those in `excluded`. `mayProbe` tells whether the call may be
   * used to try a base that is down.
   */
  peek(excluded: (base: Base) => boolean, mayProbe: () => boolean): Base | undefined {
    const { bases, current, tried } = this;
    if (current && (this.isPinned || this.staysOnce) && !excluded(current)) return current;
    if (this.isPinned) return undefined;

    const candidates = bases.filter((base) => !excluded(base));
    const working = candidates.filter((base) => !base.isDown || (base.isProbeDue && mayProbe()));
    // If all are down, all are tried.
    const usable = candidates.every(({ isDown }) => isDown) ? candidates : working;
    const free = usable.filter((base) => this.waitFor(base) === 0);
    const choices = free.length > 0 ? free : usable;
    const isAfterCurrent = (base: Base) => current && bases.indexOf(base) > bases.indexOf(current);
    return choices.find((base) => !tried.has(base)) ?? choices.find(isAfterCurrent) ?? choices[0];
  }

  moveTo(base: Base): void {
    this.current = base;
    this.tried.add(base);
    base.markTried();
  }

  hasTried(base: Base): boolean {
    return this.tried.has(base);
  }

  /** Notes the wait that the current base has asked for. */
  noteWait(serverWait = 0): void {
    if (this.current) this.busyUntil.set(this.current, this.clock.now() + serverWait);
  }

  /** What is left of the wait that a base has asked for. */
  waitFor(base: Base): number {
    return Math.max(0, (this.busyUntil.get(base) ?? 0) - this.clock.now());
  }
}
