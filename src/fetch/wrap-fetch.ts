import { Cutoff } from '../core/cutoff.js';
import { Call } from '../core/loop.js';
import { assertBounded, assertFunction } from '../core/options.js';
import { Pacer, type Gates } from '../core/rate-limit.js';
import type { CommonOptions, RetryEvent } from '../core/types.js';
import { readClientOptions, readRequestOptions, type BodyOption, type HttpOptions } from '../http/options.js';
import { originOf } from '../http/url.js';
import { attemptsOf, type Fetch } from './attempt.js';
import { KeptBody } from './kept-body.js';
import { readRequest, type FetchRequest } from './request.js';

/** The options of `wrapFetch`. A failed response is an event's `result`, and a network failure its `error`. */
export interface WrapFetchOptions
  extends
    CommonOptions<RetryEvent<Response>, Response>,
    HttpOptions<Pick<Request, 'url' | 'method' | 'headers'>> {}

/** The init of a wrapped fetch. */
export interface RetryRequestInit extends RequestInit {
  /**
   * Options for this request, a number of retries, `false` for none, or `true` for no change.
   * @default true
   */
  retry?:
    | (WrapFetchOptions & BodyOption<NonNullable<RequestInit['body']> | AsyncIterable<Uint8Array>>)
    | number
    | boolean
    | undefined;
}

/** A `fetch` that retries. */
export type RetryingFetch = (input: Request | URL | string, init?: RetryRequestInit) => Promise<Response>;

/**
 * Returns a drop-in `fetch` that retries transient failures, under the same rules as `attachRetry`. Like `fetch`,
 * it resolves with the last response, whatever its status.
 * @example
 * const client = new Sdk({ fetch: wrapFetch(fetch, { retries: 5 }) });
 */
export function wrapFetch(fetch: Fetch, options?: WrapFetchOptions): RetryingFetch;
/** The same for a fetch with types of its own, such as that of `undici`. */
export function wrapFetch<Input, Init, Result>(
  fetch: (input: Input, init?: Init) => Promise<Result>,
  options?: WrapFetchOptions,
): (input: Input, init?: Init & Pick<RetryRequestInit, 'retry'>) => Promise<Result>;
export function wrapFetch(fetch: Fetch, options?: WrapFetchOptions): RetryingFetch {
  assertFunction('fetch', fetch);
  const client = readClientOptions(options);
  const gates: Gates = new Map();

  return async (input, init) => {
    const policy = readRequestOptions(client, init?.retry);
    const target = readRequest(input, init, policy);
    assertBounded(policy, target.signal);

    const { url, method } = target;
    const keyOf = policy.shareRateLimit;
    const key =
      typeof keyOf === 'function'
        ? keyOf({ url, method, headers: new Headers(target.init.headers) })
        : originOf(url);
    const pacer = keyOf ? new Pacer(gates, key, policy.maxRetryAfter) : undefined;
    const kept = policy.retries && !policy.body ? keepBody(target) : undefined;
    const task = { attempt: attemptsOf(fetch, target, policy, kept), pacer };
    try {
      // The loop resolves with what an attempt resolved with.
      return (await new Call(task, policy, new Cutoff(policy.deadline, target.signal)).run()) as Response;
    } finally {
      kept?.drop();
    }
  };
}

/** Starts to keep the body of a `Request`, if that is the one that goes out. */
function keepBody({ request, init, method }: FetchRequest): KeptBody | undefined {
  const sendsItsOwn =
    request && request.body !== null && (init.body ?? null) === null && !/^(get|head)$/i.test(method);
  return sendsItsOwn ? new KeptBody(request) : undefined;
}
