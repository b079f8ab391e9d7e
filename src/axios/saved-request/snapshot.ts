import { isObject } from '../../core/values.js';
import { cloneBuiltIn, clonerOf, isPlainData, type Cloner } from '../../http/clone.js';
import {
  fingerprintOf,
  instanceClonerOf,
  isInstance,
  isSameFingerprint,
  hasReplacedPrivateInstance,
  toJson,
  type Fingerprint,
} from './fingerprint.js';

/** A copy of a snapshot, for one attempt or for the hooks. */
export interface Copy {
  readonly value: unknown;
  /** The instances of the application's classes that it has, or the clones in their place. */
  readonly instances: readonly object[];
  /** False if an instance had changed, and couldn't be cloned as it was. */
  readonly isExact: boolean;
}

export const plainCopy = (value: unknown): Copy => ({ value, instances: [], isExact: true });

/**
 * A request's body or query as it was when the call began, whatever is done to the caller's objects later.
 *
 * Copying a large body takes longer than sending it, so nothing is kept until someone asks for a copy. Until then,
 * the JSON that was sent is the record.
 *
 * An instance of a class can't be cloned for sure, since it may have private state. So we take its fingerprint, which is
 * how it looks from outside, and a copy has the instance itself for as long as that holds. After that, a copy has a
 * clone: an object of the same class, with the fields that the instance had.
 */
export class Snapshot {
  /** Gives the caller's own value until it is kept, and then a copy. */
  read: Cloner;
  isObject: boolean;
  isKept = false;
  /** What axios makes of the value, if that is known to be JSON. */
  json: string | undefined;
  /** Whether interceptors edited the instances on their way to the first attempt; `undefined` before that attempt. */
  wasFirstEdited: boolean | undefined;
  instances: object[] = [];
  private fingerprint: Fingerprint | undefined;
  /** The fingerprint of what the first attempt's interceptors made from private fields, if they did. */
  private firstReplacement: Fingerprint | undefined;
  private cloneInstances: (() => object[]) | undefined;

  constructor(value: unknown) {
    this.read = () => value;
    this.isObject = isObject(value);
  }

  /** Stops depending on the caller's objects. */
  keep(): void {
    if (this.isKept) return;
    const instances: object[] = [];
    this.isKept = true;
    this.read = clonerOf(this.read(), isPlainData, (leaf) => {
      const clone = cloneBuiltIn(leaf);
      if (!clone && isInstance(leaf)) instances.push(leaf);
      return clone ?? leaf;
    });
    if (instances.length === 0) return;
    this.instances = instances;
    this.fingerprint = fingerprintOf(instances);
    this.cloneInstances = instanceClonerOf(instances);
  }

  copy(): Copy {
    // A fingerprint takes time, and nothing can have changed if it is taken only now.
    const hasChanged = this.isKept && !this.isUnchanged(this.instances);
    this.keep();
    const { json, instances: own } = this;
    const clones = hasChanged ? this.cloneInstances?.() : undefined;
    const isExact = !clones || this.isUnchanged(clones);
    const instances = clones && isExact ? clones : own;
    const inPlaceOf = new Map(
      instances === own ? [] : own.map((instance, index) => [instance, instances[index]]),
    );
    const value = this.read((leaf) => inPlaceOf.get(leaf) ?? cloneBuiltIn(leaf) ?? leaf);
    // The caller may have edited its value after it was sent and before it was kept.
    const differsFromSent = json !== undefined && this.wasFirstEdited !== undefined && toJson(value) !== json;
    return differsFromSent ? plainCopy(JSON.parse(json)) : { value, instances, isExact };
  }

  /** Whether another attempt could be given the value as it was. */
  canRestore(): boolean {
    return this.instances.length === 0 || this.copy().isExact;
  }

  /**
   * Whether an attempt may send its copy, now that the interceptors have finished. While they had it, the caller
   * could reach its instances too, and we can't tell whose an edit is. Interceptors do the same on every attempt, so a
   * retry may go only if it was edited like the first attempt, or left alone like it.
   *
   * `sent` is what they left in the config. If they have made that from private fields, which no fingerprint shows,
   * a retry may go only if they have made the same again.
   */
  acceptForSending({ instances, isExact }: Copy, sent: unknown): boolean {
    if (instances.length === 0) return true;
    const wasEdited = !this.isUnchanged(instances);
    const replacement = hasReplacedPrivateInstance(instances, sent) ? fingerprintOf([sent]) : undefined;
    if (this.wasFirstEdited === undefined) {
      this.wasFirstEdited = wasEdited;
      this.firstReplacement = replacement;
      return true;
    }
    const isReplacedAlike = !replacement || isSameFingerprint(replacement, this.firstReplacement);
    return isExact && wasEdited === this.wasFirstEdited && isReplacedAlike;
  }

  isUnchanged(instances: readonly object[]): boolean {
    return instances.length === 0 || isSameFingerprint(fingerprintOf(instances), this.fingerprint);
  }
}
