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
  const { forEach } = shapeOf<'forEach'>(value);
  // React Native's FormData can't be walked, but has its parts as a field.
  if (!isFunction(forEach)) return Object.values(value);
  const members: unknown[] = [];
  forEach.call(value, (member: unknown) => members.push(member));
  return members;
}

/**
 * Whether sending a body uses up any part of it. If the body went out as text, an object with a `toJSON` spoke
 * for itself, and what it holds inside doesn't matter.
 */
export function isSingleUse(body: unknown, { wentAsText = false } = {}): boolean {
  const seen = new Set<object>();
  function check(value: unknown): boolean {
    if (!isObject(value) || seen.has(value) || ArrayBuffer.isView(value)) return false;
    seen.add(value);
    if (isNodeForm(value)) return !canCopyNodeForm(value);
    if (isStream(value) || mayReadOnce(value)) return true;
    return !(wentAsText && 'toJSON' in value) && membersOf(value).some(check);
  }
  return check(body);
}

/** Refuses a stream that the call's last attempt has read, and that would now go out empty. */
export function assertUnsent(body: unknown, lastBody: unknown): void {
  if (body === lastBody && isStream(body)) {
    throw new TypeError('This stream was sent already; body() must make a new one each time');
  }
}
