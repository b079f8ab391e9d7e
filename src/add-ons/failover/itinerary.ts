import type { Base } from './base.js';

/** Which base one call tries next. */
export class Itinerary {
  /** Where the latest attempt went. */
  current: Base | undefined;
  /** A write may have been applied at `current`, so the call can go nowhere else. */
  isPinned = false;
  /** The next attempt goes to `current` again, as after a rate-limit answer or a token refresh. */
  staysOnce = false;
  private readonly tried = new Set<Base>();

  constructor(private readonly bases: readonly Base[]) {}

  /** A base that the call hasn't tried yet, and may. */
  get hasUntried(): boolean {
    return !this.isPinned && this.usable(() => true).some((base) => !this.tried.has(base));
  }

  /**
   * Moves to the base for the next attempt. `canProbe` tells whether the call could go on elsewhere if a base that
   * is down fails it. The bases in `refused` have an open circuit.
   */
  advance(canProbe: () => boolean, refused: ReadonlySet<Base>): Base | undefined {
    const { current, tried } = this;
    const staysPut = current && (this.isPinned || (this.staysOnce && !refused.has(current)));
    const next = staysPut ? current : this.choose(canProbe, refused);
    if (!next || refused.has(next)) return undefined;
    this.current = next;
    tried.add(next);
    next.markTried();
    return next;
  }

  private choose(canProbe: () => boolean, refused: ReadonlySet<Base>): Base | undefined {
    const { bases, current, tried } = this;
    // A call that has failed elsewhere has nothing to lose by a probe.
    const usable = this.usable(() => tried.size > 0 || canProbe(), refused);
    const isAfterCurrent = (base: Base) => current && bases.indexOf(base) > bases.indexOf(current);
    return usable.find((base) => !tried.has(base)) ?? usable.find(isAfterCurrent) ?? usable[0];
  }

  /** If all are down, all are tried. */
  private usable(mayProbe: () => boolean, refused?: ReadonlySet<Base>): Base[] {
    const open = this.bases.filter((base) => !refused?.has(base));
    if (open.every(({ isDown }) => isDown)) return open;
    return open.filter((base) => !base.isDown || (base.isProbeDue && mayProbe()));
  }
}
