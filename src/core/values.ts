// Reading values that come from outside, whose types we can't trust.

export const ignore = (): void => undefined;

export const same = <Value>(value: Value): Value => value;

export const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

export const isFunction = (value: unknown): value is (...parameters: unknown[]) => unknown =>
  typeof value === 'function';

/**
 * Narrows a value from outside, such as something thrown, to the properties that we may read from it.
 * A value that has no properties becomes an empty object.
 */
export const shapeOf = <Name extends PropertyKey>(value: unknown): Readonly<Partial<Record<Name, unknown>>> =>
  // Any object has such a shape, since each property may be missing and may be anything.
  (isObject(value) || isFunction(value) ? value : {}) as Partial<Record<Name, unknown>>;

/** A string as it is, and anything else as the empty string. */
export const textOf = (value: unknown): string => (typeof value === 'string' ? value : '');

export const isPromiseLike = (value: unknown): value is PromiseLike<unknown> =>
  isFunction(shapeOf<'then'>(value).then);

/** What a function returns, or `undefined` if it throws. */
export function unlessThrown<Value>(run: () => Value): Value | undefined {
  try {
    return run();
  } catch {
    return undefined;
  }
}

/**
 * The fields of an object, with those that it inherits from a class or a template, in an object that has no
 * prototype. What an attacker has put on `Object.prototype` is neither copied, nor seen through the result.
 */
export function fieldsOf<Source extends object>(source: Source): Source {
  // It is about to have the same fields.
  const fields = Object.create(null) as Source;
  for (const key in source) {
    const isPollution = !Object.hasOwn(source, key) && source[key] === Reflect.get(Object.prototype, key);
    if (!isPollution) fields[key] = source[key];
  }
  return fields;
}

/** Sets a property that loggers and copies pass over, because it isn't enumerable. */
export function setHidden(target: object, key: PropertyKey, value: unknown): void {
  // A `get` inherited from a polluted `Object.prototype` would make the descriptor invalid.
  const descriptor = { __proto__: null, value, writable: true, configurable: true };
  Reflect.defineProperty(target, key, descriptor);
}
