import { badValue } from '../../core/options.js';
import { SECOND, type Clock } from '../../core/time.js';
import { splitUrl } from '../places.js';
import type { Health } from '../health.js';

const FAILURES_UNTIL_DOWN = 5;
/** How often a base that is down is tried, by a call that could still move on. */
const PROBE_INTERVAL = 5 * SECOND;
/** How long it can go untried before any call will do, at first and at most. Such a try may cost that call. */
const FIRST_NEGLECT = 30 * SECOND;
const LONGEST_NEGLECT = 600 * SECOND;

/** One of the base URLs of a failover list, and how it has been doing. */
export class Base {
  /** It has no slash at the end. */
  readonly url: string;
  readonly origin: string;
  private readonly path: string;
  private failuresInARow = 0;
  private lastTriedAt = 0;
  private toleratedNeglect = FIRST_NEGLECT;
  private pause = { length: 0, endsAt: -Infinity };
  private circuitOpenAt = -Infinity;

  constructor(
    given: unknown,
    private readonly clock: Clock,
  ) {
    const text = typeof given === 'string' || given instanceof URL ? String(given).trim() : '';
    if (!/^https?:\/\/[^/?#\s]+[^?#\s]*$/i.test(text)) {
      throw badValue('Each of baseURLs', 'an http or https URL without a query', given);
    }
    this.url = text.replace(/\/+$/, '');
    const { origin, rest } = splitUrl(this.url);
    this.origin = origin;
    this.path = rest;
  }

  get isDown(): boolean {
    return this.failuresInARow >= FAILURES_UNTIL_DOWN;
  }

  get isProbeDue(): boolean {
    return this.clock.now() - this.lastTriedAt >= PROBE_INTERVAL;
  }

  get isNeglected(): boolean {
    return this.clock.now() - this.lastTriedAt >= this.toleratedNeglect;
  }

  /** A circuit breaker has refused it within the last second. After that, the breaker lets an attempt through. */
  get hasOpenCircuit(): boolean {
    return this.clock.now() - this.circuitOpenAt < SECOND;
  }

  /** The whole length of a pause that `rateLimit` has put on it, while that lasts. Another as long may well follow. */
  get pauseLength(): number {
    return this.clock.now() < this.pause.endsAt ? this.pause.length : 0;
  }

  /** What follows this base in a URL; `undefined` if the URL isn't under it. */
  restOf(url: string): string | undefined {
    const { origin, rest } = splitUrl(url);
    if (origin !== this.origin || !rest.startsWith(this.path)) return undefined;
    const tail = rest.slice(this.path.length);
    // `/v1` is no base of `/v10`.
    return /^([/?#]|$)/.test(tail) ? tail : undefined;
  }

  /** `isAtRisk` says that the call can't move on if this fails. */
  markTried(isAtRisk: () => boolean): void {
    if (this.isDown && this.isNeglected && isAtRisk()) {
      this.toleratedNeglect = Math.min(2 * this.toleratedNeglect, LONGEST_NEGLECT);
    }
    this.lastTriedAt = this.clock.now();
  }

  markPaused(wait: number): void {
    this.pause = { length: wait, endsAt: this.clock.now() + wait };
  }

  markCircuitOpen(): void {
    this.circuitOpenAt = this.clock.now();
  }

  record(health: Health): void {
    if (health === 'failing') this.failuresInARow += 1;
    if (health !== 'up') return;
    this.failuresInARow = 0;
    this.toleratedNeglect = FIRST_NEGLECT;
  }
}
