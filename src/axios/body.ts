import { isObject, shapeOf } from '../core/values.js';
import { isNodeForm } from '../http/body/node-form.js';
import { isSingleUse } from '../http/body/single-use.js';
import { isStream } from '../http/body/streams.js';
import { readHeader } from '../http/headers.js';
import { isDefault, sendAsText, type Overrides } from './overrides.js';
import type { SavedValue } from './saved-value.js';
import type { Config } from './types.js';

/** Whether axios will make JSON of a body, or pass it on as it is, and won't edit it or use it up on the way. */
const goesAsJson = (data: unknown, config: Config) =>
  isDefault('transformRequest', config) &&
  !shapeOf<'append'>(data).append &&
  !/form/i.test(readHeader(config.headers, 'content-type'));

/** Turns the lazy `data` of an attempt's config into an ordinary property, which is what axios expects. */
function fixData(config: Config, value: unknown): void {
  if (Object.getOwnPropertyDescriptor(config, 'data')?.get) {
    Object.defineProperty(config, 'data', { value, writable: true });
  }
}

/** The body of one attempt. It sees to it that a retry sends what the first attempt sent. */
export class AttemptBody {
  /** The body before the transforms. */
  private data: unknown;
  /** What the transforms made of it. */
  private wireForm: 'text' | 'stream' | 'other' = 'other';
  /** A `form-data` form is judged before it is sent, because sending uses up even one that can be copied. */
  private isFormSingleUse: boolean | undefined;

  /** `lentTo` is the config that the interceptors were given. */
  constructor(
    private readonly saved: SavedValue,
    private readonly lentTo: Config,
  ) {}

  /** Settles the body of the config that the interceptors returned, and tells how to dispatch it. */
  seal(config: Config): Overrides {
    const { current, isCopied } = this.saved;
    const isUntouched = config === this.lentTo && isObject(current) && !isCopied;
    return isUntouched && goesAsJson(current, config) ? this.sealUncopied(config) : this.sealCopy(config);
  }

  /** Nobody has looked at the body. The first attempt sends the caller's own object, and a retry sends that JSON. */
  private sealUncopied(config: Config): Overrides {
    const { current, sentText } = this.saved;
    this.data = current;
    fixData(config, current);
    // Any object gets JSON's content type, and an empty one is quick to transform.
    return sentText === undefined ? {} : { ...sendAsText(config, sentText), data: {} };
  }

  private sealCopy(config: Config): Overrides {
    const { saved } = this;
    if (isObject(saved.current)) saved.save();
    this.data = config.data;
    fixData(config, this.data);
    if (isNodeForm(this.data)) this.isFormSingleUse = isSingleUse(this.data);

    const standing = saved.takeBack(this.data);
    if (standing !== 'trusted' && saved.sentText !== undefined) return sendAsText(config, saved.sentText);
    if (standing !== 'changed') return {};
    throw new TypeError("An object in the body has changed since the call began, and can't be restored");
  }

  /** `wire` is what the transforms made of the body. */
  recordSent(wire: unknown): void {
    if (isStream(wire) && !isNodeForm(wire)) this.wireForm = 'stream';
    if (typeof wire !== 'string') return;
    this.wireForm = 'text';
    if (isObject(this.saved.current)) this.saved.sentText ??= wire;
  }

  canResend(): boolean {
    const { saved, wireForm } = this;
    // A transform that gives a stream may give the same one next time.
    if (wireForm === 'stream') return false;
    const wentAsText = wireForm === 'text';
    if (wentAsText && !saved.isCopied && isObject(saved.current)) return true;
    if (!wentAsText && saved.isCopied && !saved.save().canRestore) return false;
    const isUsedUp = this.isFormSingleUse ?? isSingleUse(this.data, { wentAsText });
    return !isUsedUp && !isSingleUse(saved.current, { wentAsText });
  }
}
