import { unwrap } from '../core/attempt-result.js';
import { CancelScope } from '../core/cancel-scope.js';
import { addCallerStack } from '../core/errors.js';
import { assertFunction, setUpError } from '../core/options.js';
import { assertBounded } from '../core/policy.js';
import { isFunction } from '../core/values.js';
import { tellAddOns, type CallStart } from '../http/call.js';
import { readClientOptions } from '../http/options.js';
import { RetryRecord } from '../http/retry-record.js';
import { WriteLog } from '../http/write-order.js';
import { closeWithCall, watchStreams } from '../node/index.js';
import { sendAttempt } from './attempt.js';
import { FetchCall } from './call.js';
import { readInit, SavedFetch } from './saved-request.js';
import type { Fetch, RetryingFetch, RetryRequestInit, WrapFetchOptions } from './types.js';

/**
 * Returns a drop-in `fetch` that retries transient failures, under the same rules as `attachRetry`. Like `fetch`,
 * it resolves with the last response, whatever its status.
 * @param fetchOrOptions The fetch to wrap, or else the options. Without one, each attempt calls the global `fetch` as it
 * is then, so a framework or a test may patch that later.
 * @example
 * const client = new Sdk({ fetch: wrapFetch({ retries: 5 }) });
 */
export function wrapFetch<Input = Request | URL | string, Init = RequestInit, Result = Response>(
  fetchOrOptions?: ((input: Input, init?: Init) => Promise<Result>) | WrapFetchOptions,
  options?: WrapFetchOptions,
): (input: Input, init?: Init & Pick<RetryRequestInit, 'retry'>) => Promise<Result>;
export function wrapFetch(first?: unknown, second?: unknown): RetryingFetch {
  if (second !== undefined) assertFunction('fetch', first);
  // Any function is taken for a fetch.
  const given = isFunction(first) ? (first as Fetch) : undefined;
  const policyFor = readClientOptions(given ? second : first);
  const writeLog = new WriteLog();
  /** The inits that we have given to the global fetch, and the input that it is being called with. */
  const passedOn = new WeakSet<RequestInit>();
  let passingOn: unknown;

  const callGlobalFetch: Fetch = (input, init = {}) => {
    passedOn.add(init);
    passingOn = input;
    try {
      return fetch(input, init);
    } finally {
      passingOn = undefined;
    }
  };

  const retryingFetch: RetryingFetch = async (input, options) => {
    // If one of our own attempts comes back, the global is this function or wraps it, and would do so without end.
    const hasComeBack = (passingOn && input === passingOn) || (options && passedOn.has(options));
    if (!given && (globalThis.fetch === retryingFetch || hasComeBack)) {
      throw setUpError('To replace the global fetch, pass the old one: wrapFetch(fetch, options)');
    }
    const { retry, ...init } = readInit(options ?? {});
    const policy = policyFor(retry);
    const saved = new SavedFetch(input, init, policy);
    const start: CallStart = {
      entryPoint: { name: 'fetch', init },
      record: new RetryRecord(),
      scope: new CancelScope(),
    };
    const call = new FetchCall(policy, start, given ?? callGlobalFetch, saved);
    try {
      assertBounded(policy, saved.signal);
      if (policy.body) closeWithCall(init.body, call.scope);
      else call.throwIfBodyFailed = watchStreams(init.body);
      call.write = writeLog.begin(saved.method, policy.ordered, call.scope, () => saved.url);
      tellAddOns({ policy, signal: saved.signal, url: saved.url, ...start });
      const outcome = await call.start().run(sendAttempt);
      addCallerStack(outcome.error);
      // The loop resolves with what an attempt resolved with.
      return unwrap(outcome) as Response;
    } finally {
      saved.close(call.hasSent);
    }
  };
  return retryingFetch;
}
