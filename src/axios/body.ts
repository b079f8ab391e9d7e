import { isObject, shapeOf } from '../core/values.js';
import { isNodeForm } from '../http/body/node-form.js';
import { isSingleUse } from '../http/body/single-use.js';
import { readHeader } from '../http/headers.js';
import { isDefault, sendAsText, type Overrides } from './overrides.js';
import { changedError, type SavedValue } from './saved-value.js';
import type { Config } from './types.js';

/** Whether axios will make JSON of a body, or pass it on as it is, and won't edit it or use it up on the way. */
const goesAsJson = (data: unknown, config: Config) =>
  isDefault('transformRequest', config) &&
  !shapeOf<'append'>(data).append &&
  !/form/i.test(readHeader(config.headers, 'content-type'));

/** The body of one attempt. It sees to it that a retry sends what the first attempt sent. */
export class AttemptBody {
  private data: unknown;
  /** A `form-data` form is judged before it is sent, because sending uses up even one that can be copied. */
  private isFormSingleUse: boolean | undefined;
  private wentAsText = false;

  /** `lentTo` is the config that the interceptors were given. */
  constructor(
    private readonly saved: SavedValue,
    private readonly lentTo: Config,
  ) {}

  /** Settles the body of the config that the interceptors returned, and tells how to dispatch it. */
  seal(config: Config): Overrides {
    const { saved } = this;
    const { sentText } = saved;
    const isUncopied = config === this.lentTo && isObject(saved.current) && !saved.isCopied;
    const skipsCopy = isUncopied && goesAsJson(saved.current, config);
    if (isObject(saved.current) && !skipsCopy) saved.save();
    this.data = skipsCopy ? saved.current : config.data;
    if (Object.getOwnPropertyDescriptor(config, 'data')?.get) {
      Object.defineProperty(config, 'data', { value: this.data, writable: true });
    }
    if (isNodeForm(this.data)) this.isFormSingleUse = isSingleUse(this.data);

    // Any object gets JSON's content type, and an empty one is quick to transform.
    if (skipsCopy) return sentText === undefined ? {} : { ...sendAsText(config, sentText), data: {} };
    if (saved.isCopyFaithful()) return {};
    if (sentText !== undefined) return sendAsText(config, sentText);
    throw changedError('the body');
  }

  /** `wire` is what the transforms made of the body. */
  recordSent(wire: unknown): void {
    if (typeof wire !== 'string') return;
    this.wentAsText = true;
    if (isObject(this.saved.current)) this.saved.sentText ??= wire;
  }

  canResend(): boolean {
    const { saved, wentAsText } = this;
    if (wentAsText && !saved.isCopied && isObject(saved.current)) return true;
    if (!wentAsText && saved.isCopied && !saved.save().canRestore) return false;
    const isUsedUp = this.isFormSingleUse ?? isSingleUse(this.data, { wentAsText });
    return !isUsedUp && !isSingleUse(saved.current, { wentAsText });
  }
}
