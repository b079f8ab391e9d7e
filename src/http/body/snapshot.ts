import { copy, hasToJson, type InstanceRule } from './copy.js';

/** A value as JSON; `undefined` for one that has none, such as one with a cycle. */
export function toJson(
  value: unknown,
  replacer?: (key: string, value: unknown) => unknown,
): string | undefined {
  try {
    return JSON.stringify(value, replacer);
  } catch {
    return undefined;
  }
}

function showMore(_: string, value: unknown): unknown {
  if (typeof value === 'bigint') return String(value);
  return value instanceof Map || value instanceof Set ? [...value] : value;
}

/** Text to tell by, later, whether a value has changed. It shows a little more than JSON does. */
export const fingerprint = (value: unknown): string | undefined => toJson(value, showMore);

/**
 * An object of the same class, with copies of the same fields. Private fields can't be copied, so it may not
 * work. Under a `toJSON`, the instances in those fields are shared, since they may lead to a whole database client.
 * So is whatever a hidden field holds, which often leads back here.
 */
const imitate: InstanceRule = (instance) => {
  const fields: PropertyDescriptorMap = Object.getOwnPropertyDescriptors(instance);
  for (const field of Object.values(fields)) {
    if ('value' in field && field.enumerable)
      field.value = copy<unknown>(field.value, hasToJson(instance) ? undefined : imitate);
  }
  return Object.create(Reflect.getPrototypeOf(instance), fields);
};

/** An instance of one of the application's classes, as it was. */
interface SavedInstance {
  readonly print: string | undefined;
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
 * stands for itself while it is unchanged, and after that an imitation takes its place, if that looks the same.
 */
export class Snapshot {
  /** The saved copy, to look at. */
  readonly value: unknown;
  private readonly instances = new Map<object, SavedInstance>();

  constructor(value: unknown) {
    this.value = copy(value, (instance) => {
      const print = fingerprint(instance);
      // One without a fingerprint has a cycle. It never seems to change, and is never imitated.
      this.instances.set(instance, { print, imitation: print === undefined ? undefined : imitate(instance) });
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
    const handedOut: { instance: unknown; print: string | undefined }[] = [];
    const value = copy(this.value, (original) => {
      const saved = this.instances.get(original);
      if (!saved) return original;
      const { print } = saved;
      const instance = fingerprint(original) === print ? original : copy(saved.imitation, imitate);
      const isSame = instance === original || fingerprint(instance) === print;
      isExact &&= isSame;
      handedOut.push({ instance, print });
      return isSame ? instance : original;
    });
    return {
      value,
      isExact,
      hasChanged: () => handedOut.some(({ instance, print }) => fingerprint(instance) !== print),
    };
  }
}
