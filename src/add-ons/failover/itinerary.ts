import type { Call } from '../../core/call.js';
import { TIMER_SLACK } from '../queue.js';
import type { Base } from './base.js';

/**
 * Which base one call tries next. The first pass, and each retry, is a round: the bases that aren't down, and then
 * the first if it is. So the first base gets every retry that it would get with no list.
 */
export class Itinerary {
  /** Where the latest attempt went. */
  current: Base | undefined;
  /** A write may have been applied at `current`, so the call can go nowhere else. */
  isPinned = false;
  /** `current` didn't fail, so the next attempt goes there again, as for a poll or after a token refresh. */
  staysOnce = false;
  private readonly triedThisRound = new Set<Base>();
  /** For a base that has asked this call to wait, when that wait ends. */
  private readonly busyUntil = new Map<Base, number>();

  constructor(
    private readonly bases: readonly Base[],
    private readonly call: Call,
    /** Whether the call could go on to another base, however its next attempt ends. */
    private readonly canMoveOn: () => boolean,
  ) {}

  beginRound(): void {
    this.triedThisRound.clear();
  }

  /** Whether the latest attempt was the first of its round. */
  get hasOpenedRound(): boolean {
    return this.triedThisRound.size === 1;
  }

  /** The base for the next attempt of this round, if there is one. */
  peek(): Base | undefined {
    const { bases, current } = this;
    if (current && (this.isPinned || this.staysOnce)) return current;

    // A call that has failed elsewhere has nothing to lose by a probe.
    const isDue = (base: Base) =>
      base.isNeglected || (base.isProbeDue && (current !== undefined || this.canMoveOn()));
    const isOut = (base: Base) => base.isDown || base.hasOpenCircuit || this.isTooBusy(base);
    const areAllOut = bases.every(isOut);
    const outlastsCall = (base: Base) => base.pauseLength > this.call.scope.remaining;
    const preferred = bases.filter(
      (base) => (!base.isDown || areAllOut || isDue(base)) && !outlastsCall(base),
    );
    const round = [...new Set([...preferred, ...bases.slice(0, 1)])];
    return round.find((base) => !this.triedThisRound.has(base) && this.waitFor(base) <= TIMER_SLACK);
  }

  moveTo(base: Base): void {
    base.markTried(() => !this.canMoveOn());
    this.current = base;
    this.staysOnce = false;
    this.triedThisRound.add(base);
  }

  /** Notes the wait that the current base has asked for. */
  noteWait(serverWait = 0): void {
    if (this.current) this.busyUntil.set(this.current, this.call.scope.clock.now() + serverWait);
  }

  /** Whether a base has asked for a longer wait than the call can give. */
  isTooBusy(base: Base): boolean {
    const { policy, scope } = this.call;
    return this.waitFor(base) > Math.min(policy.maxRetryAfter, scope.remaining);
  }

  /** The wait before the next round: what the first base asks for, or if that is too long, the least that any does. */
  waitForRound(): number {
    const [first] = this.bases;
    if (first && !this.isTooBusy(first)) return this.waitFor(first);
    return Math.min(...this.bases.map((base) => this.waitFor(base)));
  }

  private waitFor(base: Base): number {
    return Math.max(0, (this.busyUntil.get(base) ?? 0) - this.call.scope.clock.now());
  }
}
