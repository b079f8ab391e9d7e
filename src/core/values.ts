// Reading values that come from outside, whose types we can't trust.

export const noop = (): void => undefined;

export const identity = <Value>(value: Value): Value => value;

export const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

export const isFunction = (value: unknown): value is (...parameters: unknown[]) => unknown =>
  typeof value === 'function';

/**
 * Narrows a value from outside, such as something thrown, to the properties that we may read from it.
 * A value that has no properties becomes an empty object.
 */
export const asRecord = <Name extends PropertyKey>(
  value: unknown,
): Readonly<Partial<Record<Name, unknown>>> =>
  // Any object has such a shape, since each property may be missing and may be anything.
  (isObject(value) || isFunction(value) ? value : {}) as Partial<Record<Name, unknown>>;

/** The name of a value's class, as in `[object Promise]`. Unlike `instanceof`, it works across realms. */
export const tagOf = (value: unknown): string => Object.prototype.toString.call(value);

/** A string as it is, and anything else as the empty string. */
export const asString = (value: unknown): string => (typeof value === 'string' ? value : '');

/** `Object.hasOwn` is newer than ES2020. */
export const hasOwn = (object: object, key: PropertyKey): boolean =>
  Object.prototype.hasOwnProperty.call(object, key);

/** Whether a value is an array or an object literal, of any realm. axios copies just these when it merges configs. */
export function isLiteral(value: object): boolean {
  if (Array.isArray(value)) return true;
  const prototype = Reflect.getPrototypeOf(value);
  return prototype === Object.prototype || !prototype || !Reflect.getPrototypeOf(prototype);
}

/** MobX gives its arrays a `toJSON`, but they are arrays all the same. */
export const hasToJson = (value: object): boolean =>
  !Array.isArray(value) && asRecord<'toJSON'>(value).toJSON !== undefined;

export const isPromiseLike = (value: unknown): value is PromiseLike<unknown> =>
  isFunction(asRecord<'then'>(value).then);

/** Calls `next` with a value once that is there. Unlike `await`, it takes no tick if the value isn't a promise. */
export const andThen = <Value, Result>(
  value: Value | PromiseLike<Value>,
  next: (value: Value) => Result,
): Result | Promise<Awaited<Result>> =>
  // A promise of a promise is a promise of its value, which the typings of `then` don't know.
  isPromiseLike(value) ? (Promise.resolve(value).then(next) as Promise<Awaited<Result>>) : next(value);

/** What a function returns, or `undefined` if it throws. */
export function tryOrUndefined<Value>(run: () => Value): Value | undefined {
  try {
    return run();
  } catch {
    return undefined;
  }
}

/**
 * Copies an object's fields, with those that it inherits from a class or a template. Prototype pollution puts fields
 * on `Object.prototype`, so those are left out, and the copy has no prototype through which to see them.
 */
export function copyFields<Source extends object>(source: Source): Source {
  // The loop gives it the fields of a `Source`.
  const fields = Object.create(null) as Source;
  for (const key in source) {
    const isPollution = !hasOwn(source, key) && source[key] === Reflect.get(Object.prototype, key);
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

/** One property of any value. Safari can throw objects whose getters throw, which gives `undefined` here. */
export const getProperty = (value: unknown, name: string): unknown =>
  tryOrUndefined(() => asRecord(value)[name]);

/** The global object, for what the package's ESM and CJS builds share under a registered symbol. */
export const globals = globalThis as Record<symbol, unknown>;
