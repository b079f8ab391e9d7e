import { hasFailed, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import type { CancelScope } from '../core/cancel-scope.js';
import { assertFunction, readOptions, type Rules } from '../core/options.js';
import { defaults, hasHooks } from '../core/policy.js';
import { keepAbortLinked } from '../http/abort.js';
import { classifyResponse, isResponse, responseFields } from '../http/response.js';
import { networkRules, TRANSIENT_STATUSES } from '../http/status.js';
import { classifyThrown, streamIn } from './classify.js';
import { attemptFunction, functionRules, runAttempts, type FunctionPolicy } from './run.js';
import type { AttemptContext, RetryOptions } from './types.js';

interface RetryPolicy extends FunctionPolicy {
  readonly statusCodes: readonly number[];
}

const retryDefaults: RetryPolicy = { ...defaults, statusCodes: TRANSIENT_STATUSES };

const rules: Rules = {
  ...functionRules,
  ...networkRules,
  // The options of p-retry, and what to use in their place.
  minTimeout: 'delay',
  maxTimeout: 'maxDelay',
  randomize: 'jitter',
  maxRetryTime: 'deadline',
  onFailedAttempt: 'onRetry',
  shouldConsumeRetry: 'shouldRetry',
  unref: 'signal',
};

function classify(policy: RetryPolicy, outcome: Outcome, scope: CancelScope | undefined): AttemptResult {
  if (hasFailed(outcome)) return classifyThrown(outcome.error, policy.statusCodes);
  const { value } = outcome;
  const stream = scope && streamIn(value);
  if (stream) keepAbortLinked(stream, scope, policy.signal);
  if (!isResponse(value)) return { outcome, kind: 'success', isIdempotent: true };
  return {
    ...classifyResponse(value, policy),
    ...responseFields(value, hasHooks(policy)),
    isIdempotent: true,
  };
}

/**
 * Calls `fn` until it succeeds. You vouch that it can be repeated. Every error is retried except aborts,
 * programming errors and those with an HTTP status outside `statusCodes`; so is a fetch `Response` with a status
 * inside it. The call rejects with the very value that `fn` last threw.
 * @example
 * const report = await retry(({ signal }) => loadReport({ signal }), { retries: 5, deadline: 10_000 });
 */
export function retry<Result>(
  fn: (context: AttemptContext) => Result | PromiseLike<Result>,
  options?: RetryOptions<Result> | number,
): Promise<Result>;
/**
 * Calls `fn` until it succeeds, with the same wait before each retry.
 * @param fixedDelay Milliseconds, with no growth and no jitter. With `undefined`, the default backoff applies.
 * @example await retry(connect, 3, 1000);
 */
export function retry<Result>(
  fn: (context: AttemptContext) => Result | PromiseLike<Result>,
  retries: number,
  fixedDelay: number | undefined,
): Promise<Result>;
export async function retry(
  fn: (context: AttemptContext) => unknown,
  options?: unknown,
  delay?: number,
): Promise<unknown> {
  assertFunction('fn', fn);
  if (delay !== undefined) options = { retries: options, delay, factor: 1, jitter: 0 };
  else if (typeof options === 'number') options = { retries: options };
  const policy = readOptions(retryDefaults, options, rules);
  return await runAttempts(policy, (call) =>
    attemptFunction(call, fn, (outcome, scope) => classify(policy, outcome, scope)),
  );
}
