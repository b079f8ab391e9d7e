import { copyData } from '../http/copy.js';
import { imitate, isInstance, outlineOf, toJson } from './instances.js';

/** A copy of an original, for one attempt or one hook. */
export interface Copy {
  value: unknown;
  /** The instances of the application's classes that it was handed out with. */
  readonly instances: readonly object[];
  /** False if one of those had changed, and couldn't be imitated. */
  readonly isExact: boolean;
}

/**
 * A request's body or query as it was when the call began, whatever is done to the caller's objects later.
 *
 * Copying a large body takes longer than sending it, so nothing is kept until someone asks for a copy. Until then,
 * the JSON that was sent is the record. An instance of a class may have private state, so it stands for itself while
 * it looks unchanged. After that, an imitation takes its place.
 */
export class Original {
  /** The caller's own value until it is kept, and then our copy. It is only to look at. */
  value: unknown;
  isKept = false;
  /** What the caller's own value went out as. */
  json: string | undefined;
  #instances: object[] = [];
  #imitations: object[] = [];
  #outline: string | undefined;
  /** Whether the instances had been edited when they were first sent. */
  #wasEditedAtFirst: boolean | undefined;

  constructor(value: unknown) {
    this.value = value;
  }

  keep(): void {
    if (this.isKept) return;
    const { value, json } = this;
    if (json !== undefined) this.#wasEditedAtFirst = false;
    this.replace(json === undefined || toJson(value) === json ? value : JSON.parse(json));
  }

  /** Makes this value the original from now on. */
  replace(value: unknown): void {
    const instances: object[] = [];
    this.isKept = true;
    this.value = copyData(value, (other) => {
      if (isInstance(other)) instances.push(other);
      return other;
    });
    this.#instances = instances;
    this.#outline = outlineOf(instances);
    this.#imitations = imitate(instances);
  }

  copy(): Copy {
    this.keep();
    const isUnchanged = this.#looksAsItDid(this.#instances);
    const imitations = isUnchanged ? undefined : imitate(this.#imitations);
    const isImitated = imitations !== undefined && this.#looksAsItDid(imitations);
    const instances = isImitated ? imitations : this.#instances;
    const standIns = new Map(this.#instances.map((instance, index) => [instance, instances[index]]));
    const value = copyData(this.value, (other) => standIns.get(other) ?? other);
    return { value, instances, isExact: isUnchanged || isImitated };
  }

  /** Whether another attempt could be given the value as it was. */
  canRestore(): boolean {
    return this.#instances.length === 0 || this.copy().isExact;
  }

  /**
   * Refuses a retry that might carry a change of the caller's. An instance that stands for itself is open to the
   * caller as well as to the interceptors, so an edit that only some attempts have could be the work of either.
   */
  checkBeforeSending({ instances, isExact }: Copy): void {
    if (instances.length === 0) return;
    const wasEdited = !this.#looksAsItDid(instances);
    const isRetry = this.#wasEditedAtFirst !== undefined;
    this.#wasEditedAtFirst ??= wasEdited;
    if (isRetry && (!isExact || wasEdited !== this.#wasEditedAtFirst)) {
      throw new TypeError("The request can't be retried, because an instance of a class in it has changed");
    }
  }

  #looksAsItDid(instances: readonly object[]): boolean {
    return outlineOf(instances) === this.#outline;
  }
}
