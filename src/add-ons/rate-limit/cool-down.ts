import type { Target } from '../../http/result.js';
import { SECOND, type Clock } from '../../core/time.js';
import { LruMap } from '../shared/caches.js';
import { resourceOf, routeOf } from '../shared/url-keys.js';

/** After this long without a 429, the server's limit may have changed, and we look for it again. */
const LIMIT_LIFETIME = 10 * SECOND;
/** A path that gets this many 429s and no success, while others succeed, has a limit of its own. */
const PATH_429_COUNT = 3;

/** `/users/1` is counted by itself, and also with all of `/users/*`. The two are the same for a path with no id. */
const pathKeysOf = (target: Target) => [...new Set([resourceOf(target), routeOf(target)])];

/** The cool-downs of one key. A cool-down is the time after a 429 in which none of the key's attempts starts. */
export class CoolDown {
  endsAt = -Infinity;
  /** How many cool-downs there have been with no success between them. It is 0 after a success. */
  inARow = 0;
  /** The first attempt after a cool-down is a probe. This counts those that got a 429 too, and is never reset. */
  failedProbes = 0;
  private readonly path429Counts = new LruMap<string, { count: number }>();

  constructor(private readonly clock: Clock) {}

  get timeLeft(): number {
    return Math.max(0, this.endsAt - this.clock.now());
  }

  get phase(): 'running' | 'recent' | 'expired' {
    const sinceEnd = this.clock.now() - this.endsAt;
    if (sinceEnd < 0) return 'running';
    return sinceEnd > LIMIT_LIFETIME ? 'expired' : 'recent';
  }

  /** How many probes have failed in a row since `failedProbes` had some earlier value. */
  failedProbesSince(earlier: number): number {
    return Math.max(0, Math.min(this.failedProbes - earlier, this.inARow - 1));
  }

  /** Counts a new cool-down. `extend` gives it its length. */
  begin(): void {
    if (this.inARow > 0) this.failedProbes += 1;
    this.inARow += 1;
  }

  /** A shorter wait never cuts a longer one short. */
  extend(wait: number): void {
    this.endsAt = Math.max(this.endsAt, this.clock.now() + wait);
  }

  recordSuccess(target: Target): void {
    this.inARow = 0;
    if (this.path429Counts.size > 0) for (const key of pathKeysOf(target)) this.path429Counts.delete(key);
  }

  count429(target: Target): void {
    for (const key of pathKeysOf(target)) this.path429Counts.use(key, () => ({ count: 0 })).count += 1;
  }

  /** Whether a path's 429s are about that path alone, so that they shouldn't pause the others. */
  hasOwnLimit(target: Target): boolean {
    const isAlways429 = (key: string) => (this.path429Counts.get(key)?.count ?? 0) >= PATH_429_COUNT;
    return this.inARow === 0 && pathKeysOf(target).some(isAlways429);
  }
}
