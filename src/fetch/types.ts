import type { CommonOptions, RetryEvent } from '../core/types.js';
import type { BodyOption, HttpOptions } from '../http/types.js';

/** A request of `wrapFetch`, as your functions see it. */
export interface FetchRequestInfo extends Pick<Request, 'url' | 'method' | 'headers'> {
  /** The `body` of the init, if it has one. */
  readonly body?: RequestInit['body'];
}

type FetchRetryEvent = RetryEvent<Response, unknown, Response>;

/** The options of `wrapFetch`. A failed response is an event's `result`, and a network failure its `error`. */
export interface WrapFetchOptions
  extends CommonOptions<FetchRetryEvent, Response>, HttpOptions<FetchRequestInfo, FetchRetryEvent> {
  /**
   * The milliseconds allowed for each attempt, until its headers arrive. One that takes longer fails with a
   * `TimeoutError`, which is transient.
   * @default none
   * @example timeout: 10_000
   */
  timeout?: number | undefined;
}

/** The init of a wrapped fetch. */
export interface RetryRequestInit extends RequestInit {
  /**
   * Options for this request, a number of retries, `false` for none, or `true` or `null` for no change.
   * @default true
   */
  retry?:
    | (WrapFetchOptions & BodyOption<NonNullable<RequestInit['body']> | AsyncIterable<Uint8Array>>)
    | number
    | boolean
    | null
    | undefined;
}

export type Fetch = (input: Request | URL | string, init?: RequestInit) => Promise<Response>;

/** A `fetch` that retries. */
export type RetryingFetch = (input: Request | URL | string, init?: RetryRequestInit) => Promise<Response>;
