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

/** A fresh copy of a snapshot's value. */
export interface Restored {
  readonly value: unknown;
  /** False if it has an instance that had changed, and couldn't be imitated. */
  readonly isExact: boolean;
  /** Whether any instance in it has changed by now. */
  hasChanged(): boolean;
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

  get hasInstances(): boolean {
    return this.instances.size > 0;
  }

  get canRestore(): boolean {
    return !this.hasInstances || this.restore().isExact;
  }

  restore(): Restored {
    let isExact = true;
    const handedOut: { instance: unknown; json: string }[] = [];
    const value = copy(this.value, (original) => {
      const saved = this.instances.get(original);
      if (!saved) return original;
      const { json } = saved;
      const instance = toJson(original) === json ? original : copy(saved.imitation, imitate);
      const isSame = instance === original || toJson(instance) === json;
      isExact &&= isSame;
      handedOut.push({ instance, json });
      return isSame ? instance : original;
    });
    return {
      value,
      isExact,
      hasChanged: () => handedOut.some(({ instance, json }) => toJson(instance) !== json),
    };
  }
}
