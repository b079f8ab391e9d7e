import { badValue } from '../../core/options.js';
import { SECOND, type Clock } from '../../core/time.js';
import type { Health } from '../shared/health.js';
import { splitUrl } from '../shared/url-keys.js';

const FAILURES_UNTIL_DOWN = 5;
/** How often an endpoint that is down gets a probe: a call that could still fail over if the probe fails. */
const PROBE_INTERVAL = 5 * SECOND;
/**
 * A client that only writes has no such calls, and would never return to the endpoint. So after this long untried, any
 * call is sent there. That may cost the call, so the interval doubles each time.
 */
const MIN_FORCED_PROBE_INTERVAL = 30 * SECOND;
const MAX_FORCED_PROBE_INTERVAL = 600 * SECOND;

/** One of the base URLs of a failover list, and how it has been doing. */
export class Endpoint {
  /** It has no slash at the end. */
  readonly url: string;
  readonly origin: string;
  private readonly path: string;
  private failuresInARow = 0;
  private lastTriedAt = 0;
  private forcedProbeInterval = MIN_FORCED_PROBE_INTERVAL;
  private coolDown = { length: 0, endsAt: -Infinity };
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

  get isForcedProbeDue(): boolean {
    return this.clock.now() - this.lastTriedAt >= this.forcedProbeInterval;
  }

  /** A circuit breaker has rejected an attempt to it within the last second. After that, the breaker lets one through. */
  get hasOpenCircuit(): boolean {
    return this.clock.now() - this.circuitOpenAt < SECOND;
  }

  /** The whole length of a cool-down after a 429, while it lasts. It isn't the time left, since another may well follow. */
  get coolDownLength(): number {
    return this.clock.now() < this.coolDown.endsAt ? this.coolDown.length : 0;
  }

  /** What follows this base URL in a URL; `undefined` if the URL isn't under it. */
  restOf(url: string): string | undefined {
    const { origin, rest } = splitUrl(url);
    if (origin !== this.origin || !rest.startsWith(this.path)) return undefined;
    const tail = rest.slice(this.path.length);
    // `/v1` is no base of `/v10`.
    return /^([/?#]|$)/.test(tail) ? tail : undefined;
  }

  /** `cannotFailOver` says that the call is lost if this attempt fails. */
  markTried(cannotFailOver: () => boolean): void {
    if (this.isDown && this.isForcedProbeDue && cannotFailOver()) {
      this.forcedProbeInterval = Math.min(2 * this.forcedProbeInterval, MAX_FORCED_PROBE_INTERVAL);
    }
    this.lastTriedAt = this.clock.now();
  }

  markCoolDown(wait: number): void {
    this.coolDown = { length: wait, endsAt: this.clock.now() + wait };
  }

  markCircuitOpen(): void {
    this.circuitOpenAt = this.clock.now();
  }

  record(health: Health): void {
    if (health === 'failing') this.failuresInARow += 1;
    if (health !== 'up') return;
    this.failuresInARow = 0;
    this.forcedProbeInterval = MIN_FORCED_PROBE_INTERVAL;
  }
}
