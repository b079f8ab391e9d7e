export const ignore = (): void => undefined;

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
