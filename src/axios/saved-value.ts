import { isObject } from '../core/values.js';
import { Snapshot, toJson } from '../http/body/snapshot.js';

/** One use of a saved value, by an attempt or by a hook. */
export interface Loan {
  /** Whether anyone has read or replaced the property. */
  readonly isTouched: boolean;
  /** False if the borrower got an object that has changed since it was saved, and can't be restored. */
  readonly isExact: boolean;
}

/**
 * A request's `data` or `params`, as they were when the call began. Copying a large body takes longer than sending
 * it, so it is copied only when someone looks at it. Until then, the JSON that was sent is the record of it.
 */
export class SavedValue {
  /** The text that the value first went out as. */
  sentText: string | undefined;
  private snapshot: Snapshot | undefined;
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

  /** Puts the value on an attempt's config. It is copied when it is first read. */
  lendToAttempt(config: object): Loan {
    const loan = { isTouched: false, isExact: true };
    if (!isObject(this.current)) {
      if (this.current !== undefined) Reflect.set(config, this.key, this.current);
      return loan;
    }
    let value: unknown;
    const set = (newValue: unknown) => {
      this.save();
      loan.isTouched = true;
      value = newValue;
    };
    const get = () => {
      if (loan.isTouched) return value;
      const restored = this.save().restore();
      loan.isExact = restored.isExact;
      set(restored.value);
      return value;
    };
    Object.defineProperty(config, this.key, { get, set, enumerable: true, configurable: true });
    return loan;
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
    if (isEdited) this.sentText = undefined;
    // A form has no JSON to show an edit by, so even a value that looks the same is saved again.
    if (isEdited || isExact) this.snapshot = new Snapshot(value);
  }
}
