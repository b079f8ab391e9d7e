// Instances of the application's classes. Their private state can be neither read nor copied.
import { isObject, tryOrUndefined } from '../../core/values.js';
import { membersOf, objectsIn } from '../../http/body.js';
import { cloneBuiltIn, cloneData, clonerOf, hasToJson, isPlainData } from '../../http/clone.js';
import { isStream } from '../../http/streams.js';

/** A value as JSON; `undefined` for one that has none, such as one with a cycle. */
export const toJson = (value: unknown): string | undefined => tryOrUndefined(() => JSON.stringify(value));

/** Whether an object that isn't plain data is of one of the application's classes, and not a buffer or a `Blob`, say. */
export const isInstance = (value: object): boolean =>
  !Array.isArray(value) &&
  !isStream(value) &&
  !ArrayBuffer.isView(value) &&
  (hasToJson(value) || /Object]|Error]/.test(Object.prototype.toString.call(value)));

/** All that can be seen of some instances from outside: their fields, and what their `toJSON` or `toString` says. */
export function fingerprintOf(instances: readonly object[]): string {
  const objects = objectsIn(instances, true);
  const indexes = new Map(objects.map((object, index) => [object, index]));
  const show = (member: unknown) => (isObject(member) ? indexes.get(member) : typeof member + String(member));
  const fingerprints = objects.map((object) => {
    if (!isInstance(object)) return membersOf(object).map(show);
    if (hasToJson(object)) return toJson(object);
    // eslint-disable-next-line @typescript-eslint/no-base-to-string -- it may have a `toString` of its own
    return [tryOrUndefined(() => String(object)), membersOf(object).map(show)];
  });
  return JSON.stringify(fingerprints);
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
