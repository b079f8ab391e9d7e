import { badValue, callback, count, isBetween, readOptions, type Rule } from '../../core/options.js';
import { Clock, SECOND } from '../../core/time.js';
import { isFunction, shapeOf } from '../../core/values.js';
import type { AddOn } from '../../http/public-types.js';
import { isExempt } from '../exempt.js';
import { addOn } from '../layers.js';
import { FleetLimit } from './fleet-limit.js';
import { limitingLayers } from './layer.js';
import { Limit, type Ceiling } from './limit.js';
import { Limits } from './limits.js';
import type { LimitedRequest, Limiter, RateLimitOptions } from './public-types.js';
import { Store } from './store.js';

const isPositive = (value: unknown) => isBetween(value, Number.MIN_VALUE);

const rules = {
  limit: { accepts: isPositive, expected: 'a number above 0' },
  per: { accepts: isPositive, expected: 'milliseconds above 0' },
  burst: count,
  limiter: {
    accepts(value) {
      const { points, duration, consume, get, block } = shapeOf<keyof Limiter>(value);
      return [points, duration].every(isPositive) && [consume, get, block].every(isFunction);
    },
    expected: 'a limiter from rate-limiter-flexible, with points and a duration above 0',
  },
  key: callback,
  onStoreError: callback,
} satisfies Record<string, Rule>;

/** We find a window's end by asking for one place too many. These settings punish that, or delay the answer. */
const UNFIT_SETTINGS = ['blockDuration', 'execEvenly', 'inMemoryBlockOnConsumed', 'inMemoryBlockDuration'];

function ceilingOf({ limit, per, burst, limiter }: RateLimitOptions<unknown>): Ceiling | undefined {
  if (limiter) {
    if (limit ?? per ?? burst)
      throw new TypeError('limit, per and burst must be left out when there is a limiter');
    const unfit = UNFIT_SETTINGS.find((name) => shapeOf(limiter)[name]);
    if (unfit) throw new TypeError(`limiter must have no ${unfit}, since rateLimit does its own waiting`);
    return { limit: limiter.points, per: limiter.duration * SECOND, burst: 1 };
  }
  if (!limit && !per && !burst) return undefined;
  if (!limit) throw badValue('limit', rules.limit.expected, limit);
  if (!per) throw badValue('per', rules.per.expected, per);
  if (burst && burst > Math.max(1, limit)) throw badValue('burst', 'at most the limit', burst);
  return { limit, per, burst: burst ?? 1 };
}

/**
 * Makes a 429 pause all the calls to its origin, and then paces them. With a `limit`, it keeps under that from the
 * start, and with a `limiter` several processes share the limit.
 * @example attachRetry(api, { use: [rateLimit({ limit: 100, per: 1000 })] });
 */
export function rateLimit<Request = LimitedRequest>(options?: RateLimitOptions<Request>): AddOn {
  const settings = readOptions<RateLimitOptions<unknown>>({}, options, rules);
  const ceiling = ceilingOf(settings);
  const clock = new Clock();
  const store = settings.limiter && new Store(settings.limiter, settings.onStoreError);
  const limits = new Limits(clock, (key) =>
    store && ceiling ? new FleetLimit(clock, ceiling, store, String(key)) : new Limit(clock, ceiling),
  );
  return addOn('rateLimit', (call) => (isExempt(call) ? [] : limitingLayers(limits, settings.key, call)));
}
