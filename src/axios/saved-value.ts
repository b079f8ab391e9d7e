import { isObject } from '../core/values.js';
import { fingerprint, Snapshot, toJson, type Restored } from '../http/body/snapshot.js';

/** How a value that holds instances of classes looked when it was first sent. */
interface FirstSending {
  readonly fingerprint: string | undefined;
  /** Its instances had been edited by then, presumably by an interceptor. */
  readonly wasEdited: boolean;
}

/**
 * A request's `data` or `params`, as they were when the call began. Copying a large body takes longer than sending
 * it, so it is copied only when someone looks at it. Until then, the JSON that was sent is the record of it.
 */
export class SavedValue {
  /** The text that the value first went out as. */
  sentText: string | undefined;
  private firstSending: FirstSending | undefined;
  private snapshot: Snapshot | undefined;
  /** The copy that the current attempt has. */
  private lent: Restored | undefined;
  /** What a hook has been given or has put in its place, and the fingerprint that it had then. */
  private draft: { value: unknown; fingerprint: string | undefined; isExact: boolean } | undefined;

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
    // If it has already gone out, it went as it is now, untouched by any interceptor.
    if (sentText !== undefined && this.snapshot.hasInstances) {
      this.firstSending = { fingerprint: fingerprint(original), wasEdited: false };
    }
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
   * Takes an attempt's copy back, just before `final` is sent, and says whether that will do. Plain data always
   * will. But instances of classes are shared with the caller, and may have state that we can't see.
   *
   * - `trusted`: send it. It is the first, or the interceptors have made something new on purpose.
   * - `same`: it looks as it did the first time, so the first text is the safer thing to send.
   * - `changed`: the caller has changed it, so nothing but the first text will do.
   */
  takeBack(final: unknown): 'trusted' | 'same' | 'changed' {
    const { lent, firstSending } = this;
    this.lent = undefined;
    if (!lent || !this.save().hasInstances) return 'trusted';
    const sending = { fingerprint: fingerprint(final), wasEdited: lent.hasChanged() };
    this.firstSending ??= sending;
    if (!firstSending) return 'trusted';
    // Interceptors that edit an instance do so on every attempt. An edit on only some is the caller's doing.
    if (!lent.isExact || sending.wasEdited !== firstSending.wasEdited) return 'changed';
    return sending.fingerprint === firstSending.fingerprint ? 'same' : 'trusted';
  }

  /** Puts the value on the config that hooks get. `acceptEdits` saves what they have done to it. */
  lendToHooks(config: object): void {
    const get = () => {
      if (!this.draft) {
        const { value, isExact } = this.save().restore();
        this.draft = { value, isExact, fingerprint: fingerprint(value) };
      }
      return this.draft.value;
    };
    const set = (value: unknown) => {
      this.draft = { value, isExact: true, fingerprint: undefined };
    };
    Object.defineProperty(config, this.key, { get, set, enumerable: true, configurable: true });
  }

  acceptEdits(): void {
    const { draft } = this;
    if (!draft) return;
    this.draft = undefined;
    const isEdited = draft.fingerprint === undefined || fingerprint(draft.value) !== draft.fingerprint;
    if (isEdited) {
      this.sentText = undefined;
      this.firstSending = undefined;
    }
    // A form has no fingerprint to show an edit by, so even a value that looks the same is saved again.
    if (isEdited || draft.isExact) this.snapshot = new Snapshot(draft.value);
  }
}
