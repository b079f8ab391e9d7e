import { isObject, setHidden, shapeOf } from '../core/values.js';
import { readHeader } from '../http/headers.js';
import { isSingleUse } from '../http/single-use.js';
import { isStream } from '../http/streams.js';
import { isNodeForm } from '../node/index.js';
import { copyConfig, REQUEST_PARTS } from './config.js';
import { Original, type Copy } from './original.js';
import { isDefault, type Overrides } from './overrides.js';
import type { Config } from './public-types.js';

const PARTS = ['data', 'params'] as const;
type Part = (typeof PARTS)[number];

/** The `data` and `params` that one config is owed. Each is copied from its original when it is first read. */
interface Loan {
  readonly originals: Readonly<Record<Part, Original>>;
  readonly copies: Map<Part, Copy>;
}

const LOAN = Symbol();

interface Borrower extends Config {
  readonly [LOAN]: Loan;
}

/** All configs share these accessors. Ones made for each call would keep a large body alive for longer. */
const lazyProperty = (part: Part) => ({
  // A `value` inherited from a polluted `Object.prototype` would make the descriptor invalid.
  __proto__: null,
  enumerable: true,
  configurable: true,
  get(this: Borrower) {
    const { originals, copies } = this[LOAN];
    const copy = copies.get(part) ?? originals[part].copy();
    copies.set(part, copy);
    return copy.value;
  },
  set(this: Borrower, value: unknown) {
    this[LOAN].copies.set(part, { value });
  },
});

const LAZY = { data: lazyProperty('data'), params: lazyProperty('params') };

/** Whether axios will make JSON of a body, or pass it on as it is, and won't edit it or use it up on the way. */
const goesAsJson = (data: unknown, config: Config) =>
  isObject(data) &&
  isDefault('transformRequest', config) &&
  !shapeOf<'append'>(data).append &&
  !/form/i.test(readHeader(config.headers, 'content-type'));

/** A call's request as it reached us, with the edits of `onRetry`. Each attempt starts from a copy of it. */
export class SavedRequest {
  /** All of the request but its body and its query. */
  readonly settings: Config;
  readonly #originals: Loan['originals'];
  readonly #hookCopies: Loan['copies'] = new Map();
  #attemptCopies: Loan['copies'] | undefined;
  readonly #sharesOwnObjects: boolean;

  /** With `sharesOwnObjects`, the objects under the application's own keys keep their identity. */
  constructor(config: Config, sharesOwnObjects: boolean) {
    this.#sharesOwnObjects = sharesOwnObjects;
    this.#originals = { data: new Original(config.data), params: new Original(config.params) };
    // axios has made this config for us, so it needs copying only if someone else can reach it, or a part of it.
    const isReachable = sharesOwnObjects || REQUEST_PARTS.some((key) => isObject(Reflect.get(config, key)));
    this.settings = isReachable ? copyConfig(config, sharesOwnObjects) : config;
  }

  /** The config that hooks see and edit. */
  forHooks(): Config {
    return LOAN in this.settings ? this.settings : this.#lend(this.settings, this.#hookCopies);
  }

  /** Stops depending on the caller's objects, for a call that has to queue before its first attempt. */
  keep(): void {
    for (const part of PARTS) this.#originals[part].keep();
  }

  /** Makes what the hooks have done to the body and the query the new originals. */
  acceptEdits(): void {
    for (const [part, { value, isInexact }] of this.#hookCopies)
      if (!isInexact) this.#originals[part].replace(value);
    this.#hookCopies.clear();
  }

  copyForAttempt(): Config {
    this.acceptEdits();
    const { data, params } = this.#originals;
    const config = copyConfig(this.settings, this.#sharesOwnObjects);
    if (data.isObject || params.isObject)
      return this.#lend(config, (this.#attemptCopies = new Map<Part, Copy>()));
    this.#attemptCopies = undefined;
    return Object.assign(config, { data: data.read(), params: params.read() });
  }

  isReplayable(wentAsText = false): boolean {
    const { data, params } = this.#originals;
    const isResentAsJson = !data.isKept && data.json !== undefined;
    return (
      params.canRestore() && (isResentAsJson || (data.canRestore() && !isSingleUse(data.read(), wentAsText)))
    );
  }

  /**
   * Fixes the body and the query of an attempt that is about to be sent, and returns what it is to be sent with.
   * `lent` is the config that the interceptors were given, and `config` the one that they returned.
   */
  seal(lent: Config, config: Config): Overrides {
    const { data } = this.#originals;
    const copies = this.#attemptCopies;
    // If nobody has looked at the body, the first attempt sends the caller's own object, and a retry sends that JSON.
    const isUnseen =
      config === lent && !data.isKept && !copies?.has('data') && goesAsJson(data.read(), config);
    if (isUnseen) config.data = data.read();
    else data.keep();

    for (const part of PARTS) {
      const value: unknown = config[part];
      const copy = copies?.get(part);
      if (copy) this.#originals[part].checkBeforeSending(copy);
      // axios expects an ordinary property.
      Reflect.deleteProperty(config, part);
      if (value !== undefined) config[part] = value;
    }
    Reflect.deleteProperty(config, LOAN);

    const { json } = data;
    if (!isUnseen || json === undefined) return {};
    // Any object gets JSON's content type, and an empty one is quick to transform.
    return { data: {}, transformRequest: [config.transformRequest, () => json].flat() };
  }

  /**
   * Notes that `data` is about to be transformed and sent. Give the returned function what the transforms made of
   * it, and that one's result tells whether the request can be sent again.
   */
  noteSending(data: unknown): (wire: unknown) => () => boolean {
    // Sending uses up even a form that can be copied, so a stream is judged first.
    const isUsedUp = isStream(data) ? isSingleUse(data) : undefined;
    return (wire) => {
      const original = this.#originals.data;
      const wentAsText = typeof wire === 'string';
      if (wentAsText && !original.isKept) original.json ??= wire;
      // A transform that gives a stream may give the same one next time.
      if (isStream(wire) && !isNodeForm(wire)) return () => false;
      if (!original.isKept) return () => this.isReplayable();
      return () => !(isUsedUp ?? isSingleUse(data, wentAsText)) && this.isReplayable(wentAsText);
    };
  }

  #lend(config: Config, copies: Loan['copies']): Config {
    setHidden(config, LOAN, { originals: this.#originals, copies });
    for (const part of PARTS) Object.defineProperty(config, part, LAZY[part]);
    return config;
  }
}
