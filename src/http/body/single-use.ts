import { isFunction, isObject, shapeOf } from '../../core/values.js';
import { canCopyNodeForm, isNodeForm } from './node-form.js';
import { isStream } from './streams.js';

/** A generator, or a file-like object whose own `stream()` may hand out the same stream each time. */
function mayReadOnce(value: object): boolean {
  const shape = shapeOf<'next' | 'stream' | typeof Symbol.iterator>(value);
  if (isFunction(shape.next) && isFunction(shape[Symbol.iterator])) return true;
  return isFunction(shape.stream) && shape.stream !== Reflect.get(Blob.prototype, 'stream');
}

/** What a form or a collection holds. axios turns any other object's fields into a form, if it is asked to. */
function membersOf(value: object): unknown[] {
  // `form-data` wraps each stream, and keeps it as the wrapper's source.
  if (isNodeForm(value)) return value._streams.map((part) => shapeOf<'source'>(part).source);
  const { forEach } = shapeOf<'forEach'>(value);
  // React Native's FormData can't be walked, but has its parts as a field.
  if (!isFunction(forEach)) return Object.values(value);
  const members: unknown[] = [];
  forEach.call(value, (member: unknown) => members.push(member));
  return members;
}

/** Every object in a body, but none inside a stream or, with `trustsToJson`, inside an object that has a `toJSON`. */
function objectsIn(body: unknown, trustsToJson: boolean): object[] {
  const found = new Set([body]);
  // A set's loop also visits what is added during it.
  for (const value of found) {
    if (!isObject(value) || ArrayBuffer.isView(value) || (trustsToJson && 'toJSON' in value)) continue;
    if (isStream(value) && !isNodeForm(value)) continue;
    for (const member of membersOf(value)) if (isObject(member)) found.add(member);
  }
  return [...found].filter(isObject);
}

/**
 * Whether sending a body uses up any part of it. If the body went out as text, an object with a `toJSON` spoke
 * for itself, and what it holds inside doesn't matter.
 */
export const isSingleUse = (body: unknown, { wentAsText = false } = {}): boolean =>
  objectsIn(body, wentAsText).some((part) =>
    isNodeForm(part) ? !canCopyNodeForm(part) : isStream(part) || mayReadOnce(part),
  );

/** Refuses a body from `body()` with a stream that an earlier attempt has read. `sent` collects those streams. */
export function assertUnsent(body: unknown, sent: WeakSet<object>): void {
  for (const stream of objectsIn(body, true).filter(isStream)) {
    if (sent.has(stream))
      throw new TypeError('This stream was sent already; body() must make a new one each time');
    sent.add(stream);
  }
}
