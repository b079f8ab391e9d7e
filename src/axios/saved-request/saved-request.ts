import axios from 'axios';
import type { RetryState } from '../../core/types.js';
import { asRecord, isObject } from '../../core/values.js';
import { isSingleUse } from '../../http/body.js';
import { readHeader } from '../../http/headers.js';
import { isStream } from '../../http/streams.js';
import { isNodeForm } from '../../node/index.js';
import { copyConfig, hasDefaultTransform, REQUEST_PARTS } from '../config.js';
import type { Config } from '../types.js';
import { toJson } from './fingerprint.js';
import { HookParts, isStillLazy, LAZY, LazyParts, PARTS, type Part, type Snapshots } from './copy-on-read.js';
import { Snapshot } from './snapshot.js';

/** Whether axios will make JSON of a body, or pass it on as it is, and won't edit it or use it up on the way. */
const goesAsJson = (data: unknown, config: Config) =>
  isObject(data) &&
  hasDefaultTransform(config, 'transformRequest') &&
  !asRecord<'append'>(data).append &&
  !/form/i.test(readHeader(config.headers, 'content-type'));

/** axios's own configs have no key for a part that the request lacks. */
function setIfDefined(config: Config, part: Part, value: unknown): void {
  if (value !== undefined) config[part] = value;
}

/** A call's request as it reached us, with the edits of `onRetry`. Each attempt starts from a copy of it. */
export class SavedRequest {
  /** All of the request but its body and its query. */
  settings: Config;
  private readonly snapshots: Snapshots;
  private hookParts: HookParts | undefined;
  private attemptParts: LazyParts | undefined;

  /** With `sharesOwnObjects`, the objects under the application's own keys keep their identity. */
  constructor(
    config: Config,
    private readonly sharesOwnObjects: boolean,
  ) {
    this.snapshots = { data: new Snapshot(config.data), params: new Snapshot(config.params) };
    // axios has made this config for us, so it needs copying only if someone else can reach it, or a part of it.
    const isReachable = sharesOwnObjects || REQUEST_PARTS.some((key) => isObject(Reflect.get(config, key)));
    this.settings = isReachable ? copyConfig(config, sharesOwnObjects) : config;
  }

  /** The config that hooks see and edit. */
  forHooks(state: RetryState): Config {
    if (!Object.isExtensible(this.settings)) this.acceptEdits();
    this.hookParts ??= new HookParts(this.settings, this.snapshots);
    this.settings.retryState = state;
    return this.settings;
  }

  /** Stops depending on the caller's objects, for a call that has to wait before its first attempt. */
  keep(): void {
    for (const part of PARTS) this.keepSnapshot(this.snapshots[part], part);
  }

  /**
   * The same, for an attempt that waits after its interceptors have run. What they have read shares its instances with
   * the caller, so it gets a snapshot too. The result puts that back in the config.
   */
  keepDuringWait(config: Config): () => void {
    this.keep();
    const shared = PARTS.filter((part) => this.attemptParts?.reads.get(part)?.instances.length);
    const restorers = shared.map((part) => {
      const snapshot = new Snapshot(config[part]);
      this.keepSnapshot(snapshot, part);
      snapshot.wasFirstEdited = false;
      return () => (config[part] = snapshot.copy().value);
    });
    return () => restorers.forEach((restore) => restore());
  }

  /** Takes new snapshots of the body and the query, if the hooks have edited them. */
  acceptEdits(): void {
    const { settings, snapshots, hookParts } = this;
    if (!hookParts) return;
    for (const part of PARTS.filter((each) => hookParts.mayBeEdited(each))) {
      const edited = new Snapshot(settings[part]);
      edited.keep();
      edited.wasFirstEdited = snapshots[part].wasFirstEdited;
      snapshots[part] = edited;
    }
    // A hook may have put the config in a store that freezes it.
    if (!Object.isExtensible(settings)) this.settings = copyConfig(settings, this.sharesOwnObjects);
    this.hookParts = new HookParts(this.settings, snapshots);
  }

  copyForAttempt(): Config {
    this.acceptEdits();
    const { data, params } = this.snapshots;
    const config = copyConfig(this.settings, this.sharesOwnObjects);
    this.attemptParts = data.isObject || params.isObject ? new LazyParts(config, this.snapshots) : undefined;
    if (!this.attemptParts) for (const part of PARTS) setIfDefined(config, part, this.snapshots[part].read());
    return config;
  }

  isReplayable(wentAsText = false): boolean {
    const { data, params } = this.snapshots;
    if (!params.canRestore()) return false;
    return data.json !== undefined || (data.canRestore() && !isSingleUse(data.read(), wentAsText));
  }

  /**
   * Gives the config that the interceptors returned its final body and query, as the ordinary properties that axios expects.
   * If the body is to go as JSON that we have already, it returns the settings that send that.
   */
  settleParts(config: Config): object | undefined {
    const { attemptParts, snapshots } = this;
    if (!attemptParts) return undefined;
    const overrides = this.chooseBody(config, attemptParts);
    for (const part of PARTS) {
      const value: unknown = config[part];
      const copy = attemptParts.reads.get(part);
      Reflect.deleteProperty(config, part);
      setIfDefined(config, part, value);
      if (copy && !snapshots[part].acceptForSending(copy, value)) {
        const message = "The request can't be retried, because an instance of a class in it has changed";
        throw new axios.AxiosError(message, 'ERR_REQUEST_CHANGED', config);
      }
    }
    Reflect.deleteProperty(config, LAZY);
    return overrides;
  }

  /** Notes what axios's transforms made of a body. The result tells, if asked, whether it can be sent again. */
  noteSent(body: unknown, transformed: unknown): () => boolean {
    const { data } = this.snapshots;
    const wentAsText = typeof transformed === 'string';
    const wasCallersOwn = data.isObject && !data.isKept;
    if (wentAsText && wasCallersOwn) data.json ??= transformed;
    // A transform that gives a stream may give the same one next time.
    if (isStream(transformed) && !isNodeForm(transformed)) return () => false;
    if (wasCallersOwn) return () => this.isReplayable();
    return () => !isSingleUse(body, wentAsText) && this.isReplayable(wentAsText);
  }

  private keepSnapshot(snapshot: Snapshot, part: Part): void {
    if (snapshot.isKept) return;
    const value = snapshot.read();
    snapshot.keep();
    // An instance such as a MobX store may keep its state where a clone can't reach it. Its JSON is a record all the same.
    const hasJson = part === 'data' && snapshot.instances.length > 0 && goesAsJson(value, this.settings);
    if (hasJson) snapshot.json = toJson(value);
  }

  /** If nobody has looked at the body, no copy is made: the first attempt sends the caller's own object, and a retry its JSON. */
  private chooseBody(config: Config, { copies }: LazyParts): object | undefined {
    const { data } = this.snapshots;
    const { json, isKept } = data;
    const isUnseen = !copies.has('data') && isStillLazy(config, 'data');
    if (isUnseen && json !== undefined && goesAsJson({}, config)) {
      data.wasFirstEdited ??= false;
      config.data = json;
      // Any object gets JSON's content type, and an empty one is quick to transform.
      return { data: {}, transformRequest: [config.transformRequest, () => json].flat() };
    }
    if (isUnseen && !isKept && goesAsJson(data.read(), config)) {
      data.wasFirstEdited ??= false;
      config.data = data.read();
    } else {
      // What the first attempt sends is no longer known to be that JSON.
      if (data.wasFirstEdited === undefined) data.json = undefined;
      data.keep();
    }
    return undefined;
  }
}
