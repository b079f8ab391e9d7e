import { badValue, callback, isBetween, readOptions, type Rule } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { isFunction, shapeOf } from '../../core/values.js';
import { addOn, STAGES } from '../layers.js';
import type { AddOn } from '../../http/public-types.js';
import type { LimitedRequest, Limiter, RateLimitOptions } from '../public-types.js';
import { FleetLimit } from './fleet-limit.js';
import { limitingLayer, type Limit } from './layer.js';
import { SharedLimit } from './shared-limit.js';
import { LocalLimit } from './local-limit.js';
import { Store } from './store.js';

interface Settings {
  readonly limit?: number;
  readonly per?: number;
  readonly limiter?: Limiter;
  readonly key?: (request: unknown) => unknown;
}

const isPositive = (value: unknown) => isBetween(value, Number.MIN_VALUE);

const rules = {
  limit: { accepts: isPositive, expected: 'a number above 0' },
  per: { accepts: isPositive, expected: 'milliseconds above 0' },
  limiter: {
    accepts(value) {
      const { points, duration, consume, get, block } = shapeOf<keyof Limiter>(value);
      return [points, duration].every(isPositive) && [consume, get, block].every(isFunction);
    },
    expected: 'a limiter from rate-limiter-flexible, with points and a duration above 0',
  },
  key: callback,
} satisfies Record<string, Rule>;

/** The function that makes the limit of each key. */
function limitMaker({ limit, per, limiter }: Settings): (key: unknown) => Limit {
  if (limiter) {
    if (limit ?? per) throw new TypeError('limit and per must be left out when there is a limiter');
    const store = new Store(limiter);
    return (key) => new FleetLimit(store, String(key));
  }
  if (!limit && !per) return () => new SharedLimit();
  if (!limit) throw badValue('limit', rules.limit.expected, limit);
  if (!per) throw badValue('per', rules.per.expected, per);
  return () => new LocalLimit((limit * SECOND) / per);
}

/**
 * Keeps attempts under a rate limit that you know. They start evenly spaced and in order, retries included.
 * With a `limiter`, several processes share the limit.
 * @example attachRetry(api, { use: [rateLimit({ limit: 100, per: 1000 })] });
 */
export function rateLimit<Request = LimitedRequest>(options?: RateLimitOptions<Request>): AddOn {
  const settings = readOptions<Settings>({}, options, rules);
  const sendFor = limitingLayer(limitMaker(settings), settings.key);
  return addOn('rateLimit', (call) => [{ stage: STAGES.pace, send: sendFor(call) }]);
}
