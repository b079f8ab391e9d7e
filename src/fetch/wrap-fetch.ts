import { addCallerStack } from '../core/errors.js';
import { assertFunction, timeLimit } from '../core/options.js';
import { unwrap } from '../core/outcome.js';
import { assertBounded } from '../core/policy.js';
import { fieldsOf, isFunction } from '../core/values.js';
import { readClientOptions } from '../http/options.js';
import { FetchCall } from './call.js';
import type { Fetch, RetryingFetch, RetryRequestInit, WrapFetchOptions } from './public-types.js';
import { SavedFetch } from './saved-fetch.js';

/**
 * Returns a drop-in `fetch` that retries transient failures, under the same rules as `attachRetry`. Like `fetch`,
 * it resolves with the last response, whatever its status. It calls the global `fetch` of the moment, so it works
 * with one that a framework or a test patches later.
 * @example
 * const client = new Sdk({ fetch: wrapFetch({ retries: 5 }) });
 */
export function wrapFetch(options?: WrapFetchOptions): RetryingFetch;
/** The same around this very function. */
export function wrapFetch(fetch: Fetch, options?: WrapFetchOptions): RetryingFetch;
/** The same for a fetch with types of its own, such as that of `undici`. */
export function wrapFetch<Input, Init, Result>(
  fetch: (input: Input, init?: Init) => Promise<Result>,
  options?: WrapFetchOptions,
): (input: Input, init?: Init & Pick<RetryRequestInit, 'retry'>) => Promise<Result>;
export function wrapFetch(first?: unknown, second?: unknown): RetryingFetch {
  if (second !== undefined) assertFunction('fetch', first);
  // Any function is taken for a fetch.
  const given = isFunction(first) ? (first as Fetch) : undefined;
  const policyFor = readClientOptions(given ? second : first, { timeout: timeLimit });
  let isInsideGlobalFetch = false;

  const callGlobalFetch: Fetch = (input, init) => {
    isInsideGlobalFetch = true;
    try {
      return fetch(input, init);
    } finally {
      isInsideGlobalFetch = false;
    }
  };

  const retryingFetch: RetryingFetch = async (input, options) => {
    // The global may be this function, or a wrapper of it. Either way it would call itself without end.
    if (!given && (globalThis.fetch === retryingFetch || isInsideGlobalFetch)) {
      throw new TypeError('To replace the global fetch, pass the old one: wrapFetch(fetch, options)');
    }
    const { retry, ...init } = fieldsOf(options ?? {});
    const policy = policyFor(retry);
    const saved = new SavedFetch(input, init, policy);
    const call = new FetchCall(policy, given ?? callGlobalFetch, saved);
    try {
      assertBounded(policy, saved.signal);
      const outcome = await call.run();
      addCallerStack(outcome.error);
      // The loop resolves with what an attempt resolved with.
      return unwrap(outcome) as Response;
    } finally {
      saved.close(call.hasSent);
    }
  };
  return retryingFetch;
}
