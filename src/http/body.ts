import { field } from '../core/options.js';
import { isStream } from './release.js';

/** The parts that we use of the `form-data` package, whose forms are streams. */
interface NodeForm {
  constructor: new () => NodeForm;
  /** A header, a value and a footer for each part. Sending the form empties it. */
  _streams: unknown[];
  _released: boolean;
  _boundary: string;
  getBoundary(): string;
  append(name: string, value: unknown, options: { header: unknown }): void;
}

const isNodeForm = (value: unknown): value is NodeForm => Array.isArray(field(value, '_streams'));

/** `getBuffer()` would do, but it copies every byte, and takes quadratic time in the number of parts. */
function copyNodeForm(form: NodeForm): NodeForm {
  const twin = new form.constructor();
  twin._boundary = form.getBoundary();
  for (let index = 0; index < form._streams.length; index += 3) {
    twin.append('', form._streams[index + 1], { header: form._streams[index] });
  }
  return twin;
}

/** Whether a prototype chain ends in `Object.prototype`, of any realm, and has no methods of its own. */
function isBehaviourless(prototype: unknown): boolean {
  if (prototype === Object.prototype) return true;
  const parent: unknown = prototype && Object.getPrototypeOf(prototype);
  return !parent || (Object.getOwnPropertyNames(prototype).length < 2 && isBehaviourless(parent));
}

/** Whether a value is nothing more than its properties. A class with methods may hide state from a copy. */
const isData = (value: object): boolean =>
  Array.isArray(value) || isBehaviourless(Object.getPrototypeOf(value));

export const isObject = (value: unknown): value is object => typeof value === 'object' && value !== null;

/** Whether sending a body uses it up. axios turns an object with streams in it into a form. */
export function holdsStream(body: unknown, seen = new Set<unknown>()): boolean {
  if (!isObject(body) || seen.has(body)) return false;
  seen.add(body);
  if (isNodeForm(body)) return body._released || body._streams.some(isStream);
  if (isStream(body)) return true;
  return (
    !ArrayBuffer.isView(body) &&
    !('toJSON' in body) &&
    Object.values(body).some((value) => holdsStream(value, seen))
  );
}

/** A copy with the same prototype and the same properties, symbols included. */
export function shallowCopy<Value extends object>(value: Value): Value {
  const prototype = Reflect.getPrototypeOf(value);
  // `Object.create` is typed as returning any.
  return prototype === Object.prototype
    ? { ...value }
    : Object.assign(Object.create(prototype) as object, value);
}

/** A copy of an object that is known to be no more than its properties, and of each of those. */
export function copyProperties(value: object, copies = new Map<unknown, unknown>()): object {
  const twin = Array.isArray(value) ? value.slice() : shallowCopy(value);
  copies.set(value, twin);
  // An array, too, can be indexed by its keys.
  const slots = twin as Record<string | number, unknown>;
  for (const key of Array.isArray(twin) ? twin.keys() : Object.keys(twin)) {
    const inner = slots[key];
    if (isObject(inner)) slots[key] = copy(inner, copies);
  }
  return twin;
}

function copyObject(value: object, copies: Map<unknown, unknown>): unknown {
  // React Native's FormData is a class around `_parts`.
  if (isData(value) || '_parts' in value) return copyProperties(value, copies);
  if (isNodeForm(value)) return holdsStream(value) ? value : copyNodeForm(value);
  if (value instanceof URLSearchParams) return new URLSearchParams(value.toString());
  if (!(value instanceof FormData)) return value;
  const form = new FormData();
  for (const [name, part] of value) form.append(name, part);
  return form;
}

/** Copies whatever can be edited in place or used up: data, forms and query strings. The rest is shared. */
export function copy<Value>(value: Value, copies = new Map<unknown, unknown>()): Value {
  // Every branch returns the kind of value that it was given.
  return isObject(value) ? ((copies.get(value) ?? copyObject(value, copies)) as Value) : value;
}
