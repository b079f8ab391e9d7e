// How we tell that an instance of one of the application's classes has changed, and what we send in its place. Its private
// state can be neither read nor copied.
import { hasToJson, isObject, tagOf, tryOrUndefined } from '../../core/values.js';
import { membersOf, objectsIn } from '../../http/body.js';
import { cloneBuiltIn, cloneData, clonerOf, isPlainData } from '../../http/clone.js';
import { isStream } from '../../http/streams.js';

/** A value as JSON; `undefined` for one that has none, such as one with a cycle. */
export const toJson = (value: unknown): string | undefined => tryOrUndefined(() => JSON.stringify(value));

/** Whether an object that isn't plain data is of one of the application's classes, and not a buffer or a `Blob`, say. */
export const isInstance = (value: object): boolean =>
  !Array.isArray(value) &&
  !isStream(value) &&
  !ArrayBuffer.isView(value) &&
  (hasToJson(value) || /Object]|Error]/.test(tagOf(value)));

/** All that can be seen of a value from outside, as a flat list that has no object in it. */
export type Fingerprint = readonly unknown[];

/** Marks the start of an object's members, or a reference to an object, which the object's number follows. */
const OBJECT = Symbol();

/** The fields of every object in a value, and what the `toJSON` or the `toString` of each instance says. */
export function fingerprintOf(value: object): Fingerprint {
  const fingerprint: unknown[] = [];
  const numbers = new Map([[value, 0]]);
  function add(member: unknown): void {
    if (!isObject(member)) {
      fingerprint.push(member);
      return;
    }
    if (!numbers.has(member)) numbers.set(member, numbers.size);
    fingerprint.push(OBJECT, numbers.get(member));
  }
  // A map's loop also visits what is added during it.
  for (const object of numbers.keys()) {
    fingerprint.push(OBJECT);
    if (hasToJson(object)) {
      if (isInstance(object)) fingerprint.push(toJson(object));
      continue;
    }
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it may have a `toString` of its own
    if (isInstance(object)) fingerprint.push(tryOrUndefined(() => String(object)));
    membersOf(object).forEach(add);
  }
  return fingerprint;
}

export const isSameFingerprint = (one: Fingerprint, other: Fingerprint | undefined): boolean =>
  one.length === other?.length && one.every((item, index) => Object.is(item, other[index]));

/** Whether the source of an object's class shows `#private` fields, as they are written or as a compiler leaves them. */
function hasPrivateFields(object: object): boolean {
  const prototype = Reflect.getPrototypeOf(object);
  return (
    prototype !== null &&
    (/\.#|PrivateField/.test(String(prototype.constructor)) || hasPrivateFields(prototype))
  );
}

/** Whether interceptors have made something else of an instance that has private fields, and so left it out of `sent`. */
export function hasReplacedPrivateInstance(instances: readonly object[], sent: unknown): boolean {
  const kept = new Set(objectsIn(sent, true));
  const dropped = instances.filter((instance) => !kept.has(instance));
  return objectsIn(dropped, true).some((object) => !hasToJson(object) && hasPrivateFields(object));
}

/**
 * An object with a `toJSON` is cloned only if that works. The instances in its fields are shared, since they
 * may lead to a whole database client.
 */
function cloneModel(model: object, copies: Map<object, object>): object {
  const clone = cloneData({ ...model }, copies);
  Reflect.setPrototypeOf(clone, Reflect.getPrototypeOf(model));
  return toJson(clone) === toJson(model) ? clone : model;
}

/** Clones the leaves. It remembers what it has cloned, since several models may share a large field. */
function leafCloner(): (leaf: object) => object {
  const copies = new Map<object, object>();
  return (leaf) => cloneBuiltIn(leaf) ?? (isInstance(leaf) ? cloneModel(leaf, copies) : leaf);
}

/** Records some instances. The result makes, for each, an object of the same class with copies of the same fields. */
export function instanceClonerOf(instances: object[]): () => object[] {
  const hasFields = (object: object) => isPlainData(object) || (isInstance(object) && !hasToJson(object));
  const clone = clonerOf(instances, hasFields, leafCloner());
  return () => clone(leafCloner());
}
