// Copies of the values that requests are made of.
import { isObject } from '../core/values.js';
import { copyNodeForm } from '../node/index.js';

/** An object with the same prototype and the same properties. */
export function shallowCopy<Value extends object>(value: Value): Value {
  const prototype = Reflect.getPrototypeOf(value);
  if (prototype === Object.prototype) return { ...value };
  // `Object.create` is typed as returning any.
  return Object.assign(Object.create(prototype) as object, value);
}

/** A new array, map, set or object, with the same members. */
function copyContainer(container: object): object {
  if (Array.isArray(container)) return container.slice() as unknown[];
  if (container instanceof Map) return new Map(container);
  return container instanceof Set ? new Set(container) : shallowCopy(container);
}

/** Puts `copyOf(member)` in the place of each member that is an object. */
function replaceMembers(container: object, copyOf: (member: unknown) => unknown): void {
  if (Array.isArray(container)) {
    for (let index = 0; index < container.length; index += 1) {
      if (isObject(container[index])) container[index] = copyOf(container[index]);
    }
  } else if (container instanceof Map) {
    for (const [key, member] of container) container.set(key, copyOf(member));
  } else if (container instanceof Set) {
    const members = [...container];
    container.clear();
    for (const member of members) container.add(copyOf(member));
  } else {
    // Any object can be indexed by its own keys.
    const fields = container as Record<string, unknown>;
    for (const key in fields) {
      if (isObject(fields[key]) && Object.hasOwn(fields, key)) fields[key] = copyOf(fields[key]);
    }
  }
}

/**
 * A deep copy, which visits each object once however many others point at it. It goes into the objects that
 * `isContainer` accepts, and `copyLeaf` says what stands for each of the rest.
 */
export function deepCopy<Value>(
  value: Value,
  isContainer: (object: object) => boolean,
  copyLeaf: (object: object) => unknown = (object) => object,
): Value {
  if (!isObject(value)) return value;
  const copies = new Map<object, unknown>();
  const unfinished: object[] = [];

  function copyOf(member: unknown): unknown {
    if (!isObject(member)) return member;
    const known = copies.get(member);
    if (known) return known;
    const container = isContainer(member) ? copyContainer(member) : undefined;
    if (container) unfinished.push(container);
    const copy = container ?? copyLeaf(member);
    copies.set(member, copy);
    return copy;
  }

  const root = copyOf(value);
  // The loop also visits what is added during it.
  for (const container of unfinished) replaceMembers(container, copyOf);
  // A copy is of the same kind as its original.
  return root as Value;
}

/** Whether a value is an array or an object literal, of any realm. axios copies just these when it merges configs. */
export function isLiteral(value: object): boolean {
  const prototype = Reflect.getPrototypeOf(value);
  return Array.isArray(value) || !prototype || !Reflect.getPrototypeOf(prototype);
}

/** Whether none of an object's classes has a method. Methods can keep state where a copy can't reach it. */
function hasNoMethods(value: object): boolean {
  if (isLiteral(value)) return true;
  const prototype = Object.getPrototypeOf(value) as object; // Only a literal can have none.
  return Reflect.ownKeys(prototype).every((key) => key === 'constructor') && hasNoMethods(prototype);
}

export const hasToJson = (value: object): boolean => 'toJSON' in value;

/** Whether an object is nothing more than its members. React Native's FormData is a class around `_parts`. */
export const isPlainData = (value: object): boolean =>
  (hasNoMethods(value) && !hasToJson(value)) ||
  value instanceof Map ||
  value instanceof Set ||
  '_parts' in value;

function copyEntries<Value, Copy extends { append(name: string, value: Value): void }>(
  entries: Iterable<[string, Value]>,
  copy: Copy,
): Copy {
  for (const [name, value] of entries) copy.append(name, value);
  return copy;
}

/** A copy of a URL, a query, a form or a date; `undefined` for anything else. */
export function copyBuiltIn(value: object): object | undefined {
  if (value instanceof URL) return new URL(value.href);
  // React Native's class can't be made from another, or from a string.
  if (value instanceof URLSearchParams) return copyEntries(value, new URLSearchParams());
  if (value instanceof FormData) return copyEntries(value, new FormData());
  if (!(value instanceof Date)) return copyNodeForm(value);
  // A date may be of a subclass, such as one with a time zone.
  const date = Object.assign(new Date(Number(value)), value);
  Reflect.setPrototypeOf(date, Reflect.getPrototypeOf(value));
  return date;
}

/** Copies plain data and built-in objects. By default anything else is shared: streams, binary data and instances. */
export const copyData = <Value>(value: Value, copyOther = (other: object): unknown => other): Value =>
  deepCopy(value, isPlainData, (leaf) => copyBuiltIn(leaf) ?? copyOther(leaf));
