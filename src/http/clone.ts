// Clones of the values that requests are made of.
import { hasOwn, hasToJson, identity, isLiteral, isObject } from '../core/values.js';
import { cloneNodeForm } from '../node/index.js';

/** A new array, map, set or object, with the same members. */
export function shallowClone(container: object): object {
  if (Array.isArray(container)) return container.slice() as unknown[];
  const prototype = Reflect.getPrototypeOf(container);
  if (prototype === Object.prototype) return { ...container };
  if (container instanceof Map) return new Map(container);
  if (container instanceof Set) return new Set(container);
  // `Object.create` is typed as returning any.
  return Object.assign(Object.create(prototype) as object, container);
}

/** Puts `copyOf(member)` in the place of each member that is an object. */
function replaceMembers(container: object, copyOf: (member: object) => object): void {
  if (Array.isArray(container)) {
    for (let index = 0; index < container.length; index += 1) {
      const member: unknown = container[index];
      if (isObject(member)) container[index] = copyOf(member);
    }
  } else if (container instanceof Map) {
    for (const [key, member] of container) if (isObject(member)) container.set(key, copyOf(member));
  } else if (container instanceof Set) {
    const members = [...container];
    container.clear();
    for (const member of members) container.add(isObject(member) ? copyOf(member) : member);
  } else {
    // Any object can be indexed by its own keys.
    const fields = container as Record<string, unknown>;
    for (const key in fields) {
      const member = fields[key];
      if (isObject(member) && hasOwn(fields, key)) fields[key] = copyOf(member);
    }
  }
}

/** Says what a clone has in place of a leaf, which is an object that it doesn't go into. */
type CloneLeaf = (leaf: object) => object;

/**
 * A copy that visits each object once, however many others point at it. It goes into the objects that `isContainer`
 * accepts. `copies` remembers the objects that it has met, which takes half of the time. In a tree none is met twice,
 * so for one it may be `null`.
 */
export function deepClone<Value extends object>(
  root: Value,
  isContainer: (object: object) => boolean,
  cloneLeaf: CloneLeaf = identity,
  copies: Map<object, object> | null = new Map(),
): { copy: Value; isTree: boolean } {
  const unfinished: object[] = [];
  let isTree = true;

  function copyOf(member: object): object {
    const known = copies?.get(member);
    if (known) {
      isTree = false;
      return known;
    }
    const hasMembers = isContainer(member);
    const copy = hasMembers ? shallowClone(member) : cloneLeaf(member);
    if (hasMembers) unfinished.push(copy);
    copies?.set(member, copy);
    return copy;
  }

  // A copy is of the same kind as its original.
  const copy = copyOf(root) as Value;
  // The loop also visits what is added during it.
  for (const container of unfinished) replaceMembers(container, copyOf);
  return { copy, isTree };
}

/** Makes a deep copy of a value as it once was. */
export type Cloner<Value = unknown> = (cloneLeaf?: CloneLeaf) => Value;

/** Records a value, for any number of clones later. `keepLeaf` says what the record has in place of each leaf. */
export function clonerOf<Value>(
  value: Value,
  isContainer: (object: object) => boolean,
  keepLeaf: CloneLeaf,
): Cloner<Value> {
  if (!isObject(value)) return () => value;
  const { copy: kept, isTree } = deepClone(value, isContainer, keepLeaf);
  return (cloneLeaf) => deepClone(kept, isContainer, cloneLeaf, isTree ? null : new Map()).copy;
}

/** Whether none of an object's classes has a method. Methods can keep state where a copy can't reach it. */
function hasNoMethods(value: object): boolean {
  if (isLiteral(value)) return true;
  const prototype = Object.getPrototypeOf(value) as object; // Only a literal can have none.
  return Reflect.ownKeys(prototype).every((key) => key === 'constructor') && hasNoMethods(prototype);
}

/** Whether an object is nothing more than its members. React Native's FormData is a class around `_parts`. */
export const isPlainData = (value: object): boolean =>
  Array.isArray(value) ||
  (!hasToJson(value) &&
    (hasNoMethods(value) || value instanceof Map || value instanceof Set || '_parts' in value));

function cloneEntries<Value, Copy extends { append(name: string, value: Value): void }>(
  entries: Iterable<[string, Value]>,
  copy: Copy,
): Copy {
  for (const [name, value] of entries) copy.append(name, value);
  return copy;
}

/** A copy of a URL, a query, a form or a date; `undefined` for anything else. */
export function cloneBuiltIn(value: object): object | undefined {
  if (value instanceof URL) return new URL(value.href);
  // React Native's class can't be made from another, or from a string.
  if (value instanceof URLSearchParams) return cloneEntries(value, new URLSearchParams());
  if (value instanceof FormData) return cloneEntries(value, new FormData());
  if (!(value instanceof Date)) return cloneNodeForm(value);
  // A date may be of a subclass, such as one with a time zone.
  const date = Object.assign(new Date(Number(value)), value);
  Reflect.setPrototypeOf(date, Reflect.getPrototypeOf(value));
  return date;
}

/** Copies plain data and built-in objects. Anything else is shared: streams, binary data and instances. */
export const cloneData = <Value extends object>(value: Value, copies?: Map<object, object>): Value =>
  deepClone(value, isPlainData, (leaf) => cloneBuiltIn(leaf) ?? leaf, copies).copy;
