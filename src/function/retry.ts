import { codeOf, isAbort, isProgrammingError } from '../core/errors.js';
import {
  assertFunction,
  between,
  defaults,
  field,
  networkRules,
  readOptions,
  type Rules,
} from '../core/options.js';
import { outlive } from '../core/outlive.js';
import type { Outcome, Report } from '../core/report.js';
import { now } from '../core/time.js';
import type { CommonOptions, NetworkOptions, RetryEvent } from '../core/types.js';
import { isStream, release } from '../http/release.js';
import { isResponse, judgeResponse } from '../http/response.js';
import { judgeStatus } from '../http/status.js';
import {
  Context,
  functionRules,
  runOperation,
  type AttemptContext,
  type FunctionOptions,
  type FunctionPolicy,
} from './task.js';

/** The options of `retry`. */
export interface RetryOptions<Result = unknown>
  extends CommonOptions<RetryEvent<Result>, Result>, NetworkOptions, FunctionOptions {}

const rules: Rules = {
  ...functionRules,
  ...networkRules,
  // p-retry
  minTimeout: 'delay',
  maxTimeout: 'maxDelay',
  randomize: 'jitter',
  maxRetryTime: 'deadline',
  onFailedAttempt: 'onRetry',
  shouldConsumeRetry: 'shouldRetry',
  unref: 'signal',
};

/** The stream that a value is, or has as a response's body. */
const streamIn = (value: unknown) => [value, field(value, 'body'), field(value, 'data')].find(isStream);

/** Judges an error from code that we know nothing about. */
export function judgeThrown(error: unknown, statusCodes: readonly number[]): Report {
  const response = field(error, 'response');
  // A lower number is an exit code, or the good status of a body that was cut short.
  const status = [response, error]
    .flatMap((holder) => [field(holder, 'status'), field(holder, 'statusCode')])
    .find(between(300, 599));
  const permanent = isAbort(error) || isProgrammingError(error);
  const report: Report =
    status && !permanent
      ? judgeStatus({ error }, status, field(response ?? error, 'headers'), statusCodes)
      : { outcome: { error }, verdict: permanent ? 'permanent' : 'transient', code: codeOf(error) };
  report.release = (ifUnread) => release(streamIn(response), ifUnread);
  return report;
}

function judge(policy: FunctionPolicy, outcome: Outcome, controller?: AbortController): Report {
  if ('error' in outcome) return judgeThrown(outcome.error, policy.statusCodes);
  const { result } = outcome;
  if (controller) outlive(streamIn(result), controller, policy.signal);
  return isResponse(result) ? judgeResponse(result, policy.statusCodes) : { outcome, verdict: 'success' };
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
  const policy = readOptions<FunctionPolicy>(defaults, options, rules);
  const started = now();

  // Most calls succeed at once. Unless something has to watch the first attempt, the loop starts after it.
  let first: Outcome | undefined;
  const watched = policy.signal ?? policy.timeout ?? policy.shouldRetryResult ?? policy.budget;
  if (!watched && !policy.waitForOnline && policy.deadline === Infinity && policy.retries < Infinity) {
    try {
      const result = await fn(new Context(1));
      if (!isResponse(result)) return result;
      first = { result };
    } catch (error) {
      first = { error };
    }
  }
  const operation = { run: (context: AttemptContext) => fn(context), judge: judge.bind(undefined, policy) };
  return runOperation(operation, policy, first && judge(policy, first), started);
}
