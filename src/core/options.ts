// How options are checked. Each entry point and add-on lists its own as rules.
import { isFunction, isObject } from './values.js';

export interface Rule {
  readonly accepts: (value: unknown) => boolean;
  /** Completes "… must be …" in the error. */
  readonly expected: string;
}

/** A string in place of a rule marks another library's option, and says what to use here. */
export type Rules = Readonly<Record<string, Rule | string>>;

export const isBetween = (value: unknown, low: number, high = Number.MAX_VALUE): value is number =>
  typeof value === 'number' && value >= low && value <= high;

export const flag: Rule = { accepts: (value) => typeof value === 'boolean', expected: 'a boolean' };

export const callback: Rule = { accepts: isFunction, expected: 'a function' };

export const duration: Rule = {
  accepts: (value) => isBetween(value, 0, Infinity),
  expected: 'milliseconds from 0',
};

export const timeLimit: Rule = {
  accepts: (value) => isBetween(value, Number.MIN_VALUE, Infinity),
  expected: 'milliseconds above 0',
};

/** Shows a value only if it is a number, since anything else may be a secret. */
export function badValue(name: string, expected: string, value: unknown): TypeError {
  const got = typeof value === 'number' || value === null ? value : typeof value;
  return new TypeError(`${name} must be ${expected}; got ${got}`);
}

export function assertFunction(name: string, value: unknown): void {
  if (!isFunction(value)) throw badValue(name, 'a function', value);
}

function unknownOption(name: string, rules: Rules): TypeError {
  const rule = rules[name];
  const known = Object.keys(rules).filter((key) => typeof rules[key] !== 'string');
  const advice = typeof rule === 'string' ? rule : `one of ${known.join(', ')}`;
  return new TypeError(`Unknown option ${JSON.stringify(name)}; use ${advice}`);
}

/** Checks `options` against `rules`, and lays those that are set over `base`. */
export function readOptions<Checked extends object>(base: Checked, options: unknown, rules: Rules): Checked {
  if (options === undefined) return base;
  if (!isObject(options) || Array.isArray(options)) throw badValue('options', 'an object', options);
  const checked = { ...base };
  for (const name in options) {
    const value: unknown = Reflect.get(options, name);
    if (value === undefined) continue;
    const rule = rules[name];
    if (typeof rule !== 'object') throw unknownOption(name, rules);
    if (!rule.accepts(value)) throw badValue(name, rule.expected, value);
    Reflect.set(checked, name, value);
  }
  return checked;
}
