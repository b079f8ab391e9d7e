import { assertFunction, duration, readOptions, type Rules } from '../core/options.js';
import { hasFailed, type Outcome } from '../core/outcome.js';
import { defaults, hasHooks } from '../core/policy.js';
import type { Report } from '../core/report.js';
import type { Scope } from '../core/scope.js';
import { outlive } from '../http/outlive.js';
import { aboutResponse, isResponse, judgeResponse } from '../http/response.js';
import { statusCodesRule, TRANSIENT_STATUSES } from '../http/status.js';
import { judgeThrown, streamIn } from './judge-thrown.js';
import { attemptFunction, functionRules, runAttempts, type FunctionPolicy } from './run.js';
import type { AttemptContext, RetryOptions } from './public-types.js';

interface RetryPolicy extends FunctionPolicy {
  readonly statusCodes: readonly number[];
}

const retryDefaults: RetryPolicy = { ...defaults, statusCodes: TRANSIENT_STATUSES };

const rules: Rules = {
  ...functionRules,
  statusCodes: statusCodesRule,
  maxRetryAfter: duration,
  waitForOnline: duration,
  // The options of p-retry, and what to use in their place.
  minTimeout: 'delay',
  maxTimeout: 'maxDelay',
  randomize: 'jitter',
  maxRetryTime: 'deadline',
  onFailedAttempt: 'onRetry',
  shouldConsumeRetry: 'shouldRetry',
  unref: 'signal',
};

function judge(policy: RetryPolicy, outcome: Outcome, scope: Scope | undefined): Report {
  if (hasFailed(outcome)) return judgeThrown(outcome.error, policy.statusCodes);
  const { result } = outcome;
  const stream = scope && streamIn(result);
  if (stream) outlive(stream, scope, policy.signal);
  if (!isResponse(result)) return { outcome, verdict: 'success', isIdempotent: true };
  return { ...judgeResponse(result, policy), ...aboutResponse(result, hasHooks(policy)), isIdempotent: true };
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
 * @param fixedDelay Milliseconds, with no growth and no jitter. Without it, the default backoff applies.
 * @example await retry(connect, 3, 1000);
 */
export function retry<Result>(
  fn: (context: AttemptContext) => Result | PromiseLike<Result>,
  retries: number,
  fixedDelay?: number,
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
    attemptFunction(call, fn, (outcome, scope) => judge(policy, outcome, scope)),
  );
}
