// Finding the parts of a body that sending uses up.
import { setUpError } from '../core/options.js';
import { asRecord, hasToJson, isFunction, isObject } from '../core/values.js';
import { canCloneNodeForm, streamsInNodeForm } from '../node/index.js';
import { isStream } from './streams.js';

/** A generator, or a file-like object whose own `stream()` may hand out the same stream each time. */
function mayReadOnce(value: object): boolean {
  const shape = asRecord<'next' | 'stream' | typeof Symbol.iterator>(value);
  if (isFunction(shape.next) && isFunction(shape[Symbol.iterator])) return true;
  return isFunction(shape.stream) && shape.stream !== Reflect.get(Blob.prototype, 'stream');
}

/** The keys and the values that an object, a collection or a form holds. */
export function membersOf(value: object): unknown[] {
  if (ArrayBuffer.isView(value)) return [];
  if (isStream(value)) return streamsInNodeForm(value) ?? [];
  const { forEach } = asRecord<'forEach'>(value);
  const members: unknown[] = [];
  // React Native's FormData can't be walked, but has its parts as a field.
  if (isFunction(forEach)) forEach.call(value, (member: unknown, key: unknown) => members.push(key, member));
  else for (const key of Object.keys(value)) members.push(key, Reflect.get(value, key));
  return members;
}

/** Every object in a value, once. With `trustsToJson`, what is inside an object that has a `toJSON` is left out. */
export function objectsIn(value: unknown, trustsToJson: boolean): object[] {
  const found = new Set([value].filter(isObject));
  // A set's loop also visits what is added during it.
  for (const object of found) {
    if (trustsToJson && hasToJson(object)) continue;
    for (const member of membersOf(object)) if (isObject(member)) found.add(member);
  }
  return [...found];
}

/**
 * Whether sending a body uses up any part of it. If the body went out as text, an object with a `toJSON` spoke
 * for itself, and what it holds inside doesn't matter.
 */
export const isSingleUse = (body: unknown, wentAsText = false): boolean =>
  objectsIn(body, wentAsText).some((part) => (isStream(part) ? !canCloneNodeForm(part) : mayReadOnce(part)));

/** The streams in a body, at any depth, except inside an object that has a `toJSON`. */
export const streamsIn = (body: unknown): object[] => objectsIn(body, true).filter(isStream);

/** Refuses a stream from `body()` that an earlier attempt has read. `sent` collects those streams. */
export function assertUnsent(streams: object[], sent: WeakSet<object>): void {
  for (const stream of streams) {
    if (sent.has(stream))
      throw setUpError('This stream was sent already; body() must make a new one each time');
    sent.add(stream);
  }
}
