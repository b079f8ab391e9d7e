import type { NetworkOptions } from '../core/types.js';

/** What `refreshAuth`, `failover` and the other add-ons return. Put it in the `use` option. */
export interface AddOn {
  /** The function that made it. */
  readonly name: string;
  /** A function has a `name` too. This keeps one that wasn't called from passing for an add-on. */
  readonly isAddOn: true;
}

/** The options that `attachRetry` and `wrapFetch` add to the common ones. */
export interface HttpOptions<Request, Event> extends NetworkOptions<Event> {
  /**
   * The methods that are safe to repeat, in any letter case.
   * @default ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY']
   */
  methods?: readonly string[] | undefined;
  /**
   * Declares the request safe, or unsafe, to repeat. It outranks the method and the key. A function is asked just
   * before each attempt is sent, and can answer `undefined` to leave it to them.
   * @default by method or `Idempotency-Key`
   * @example idempotent: ({ url }) => (url?.endsWith('/search') ? true : undefined)
   */
  idempotent?: boolean | ((request: Request) => boolean | undefined) | undefined;
  /**
   * Adds an `Idempotency-Key` to a request outside `methods` that has none. Use it only with a server that
   * honours the header, since the request is then repeated.
   * @default false
   */
  idempotencyKey?: boolean | (() => string) | undefined;
  /**
   * Keeps the writes to one URL in their order. One that is waiting to be retried then fails with `ERR_SUPERSEDED` if a
   * newer one may have been applied. Set it to `false` for writes that don't replace each other, such as bulk edits.
   * @default true in a browser or React Native, and false on a server
   */
  ordered?: boolean | undefined;
  /**
   * Add-ons, in any order. A request's list replaces its client's.
   * @default []
   * @example use: [refreshAuth({ token, refresh }), circuitBreaker()]
   */
  use?: readonly AddOn[] | undefined;
}

/** The option that only a single request can have. */
export interface BodyOption<Body> {
  /**
   * Makes a fresh body for each attempt, the first included. This is how a stream is retried.
   * @default none
   * @example body: () => createReadStream(path)
   */
  body?: (() => Body | PromiseLike<Body>) | undefined;
}
