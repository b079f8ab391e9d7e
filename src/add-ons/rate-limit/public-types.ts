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

/** The options of `rateLimit`. With no `limit` and no `limiter`, the pace is learnt from the server's 429s. */
export interface RateLimitOptions<Request = LimitedRequest> {
  /**
   * The most attempts in any span of `per`.
   * @default none
   * @example { limit: 100, per: 60_000 }
   */
  limit?: number | undefined;
  /** That span, in milliseconds. */
  per?: number | undefined;
  /**
   * How many attempts may start together after a quiet spell; at most `limit`.
   * @default 1
   */
  burst?: number | undefined;
  /**
   * In place of those three, a limiter from rate-limiter-flexible that several processes share.
   * @default none
   */
  limiter?: Limiter | undefined;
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
