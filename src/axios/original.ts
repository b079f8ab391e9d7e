import { isObject } from '../core/values.js';
import { cloneBuiltIn, isPlainData, snapshot, type Snapshot } from '../http/clone.js';
import { imitatorOf, isInstance, outlineOf, toJson } from './instances.js';

/** A copy of an original, for one attempt or one hook. */
export interface Copy {
  readonly value: unknown;
  /** The instances of the application's classes that it has, or the imitations in their place. */
  readonly instances: readonly object[];
  /** False if an instance had changed, and couldn't be imitated. */
  readonly isExact: boolean;
}

/**
 * A request's body or query as it was when the call began, whatever is done to the caller's objects later.
 *
 * Copying a large body takes longer than sending it, so nothing is kept until someone asks for a copy. Until then,
 * the JSON that was sent is the record.
 *
 * An instance of a class can't be copied for sure, since it may have private state. So we note its outline, which is
 * how it looks from outside, and a copy has the instance itself for as long as that holds. After that, a copy has an
 * imitation: an object of the same class, with the fields that the instance had.
 */
export class Original {
  /** Gives the caller's own value until it is kept, and then a copy. */
  read: Snapshot;
  isObject: boolean;
  isKept = false;
  /** What the caller's own value went out as. */
  json: string | undefined;
  private instances: object[] = [];
  private outline = '';
  private imitate: (() => object[]) | undefined;
  /** Whether the instances were edited on their way to the first attempt; `undefined` before that attempt. */
  private wasFirstEdited: boolean | undefined;

  constructor(value: unknown) {
    this.read = () => value;
    this.isObject = isObject(value);
  }

  keep(): void {
    if (this.isKept) return;
    const { json } = this;
    const value = this.read();
    if (json !== undefined) this.wasFirstEdited = false;
    this.replace(json === undefined || toJson(value) === json ? value : JSON.parse(json));
  }

  /** Makes this value the original from now on. */
  replace(value: unknown): void {
    const instances: object[] = [];
    this.isKept = true;
    this.isObject = isObject(value);
    this.read = snapshot(value, isPlainData, (leaf) => {
      const copy = cloneBuiltIn(leaf);
      if (!copy && isInstance(leaf)) instances.push(leaf);
      return copy ?? leaf;
    });
    this.instances = instances;
    if (instances.length === 0) return;
    this.outline = outlineOf(instances);
    this.imitate = imitatorOf(instances);
  }

  copy(): Copy {
    this.keep();
    const own = this.instances;
    const candidates = this.hasOutline(own) ? own : (this.imitate?.() ?? own);
    const isExact = this.hasOutline(candidates);
    const instances = isExact ? candidates : own;
    const inPlaceOf = new Map(own.map((instance, index) => [instance, instances[index]]));
    return {
      value: this.read((leaf) => inPlaceOf.get(leaf) ?? cloneBuiltIn(leaf) ?? leaf),
      instances,
      isExact,
    };
  }

  /** Whether another attempt could be given the value as it was. */
  canRestore(): boolean {
    return this.instances.length === 0 || this.copy().isExact;
  }

  /**
   * Whether an attempt may send its copy, now that the interceptors have finished. While they had it, the caller
   * could reach its instances too, and we can't tell whose an edit is. Interceptors do the same on every attempt, so a
   * retry may go only if it was edited like the first attempt, or left alone like it.
   */
  acceptForSending({ instances, isExact }: Copy): boolean {
    if (instances.length === 0) return true;
    const wasEdited = !this.hasOutline(instances);
    if (this.wasFirstEdited !== undefined) return isExact && wasEdited === this.wasFirstEdited;
    this.wasFirstEdited = wasEdited;
    return true;
  }

  private hasOutline(instances: readonly object[]): boolean {
    return instances.length === 0 || outlineOf(instances) === this.outline;
  }
}
