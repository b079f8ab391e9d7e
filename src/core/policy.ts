import { badValue, callback, duration, isBetween, type Rules } from './options.js';
import type { CommonOptions, NetworkOptions, StopReason } from './types.js';
import { asRecord, isFunction } from './values.js';

/** A call's options, checked and with the defaults filled in. */
export interface Policy extends Readonly<CommonOptions> {
  readonly retries: number;
  readonly delay: NonNullable<CommonOptions['delay']>;
  readonly factor: number;
  readonly jitter: number;
  readonly deadline: number;
  readonly maxRetryAfter: number;
  readonly retryAfter?: NetworkOptions['retryAfter'];
  readonly waitForOnline: number;
  /** Not an option. It is what the log adds after a stop reason, to name an option of this entry point that would help. */
  readonly advice: Readonly<Partial<Record<StopReason, string>>>;
}

export const DEFAULT_DELAY = 500;

export const defaults: Policy = {
  retries: 3,
  delay: DEFAULT_DELAY,
  factor: 2,
  jitter: 0.5,
  deadline: Infinity,
  maxRetryAfter: 60_000,
  waitForOnline: 0,
  advice: { 'retry-after-too-long': ' (to wait that long, raise maxRetryAfter)' },
};

/** For the entry points that have the option `idempotent`. */
export const IDEMPOTENT_ADVICE = ' (if a repeat is harmless, set idempotent)';

export const commonRules: Rules = {
  retries: {
    accepts: (value) => isBetween(value, 0, Infinity) && Math.floor(value) === value,
    expected: 'a whole number from 0',
  },
  delay: {
    accepts: (value) => isBetween(value, 0) || isFunction(value),
    expected: 'milliseconds from 0, or a function',
  },
  factor: { accepts: (value) => isBetween(value, 1), expected: 'a number from 1' },
  maxDelay: duration,
  jitter: { accepts: (value) => isBetween(value, 0, 1), expected: 'a number from 0 to 1' },
  // One that is worked out as `end - Date.now()` may be spent already.
  deadline: { accepts: (value) => isBetween(value, -Infinity, Infinity), expected: 'milliseconds' },
  log: { accepts: (value) => value === false || isFunction(value), expected: 'a function or false' },
  shouldRetry: callback,
  shouldRetryResult: callback,
  onRetry: callback,
  onGiveUp: callback,
  budget: {
    // By shape, since the budget may come from the package's other build, ESM or CJS.
    accepts: (value) => value === false || isFunction(asRecord<'wrap'>(value).wrap),
    expected: 'false or from createBudget()',
  },
  maxRetries: 'retries',
};

/** Refuses a call that nothing could ever end. */
export function assertBounded(policy: Policy, signal: unknown): void {
  if (policy.retries === Infinity && policy.deadline === Infinity && !signal) {
    throw badValue('retries', 'finite without a deadline or a signal', Infinity);
  }
}

/** Whether any of the user's functions gets to see an attempt's outcome before the caller does. */
export const hasHooks = ({
  shouldRetry,
  shouldRetryResult,
  retryAfter,
  onRetry,
  onGiveUp,
  delay,
}: Policy): boolean =>
  [shouldRetry, shouldRetryResult, retryAfter, onRetry, onGiveUp, delay].some(isFunction);
