import { copy, hasToJson, type InstanceRule } from './copy.js';

/** A value as JSON, to tell later whether it has changed. It is `undefined` for one that has no JSON. */
export function toJson(value: unknown): string | undefined {
  try {
    return JSON.stringify(value);
  } catch {
    return undefined;
  }
}

/**
 * An object of the same class, with copies of the same fields. Private fields can't be copied, so it may not
 * work. Under a `toJSON`, the instances in those fields are shared, since they may lead to a whole database client.
 */
const imitate: InstanceRule = (instance) => {
  const fields: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(instance);
  for (const field of Object.values(fields)) {
    if ('value' in field) field.value = copy<unknown>(field.value, hasToJson(instance) ? undefined : imitate);
  }
  return Object.create(Reflect.getPrototypeOf(instance), fields);
};

/** An instance of one of the application's classes, as it was. */
interface SavedInstance {
  readonly json: string;
  readonly imitation: unknown;
}

/**
 * A value as it was at one moment, whatever is done to it later. Plain data is copied. An instance of a class
 * stands for itself while it is unchanged, and after that an imitation takes its place, if that gives the same JSON.
 */
export class Snapshot {
  /** The saved copy, to look at. */
  readonly value: unknown;
  private readonly instances = new Map<object, SavedInstance>();

  constructor(value: unknown) {
    this.value = copy(value, (instance) => {
      const json = toJson(instance);
      if (json !== undefined) this.instances.set(instance, { json, imitation: imitate(instance) });
      return instance;
    });
  }

  /** A fresh copy. `isExact` is false if it has an instance that has changed and can't be imitated. */
  restore(): { readonly value: unknown; readonly isExact: boolean } {
    let isExact = true;
    const value = copy(this.value, (instance) => {
      const saved = this.instances.get(instance);
      if (!saved || toJson(instance) === saved.json) return instance;
      const imitation = copy(saved.imitation, imitate);
      if (toJson(imitation) === saved.json) return imitation;
      isExact = false;
      return instance;
    });
    return { value, isExact };
  }
}
