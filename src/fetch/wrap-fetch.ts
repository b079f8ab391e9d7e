import { addCallerStack } from '../core/errors.js';
import { assertFunction, timeLimit } from '../core/options.js';
import { unwrap } from '../core/outcome.js';
import { assertBounded } from '../core/policy.js';
import { Scope } from '../core/scope.js';
import { readClientOptions } from '../http/options.js';
import { sharedRateLimit } from '../http/rate-limit/share.js';
import { runHttpCall } from '../http/run.js';
import { FetchHost } from './host.js';
import { SavedFetch } from './saved-fetch.js';
import type { Fetch, RetryingFetch, RetryRequestInit, WrapFetchOptions } from './types.js';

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
  const policyFor = readClientOptions(options, { timeout: timeLimit });
  const shared = sharedRateLimit();

  return async (input, init) => {
    const policy = policyFor(init?.retry);
    const saved = new SavedFetch(input, init, policy);
    try {
      assertBounded(policy, saved.signal);
      const outcome = await runHttpCall(new FetchHost(fetch, saved, shared), policy, new Scope());
      addCallerStack(outcome.error);
      // The loop resolves with what an attempt resolved with.
      return unwrap(outcome) as Response;
    } finally {
      saved.keptBody?.drop();
    }
  };
}
