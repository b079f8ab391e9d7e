import { isObject } from '../core/values.js';
import { Snapshot, toJson, type Restored } from '../http/body/snapshot.js';

/**
 * A request's `data` or `params`, as they were when the call began. Copying a large body takes longer than sending
 * it, so it is copied only when someone looks at it. Until then, the JSON that was sent is the record of it.
 */
export class SavedValue {
  /** The text that the value first went out as. */
  sentText: string | undefined;
  /** For `params`, which have no such text: a snapshot of them as they first went out. */
  sentValue: Snapshot | undefined;
  private snapshot: Snapshot | undefined;
  /** The copy that the current attempt has. */
  private lent: Restored | undefined;
  private changedOnFirstAttempt: boolean | undefined;
  /** What a hook has been given or has put in its place, and the JSON that it had then. */
  private draft: { value: unknown; json: string | undefined; isExact: boolean } | undefined;

  constructor(
    private readonly key: 'data' | 'params',
    private original: unknown,
  ) {}

  /** The value, only to look at. */
  get current(): unknown {
    return this.snapshot ? this.snapshot.value : this.original;
  }

  get isCopied(): boolean {
    return this.snapshot !== undefined;
  }

  save(): Snapshot {
    if (this.snapshot) return this.snapshot;
    const { original, sentText } = this;
    const hasChanged = sentText !== undefined && toJson(original) !== sentText;
    this.snapshot = new Snapshot(hasChanged ? JSON.parse(sentText) : original);
    this.original = undefined;
    return this.snapshot;
  }

  /** A copy for the attempt that is starting. */
  restore(): unknown {
    this.lent = this.save().restore();
    return this.lent.value;
  }

  /** Puts the value on an attempt's config, in such a way that it is copied only when it is first read. */
  lendToAttempt(config: object): void {
    this.lent = undefined;
    if (!isObject(this.current)) {
      if (this.current !== undefined) Reflect.set(config, this.key, this.current);
      return;
    }
    let held: { value: unknown } | undefined;
    const get = () => (held ??= { value: this.restore() }).value;
    const set = (value: unknown) => {
      this.save();
      held = { value };
    };
    Object.defineProperty(config, this.key, { get, set, enumerable: true, configurable: true });
  }

  /**
   * Whether the attempt that is about to be sent can trust its copy. The instances in a copy are shared with the
   * caller. Interceptors that edit them do so on every attempt, so a change on only some is the caller's doing.
   */
  isCopyFaithful(): boolean {
    const { lent } = this;
    this.lent = undefined;
    if (!lent) return true;
    const hasChanged = lent.hasChanged();
    this.changedOnFirstAttempt ??= hasChanged;
    return lent.isExact && hasChanged === this.changedOnFirstAttempt;
  }

  /** Puts the value on the config that hooks get. `acceptEdits` saves what they have done to it. */
  lendToHooks(config: object): void {
    const get = () => {
      if (!this.draft) {
        const { value, isExact } = this.save().restore();
        this.draft = { value, isExact, json: toJson(value) };
      }
      return this.draft.value;
    };
    const set = (value: unknown) => {
      this.draft = { value, isExact: true, json: undefined };
    };
    Object.defineProperty(config, this.key, { get, set, enumerable: true, configurable: true });
  }

  acceptEdits(): void {
    if (!this.draft) return;
    const { value, json, isExact } = this.draft;
    this.draft = undefined;
    const isEdited = json === undefined || toJson(value) !== json;
    if (isEdited) this.sentText = this.sentValue = this.changedOnFirstAttempt = undefined;
    // A form has no JSON to show an edit by, so even a value that looks the same is saved again.
    if (isEdited || isExact) this.snapshot = new Snapshot(value);
  }
}

export const changedError = (part: string): TypeError =>
  new TypeError(`An object in ${part} has changed since the call began, and can't be restored`);
