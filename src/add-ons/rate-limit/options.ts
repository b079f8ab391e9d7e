import { badValue, callback, count, isBetween, setUpError, type Rule } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { asRecord, isFunction } from '../../core/values.js';

/** What the `key` of `rateLimit` can read from a request of either kind: an axios config, or one of `wrapFetch`. */
export interface LimitedRequest {
  readonly url?: string | undefined;
  readonly method?: string | undefined;
  readonly headers: { get(name: string): unknown };
}

/** What `rateLimit` needs of a limiter from rate-limiter-flexible. */
export interface Limiter {
  /** The attempts allowed in each window. */
  readonly points: number;
  /** The length of a window, in seconds. */
  readonly duration: number;
  consume(key: string): PromiseLike<unknown>;
  get(key: string): PromiseLike<unknown>;
  block(key: string, seconds: number): PromiseLike<unknown>;
}

/** A limit that one process keeps to. */
interface OwnLimit {
  /**
   * The most attempts in any span of `per`.
   * @default none
   * @example { limit: 100, per: 60_000 }
   */
  limit: number;
  /** That span, in milliseconds. */
  per: number;
  /**
   * How many attempts may start together after an idle time; at most `limit`.
   * @default 1
   */
  burst?: number | undefined;
  limiter?: undefined;
}

interface NoOwnLimit {
  limit?: undefined;
  per?: undefined;
  burst?: undefined;
  /**
   * In place of `limit` and `per`, a limiter from rate-limiter-flexible that several processes share.
   * @default none
   */
  limiter?: Limiter | undefined;
}

/** The options of `rateLimit`. With no `limit` and no `limiter`, the rate is learnt from the server's 429s. */
export type RateLimitOptions<Request = LimitedRequest> = (OwnLimit | NoOwnLimit) & KeyOptions<Request>;

interface KeyOptions<Request> {
  /**
   * Gives the string or number under which a request is limited.
   * @default its origin
   * @example key: ({ headers }) => headers.get('x-tenant')
   */
  key?: ((request: Request) => unknown) | undefined;
  /**
   * Hears once of each outage of the limiter's store. What it throws is ignored.
   * @default none
   * @example onStoreError: (error) => logger.warn(error)
   */
  onStoreError?: ((error: unknown) => unknown) | undefined;
}

/** A limit that the user has given, by `limit` and `per` or by a limiter's settings. */
export interface ConfiguredLimit {
  readonly limit: number;
  readonly per: number;
  readonly burst: number;
}

const isPositive = (value: unknown) => isBetween(value, Number.MIN_VALUE);

export const rateLimitRules = {
  limit: { accepts: isPositive, expected: 'a number above 0' },
  per: { accepts: isPositive, expected: 'milliseconds above 0' },
  burst: count,
  limiter: {
    accepts(value) {
      const { points, duration, consume, get, block } = asRecord<keyof Limiter>(value);
      return [points, duration].every(isPositive) && [consume, get, block].every(isFunction);
    },
    expected: 'a limiter from rate-limiter-flexible, with points and a duration above 0',
  },
  key: callback,
  onStoreError: callback,
} satisfies Record<string, Rule>;

/** We find a window's end by asking for one point too many. These settings punish that, or delay the answer. */
const UNFIT_SETTINGS = ['blockDuration', 'execEvenly', 'inMemoryBlockOnConsumed', 'inMemoryBlockDuration'];

export function configuredLimitOf({
  limit,
  per,
  burst,
  limiter,
}: Partial<Omit<OwnLimit, 'limiter'>> & Pick<NoOwnLimit, 'limiter'>): ConfiguredLimit | undefined {
  if (limiter) {
    if (limit ?? per ?? burst)
      throw setUpError('limit, per and burst must be left out when there is a limiter');
    const unfit = UNFIT_SETTINGS.find((name) => asRecord(limiter)[name]);
    if (unfit) throw setUpError(`limiter must have no ${unfit}, since rateLimit does its own waiting`);
    return { limit: limiter.points, per: limiter.duration * SECOND, burst: 1 };
  }
  if (!limit && !per && !burst) return undefined;
  if (!limit) throw badValue('limit', rateLimitRules.limit.expected, limit);
  if (!per) throw badValue('per', rateLimitRules.per.expected, per);
  if (burst && burst > Math.max(1, limit)) throw badValue('burst', 'at most the limit', burst);
  return { limit, per, burst: burst ?? 1 };
}
