// How options are checked. Each entry point and add-on lists its own as rules.
import { copyFields, hasOwn, isFunction, isObject, noop, tagOf } from './values.js';

export interface Rule {
  readonly accepts: (value: unknown) => boolean;
  /** Completes "… must be …" in the error. */
  readonly expected: string;
  /** What to do in place of a likely mistake. */
  readonly advice?: string;
  /** For an array, the rule for each item. */
  readonly item?: Rule;
}

/** A string in place of a rule marks an option that belongs to another library or another place, and says what to use here. */
export type Rules = Readonly<Record<string, Rule | string>>;

export const isBetween = (value: unknown, low: number, high = Number.MAX_VALUE): value is number =>
  typeof value === 'number' && value >= low && value <= high;

export const flag: Rule = { accepts: (value) => typeof value === 'boolean', expected: 'a boolean' };

export const callback: Rule = { accepts: isFunction, expected: 'a function' };

export const count: Rule = {
  accepts: (value) => Number.isInteger(value) && isBetween(value, 1),
  expected: 'a whole number from 1',
};

export const duration: Rule = {
  accepts: (value) => isBetween(value, 0, Infinity),
  expected: 'milliseconds from 0',
};

export const timeLimit: Rule = {
  accepts: (value) => isBetween(value, Number.MIN_VALUE, Infinity),
  expected: 'milliseconds above 0',
  advice: 'For no limit, give Infinity',
};

export const listOf = (item: Rule): Rule => ({ accepts: Array.isArray, expected: 'an array', item });

/** An error in how the package is set up. It names the package, since its stack may be minified or lost. */
export const setUpError = (message: string): TypeError => new TypeError(`axios-attach-retry: ${message}`);

/** A database query may have a `then` too, but calling that would run the query. */
const isPromise = (value: unknown): value is Promise<unknown> => tagOf(value) === '[object Promise]';

/** Shows a value only if it is a number, since anything else may be a secret. */
function describe(value: unknown): string {
  if (typeof value === 'number' || value === null) return String(value);
  if (Array.isArray(value)) return 'array';
  return isPromise(value) ? 'promise' : typeof value;
}

/** The error for a bad option, or for a bad answer from one of the user's functions. */
export function badValue(name: string, expected: string, value: unknown, advice?: string): TypeError {
  // The value is dropped. If it is the promise of an async function, its rejection must not count as unhandled.
  if (isPromise(value)) value.catch(noop);
  return setUpError(`${name} must be ${expected}; got ${describe(value)}${advice ? `. ${advice}` : ''}`);
}

export function assertFunction(name: string, value: unknown): void {
  if (!isFunction(value)) throw badValue(name, 'a function', value);
}

export const unknownOption = (name: string, advice: string): TypeError =>
  setUpError(`Unknown option ${JSON.stringify(name)}; use ${advice}`);

const namesOf = (rules: Rules) =>
  Object.keys(rules)
    .filter((name) => isObject(rules[name]))
    .join(', ');

function check(name: string, value: unknown, rule: Rule): void {
  const { accepts, expected, advice, item } = copyFields(rule);
  if (!accepts(value)) throw badValue(name, expected, value, advice);
  // A rule with an `item` accepts only an array.
  if (item) (value as unknown[]).forEach((each, index) => check(`${name}[${index}]`, each, item));
}

/**
 * Checks `options` against `rules`, and lays those that are set over `base`. The result has no prototype, so an
 * option that isn't set can't be inherited.
 */
export function readOptions<Checked extends object>(
  base: Checked,
  options: unknown = {},
  rules: Rules,
): Checked {
  if (!isObject(options) || Array.isArray(options)) throw badValue('options', 'an object', options);
  const checked = copyFields(base);
  for (const [name, value] of Object.entries(copyFields(options))) {
    if (value === undefined) continue;
    const rule = hasOwn(rules, name) ? rules[name] : undefined;
    if (typeof rule !== 'object') throw unknownOption(name, rule ?? `one of ${namesOf(rules)}`);
    check(name, value, rule);
    Reflect.set(checked, name, value);
  }
  return checked;
}
