import { isObject } from '../core/values.js';
import { copyBuiltIn, isPlainData, snapshot, type Snapshot } from '../http/copy.js';
import { imitatorOf, isInstance, outlineOf, toJson } from './instances.js';

/** A copy of an original, for one attempt or one hook. */
export interface Copy {
  readonly value: unknown;
  /** The instances of the application's classes that it was handed out with, if there are any. */
  readonly instances?: readonly object[] | undefined;
  /** One of those had changed, and couldn't be imitated. */
  readonly isInexact?: boolean | undefined;
}

/** The instances in a value, and what was recorded of them. */
interface Instances {
  readonly own: readonly object[];
  readonly outline: string;
  readonly imitate: () => object[];
}

/**
 * A request's body or query as it was when the call began, whatever is done to the caller's objects later.
 *
 * Copying a large body takes longer than sending it, so nothing is kept until someone asks for a copy. Until then,
 * the JSON that was sent is the record. An instance of a class may have private state, so it stands for itself while
 * it looks unchanged. After that, an imitation takes its place.
 */
export class Original {
  /** Gives the caller's own value until it is kept, and then a copy. */
  read: Snapshot;
  isObject: boolean;
  isKept = false;
  /** What the caller's own value went out as. */
  json: string | undefined;
  #instances: Instances | undefined;
  /** Whether the instances had been edited when they were first sent. */
  #wasEditedAtFirst: boolean | undefined;

  constructor(value: unknown) {
    this.read = () => value;
    this.isObject = isObject(value);
  }

  keep(): void {
    if (this.isKept) return;
    const { json } = this;
    const value = this.read();
    if (json !== undefined) this.#wasEditedAtFirst = false;
    this.replace(json === undefined || toJson(value) === json ? value : JSON.parse(json));
  }

  /** Makes this value the original from now on. */
  replace(value: unknown): void {
    const own: object[] = [];
    this.isKept = true;
    this.isObject = isObject(value);
    this.read = snapshot(value, isPlainData, (leaf) => {
      const copy = copyBuiltIn(leaf);
      if (!copy && isInstance(leaf)) own.push(leaf);
      return copy ?? leaf;
    });
    this.#instances = own.length > 0 ? { own, outline: outlineOf(own), imitate: imitatorOf(own) } : undefined;
  }

  copy(): Copy {
    this.keep();
    const { standIns, isInexact } = this.#standIns();
    const value = this.read((leaf) => standIns?.get(leaf) ?? copyBuiltIn(leaf) ?? leaf);
    return { value, instances: standIns && [...standIns.values()], isInexact };
  }

  /** Whether another attempt could be given the value as it was. */
  canRestore(): boolean {
    return !this.#standIns().isInexact;
  }

  /**
   * Refuses a retry that might carry a change of the caller's. An instance that stands for itself is open to the
   * caller as well as to the interceptors, so an edit that only some attempts have could be the work of either.
   */
  checkBeforeSending({ instances, isInexact }: Copy): void {
    if (!instances) return;
    const wasEdited = !this.#looksAsItDid(instances);
    const isRetry = this.#wasEditedAtFirst !== undefined;
    this.#wasEditedAtFirst ??= wasEdited;
    if (isRetry && (isInexact || wasEdited !== this.#wasEditedAtFirst)) {
      throw new TypeError("The request can't be retried, because an instance of a class in it has changed");
    }
  }

  /** For each instance, the object that a copy is to have: itself, or if need be an imitation. */
  #standIns(): { standIns?: Map<object, object>; isInexact?: boolean } {
    if (!this.#instances) return {};
    const { own, imitate } = this.#instances;
    const candidates = this.#looksAsItDid(own) ? own : imitate();
    const isInexact = !this.#looksAsItDid(candidates);
    const chosen = isInexact ? own : candidates;
    return {
      standIns: new Map(own.map((instance, index) => [instance, chosen[index] ?? instance])),
      isInexact,
    };
  }

  #looksAsItDid(instances: readonly object[]): boolean {
    return outlineOf(instances) === this.#instances?.outline;
  }
}
