// Copies of the values that requests are made of.
import { isObject } from '../../core/values.js';
import { canCopyNodeForm, copyNodeForm, isNodeForm } from './node-form.js';
import { isStream } from './streams.js';

/** Says what stands in a copy for an instance of one of the application's classes. */
export type InstanceRule = (instance: object) => unknown;

const share: InstanceRule = (instance) => instance;

/** Whether a prototype chain ends in `Object.prototype`, of any realm, and has no methods of its own. */
function hasNoMethods(prototype: object | null): boolean {
  if (prototype === Object.prototype || prototype === null) return true;
  const parent = Reflect.getPrototypeOf(prototype);
  return (
    !parent || (Reflect.ownKeys(prototype).every((key) => key === 'constructor') && hasNoMethods(parent))
  );
}

export const hasToJson = (value: object): boolean => 'toJSON' in value;

/** Whether a value is nothing more than its properties. Methods can hide state from a copy. */
const isPlainData = (value: object): boolean =>
  (Array.isArray(value) || hasNoMethods(Reflect.getPrototypeOf(value))) && !hasToJson(value);

/** An object with the same prototype and the same properties. */
export function shallowCopy<Value extends object>(value: Value): Value {
  const prototype = Reflect.getPrototypeOf(value);
  if (prototype === Object.prototype) return { ...value };
  // `Object.create` is typed as returning any.
  return Object.assign(Object.create(prototype) as object, value);
}

/** One deep copy in the making. */
class Copier {
  /** The objects that enclose the one being copied, and their copies. A cycle leads back to one of them. */
  private readonly originals: object[] = [];
  private readonly copies: object[] = [];

  constructor(private readonly onInstance: InstanceRule) {}

  copy(value: unknown): unknown {
    if (!isObject(value)) return value;
    const depth = this.originals.indexOf(value);
    if (depth >= 0) return this.copies[depth];
    // React Native's FormData is a class around `_parts`.
    return isPlainData(value) || '_parts' in value ? this.copyProperties(value) : this.copyOther(value);
  }

  private copyProperties(value: object): object {
    const copy = Array.isArray(value) ? value.slice() : shallowCopy(value);
    this.originals.push(value);
    this.copies.push(copy);
    if (Array.isArray(copy)) {
      for (let index = 0; index < copy.length; index += 1) copy[index] = this.copy(copy[index]);
    } else {
      // Any object can be indexed by its own keys.
      const fields = copy as Record<string, unknown>;
      for (const key in fields) if (isObject(fields[key])) fields[key] = this.copy(fields[key]);
    }
    this.originals.pop();
    this.copies.pop();
    return copy;
  }

  private copyCollection(value: Map<unknown, unknown> | Set<unknown>): object {
    const copy = value instanceof Map ? new Map() : new Set();
    this.originals.push(value);
    this.copies.push(copy);
    value.forEach((member, key) =>
      copy instanceof Map ? copy.set(key, this.copy(member)) : copy.add(this.copy(member)),
    );
    this.originals.pop();
    this.copies.pop();
    return copy;
  }

  private copyOther(value: object): unknown {
    if (isNodeForm(value)) return canCopyNodeForm(value) ? copyNodeForm(value) : value;
    if (isStream(value) || ArrayBuffer.isView(value)) return value;
    if (value instanceof URL) return new URL(value.href);
    // React Native's class can't be made from another, or from a string.
    if (value instanceof URLSearchParams) return copyEntries(value, new URLSearchParams());
    if (value instanceof FormData) return copyEntries(value, new FormData());
    if (value instanceof Map || value instanceof Set) return this.copyCollection(value);
    const kind = Object.prototype.toString.call(value);
    if (kind === '[object Date]') return copyDate(value);
    // What is left is a class of the application's, or one of the platform's, such as `Blob`.
    return kind === '[object Object]' || kind === '[object Error]' || hasToJson(value)
      ? this.onInstance(value)
      : value;
  }
}

function copyEntries<Value, Copy extends { append(name: string, value: Value): void }>(
  entries: Iterable<[string, Value]>,
  copy: Copy,
): Copy {
  for (const [name, value] of entries) copy.append(name, value);
  return copy;
}

/** A date may be of a subclass, such as one with a time zone. */
function copyDate(date: object): Date {
  const copy = Object.assign(new Date(Number(date)), date);
  Reflect.setPrototypeOf(copy, Reflect.getPrototypeOf(date));
  return copy;
}

/** Copies whatever can be edited in place or used up. Streams and binary data are shared, and so by default are instances. */
export function copy<Value>(value: Value, onInstance = share): Value {
  // Every branch returns the kind of value that it was given.
  return isObject(value) ? (new Copier(onInstance).copy(value) as Value) : value;
}

/** Copies only arrays and object literals, as axios does when it merges a config. `copies` guards against cycles. */
export function copyLiterals(value: unknown, copies = new Map<object, object>()): unknown {
  if (!isObject(value)) return value;
  const prototype = Reflect.getPrototypeOf(value);
  const isLiteral = Array.isArray(value) || !prototype || !Reflect.getPrototypeOf(prototype);
  if (!isLiteral || copies.has(value)) return copies.get(value) ?? value;
  const copied: object = Array.isArray(value) ? value.slice() : shallowCopy(value);
  copies.set(value, copied);
  for (const [key, member] of Object.entries(copied)) Reflect.set(copied, key, copyLiterals(member, copies));
  return copied;
}
