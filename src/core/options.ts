import type { Buckets } from './budget.js';
import type { CommonOptions } from './types.js';

/** A call's options, checked and with the defaults filled in. */
export interface Policy extends CommonOptions {
  retries: number;
  delay: NonNullable<CommonOptions['delay']>;
  factor: number;
  jitter: number;
  deadline: number;
  statusCodes: readonly number[];
  maxRetryAfter: number;
  waitForOnline: number;
  budget?: Buckets | false;
}

export const defaults: Policy = {
  retries: 3,
  delay: 500,
  factor: 2,
  jitter: 0.5,
  deadline: Infinity,
  statusCodes: [408, 429, 500, 502, 503, 504],
  maxRetryAfter: 60_000,
  waitForOnline: 0,
};

export type Rule = [accepts: (value: unknown) => boolean, expected: string];

/** A string in place of a rule marks another library's option, and says what to use here. */
export type Rules = Record<string, Rule | string>;

export const between =
  (low: number, high = Number.MAX_VALUE) =>
  (value: unknown): value is number =>
    typeof value === 'number' && value >= low && value <= high;

export const isFunction = (value: unknown) => typeof value === 'function';

/** Reads a property of a value whose shape is unknown, such as something thrown. */
export const field = (value: unknown, name: PropertyKey): unknown =>
  // Any value but null and undefined can be indexed.
  (value as Record<PropertyKey, unknown> | null | undefined)?.[name];

export const flag: Rule = [(value) => typeof value === 'boolean', 'a boolean'];
export const callback: Rule = [isFunction, 'a function'];
export const duration: Rule = [between(0, Infinity), 'milliseconds from 0'];
export const timeLimit: Rule = [between(Number.MIN_VALUE, Infinity), 'milliseconds above 0'];

export const commonRules: Rules = {
  retries: [(value) => between(0, Infinity)(value) && Math.floor(value) === value, 'a whole number from 0'],
  delay: [(value) => between(0)(value) || isFunction(value), 'milliseconds from 0, or a function'],
  factor: [between(1), 'a number from 1'],
  maxDelay: duration,
  jitter: [between(0, 1), 'a number from 0 to 1'],
  deadline: timeLimit,
  shouldRetry: callback,
  shouldRetryResult: callback,
  onRetry: callback,
  onGiveUp: callback,
  budget: [(value) => value === false || isFunction(field(value, 'take')), 'false or from createBudget()'],
};

export const networkRules: Rules = {
  statusCodes: [
    (value) =>
      Array.isArray(value) && value.every((code) => Number.isInteger(code) && between(100, 999)(code)),
    'an array of HTTP statuses',
  ],
  maxRetryAfter: duration,
  waitForOnline: duration,
};

/** Shows a value only if it is a number, since anything else may be a secret. */
export function badValue(name: string, expected: string, value: unknown): TypeError {
  const got = typeof value === 'number' || value === null ? value : typeof value;
  return new TypeError(`${name} must be ${expected}; got ${got}`);
}

export function assertFunction(name: string, value: unknown): void {
  if (typeof value !== 'function') throw badValue(name, 'a function', value);
}

/** Checks `options` against `rules`, and lays those that are set over `base`. */
export function readOptions<Checked extends object>(base: Checked, options: unknown, rules: Rules): Checked {
  if (options === undefined) return base;
  if (typeof options !== 'object' || !options || Array.isArray(options)) {
    throw badValue('options', 'an object', options);
  }
  const checked = { ...base };
  for (const name in options) {
    const value = field(options, name);
    if (value === undefined) continue;
    const rule = rules[name];
    if (!Array.isArray(rule)) {
      const accepted = Object.keys(rules).filter((key) => Array.isArray(rules[key]));
      const advice = typeof rule === 'string' ? rule : `one of ${accepted.join(', ')}`;
      throw new TypeError(`Unknown option ${JSON.stringify(name)}; use ${advice}`);
    }
    if (!rule[0](value)) throw badValue(name, rule[1], value);
    // The rule has just checked both the name and the type.
    (checked as Record<string, unknown>)[name] = value;
  }
  return checked;
}

/** Refuses a call that nothing could ever end. */
export function assertBounded(policy: Policy, signal: unknown): void {
  if (policy.retries === Infinity && policy.deadline === Infinity && !signal) {
    throw badValue('retries', 'finite without a deadline or a signal', Infinity);
  }
}
