import axios from 'axios';
import { asRecord, isObject } from '../core/values.js';
import { isSingleUse } from '../http/body.js';
import { readHeader } from '../http/headers.js';
import { isStream } from '../http/streams.js';
import { isNodeForm } from '../node/index.js';
import { copyConfig, REQUEST_PARTS } from './config.js';
import { isStillLazy, makeLazy, PARTS, SOURCE, type Copies, type Originals } from './lazy-parts.js';
import { Original } from './original.js';
import { isDefault, type Overrides } from './overrides.js';
import type { Config } from './types.js';

/** Whether axios will make JSON of a body, or pass it on as it is, and won't edit it or use it up on the way. */
const goesAsJson = (data: unknown, config: Config) =>
  isObject(data) &&
  isDefault('transformRequest', config) &&
  !asRecord<'append'>(data).append &&
  !/form/i.test(readHeader(config.headers, 'content-type'));

/** A call's request as it reached us, with the edits of `onRetry`. Each attempt starts from a copy of it. */
export class SavedRequest {
  /** All of the request but its body and its query. */
  readonly settings: Config;
  private readonly originals: Originals;
  private readonly sharesOwnObjects: boolean;
  private hookCopies: Copies | undefined;
  private attemptCopies: Copies | undefined;

  /** With `sharesOwnObjects`, the objects under the application's own keys keep their identity. */
  constructor(config: Config, sharesOwnObjects: boolean) {
    this.sharesOwnObjects = sharesOwnObjects;
    this.originals = { data: new Original(config.data), params: new Original(config.params) };
    // axios has made this config for us, so it needs copying only if someone else can reach it, or a part of it.
    const isReachable = sharesOwnObjects || REQUEST_PARTS.some((key) => isObject(Reflect.get(config, key)));
    this.settings = isReachable ? copyConfig(config, sharesOwnObjects) : config;
  }

  /** The config that hooks see and edit. */
  forHooks(): Config {
    this.hookCopies ??= makeLazy(this.settings, this.originals);
    return this.settings;
  }

  /** Stops depending on the caller's objects, for a call that has to queue before its first attempt. */
  keep(): void {
    for (const part of PARTS) this.originals[part].keep();
  }

  /** Makes what the hooks have done to the body and the query the new originals. */
  acceptEdits(): void {
    const { settings } = this;
    if (!this.hookCopies) return;
    for (const part of PARTS) {
      const mayBeEdited = !isStillLazy(settings, part) || this.hookCopies.get(part)?.isExact;
      if (mayBeEdited) this.originals[part].replace(settings[part]);
    }
    this.hookCopies = makeLazy(settings, this.originals);
  }

  copyForAttempt(): Config {
    this.acceptEdits();
    const { data, params } = this.originals;
    const config = copyConfig(this.settings, this.sharesOwnObjects);
    this.attemptCopies = data.isObject || params.isObject ? makeLazy(config, this.originals) : undefined;
    return this.attemptCopies ? config : Object.assign(config, { data: data.read(), params: params.read() });
  }

  isReplayable(wentAsText = false): boolean {
    const { data, params } = this.originals;
    const isResentAsJson = !data.isKept && data.json !== undefined;
    return (
      params.canRestore() && (isResentAsJson || (data.canRestore() && !isSingleUse(data.read(), wentAsText)))
    );
  }

  /** Gives the config that the interceptors returned its final body and query, as the ordinary properties that axios expects. */
  finish(config: Config): void {
    const { data } = this.originals;
    const copies = this.attemptCopies;
    // If nobody has looked at the body, no copy is made: the first attempt sends the caller's own object.
    const isUnseen = !data.isKept && !copies?.has('data') && isStillLazy(config, 'data');
    if (isUnseen && goesAsJson(data.read(), config)) config.data = data.read();
    else data.keep();

    for (const part of PARTS) {
      const value: unknown = config[part];
      const copy = copies?.get(part);
      Reflect.deleteProperty(config, part);
      if (value !== undefined) config[part] = value;
      if (copy && !this.originals[part].acceptForSending(copy)) {
        const message = "The request can't be retried, because an instance of a class in it has changed";
        throw new axios.AxiosError(message, 'ERR_REQUEST_CHANGED', config);
      }
    }
    Reflect.deleteProperty(config, SOURCE);
  }

  /** The settings with which a retry sends the first attempt's JSON, if that is all that was kept of the body. */
  overridesFor({ transformRequest }: Config): Overrides | undefined {
    const { isKept, json } = this.originals.data;
    if (isKept || json === undefined) return undefined;
    // Any object gets JSON's content type, and an empty one is quick to transform.
    return { data: {}, transformRequest: [transformRequest, () => json].flat() };
  }

  /** Notes what axios's transforms made of a body. The result tells, if asked, whether it can be sent again. */
  noteSent(body: unknown, transformed: unknown): () => boolean {
    const original = this.originals.data;
    const wentAsText = typeof transformed === 'string';
    if (wentAsText && !original.isKept) original.json ??= transformed;
    // A transform that gives a stream may give the same one next time.
    if (isStream(transformed) && !isNodeForm(transformed)) return () => false;
    if (!original.isKept) return () => this.isReplayable();
    return () => !isSingleUse(body, wentAsText) && this.isReplayable(wentAsText);
  }
}
