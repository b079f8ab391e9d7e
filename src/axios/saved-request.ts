import type { Outcome } from '../core/outcome.js';
import type { RetryState } from '../core/types.js';
import { isObject } from '../core/values.js';
import { configHoldersOf, copyConfig } from './config.js';
import { SavedValue } from './saved-value.js';
import type { Config } from './types.js';

/** A call's request as it reached us, with the edits of `onRetry`. Each attempt starts from a copy of it. */
export class SavedRequest {
  readonly data: SavedValue;
  readonly params: SavedValue;
  /** The config that hooks see and edit. It is made when the first of them needs it. */
  private hookConfig: Config | undefined;

  /**
   * `hasPerCall` says that a request interceptor has seen `original`. It may match the response to its request by
   * the identity of that config, or of an object that it put there.
   */
  constructor(
    private readonly original: Config,
    private readonly hasPerCall: boolean,
  ) {
    this.data = new SavedValue('data', original.data);
    this.params = new SavedValue('params', original.params);
    if (isObject(original.url) || isObject(original.baseURL)) this.forHooks();
  }

  /** Everything but the body and the query, only to look at. */
  get settings(): Config {
    return this.hookConfig ?? this.original;
  }

  saveAll(): void {
    this.data.save();
    this.params.save();
    this.forHooks();
  }

  forAttempt(): Config {
    this.acceptEdits();
    const config = copyConfig(this.settings, this.hasPerCall);
    if (this.params.current !== undefined) config.params = this.params.restore();
    this.data.lendToAttempt(config);
    return config;
  }

  forHooks(): Config {
    if (!this.hookConfig) {
      this.hookConfig = copyConfig(this.original, this.hasPerCall);
      this.data.lendToHooks(this.hookConfig);
      this.params.lendToHooks(this.hookConfig);
    }
    return this.hookConfig;
  }

  acceptEdits(): void {
    this.data.acceptEdits();
    this.params.acceptEdits();
  }

  /** Gives the caller's response or error the config object that the per-call interceptors know, as it was last sent. */
  restoreIdentity(outcome: Outcome, state: RetryState): void {
    const { original } = this;
    const holders = this.hasPerCall && Object.isExtensible(original) ? configHoldersOf(outcome, state) : [];
    const sent = holders[0]?.config;
    if (!sent) return;
    // A download may yet be resumed from the request as it was.
    if (original.responseType === 'stream') this.forHooks();
    for (const key in original) if (!(key in sent)) Reflect.deleteProperty(original, key);
    Object.assign(original, sent);
    for (const holder of holders) Reflect.set(holder, 'config', original);
  }
}
