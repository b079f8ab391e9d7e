import { Cutoff } from '../core/cutoff.js';
import { Call, type Task } from '../core/loop.js';
import { Pacer } from '../core/rate-limit.js';
import type { Outcome, Report } from '../core/report.js';
import type { RetryState } from '../core/types.js';
import { holdsStream } from '../http/body.js';
import { Attempt, type Memory } from './attempt.js';
import { cutError, followToken } from './cancel.js';
import { applies } from './chain.js';
import { reportOn } from './report.js';
import {
  copyConfig,
  noteOf,
  originOfRequest,
  readKey,
  refill,
  urlOf,
  writeKey,
  type Note,
} from './request.js';
import type { CallSetup, Config } from './types.js';

/** One axios call, as the loop sees it. It keeps the request, and gives each attempt a copy. */
export class AxiosTask implements Task, Memory {
  first: Report | undefined;
  key = '';
  stream: unknown;
  readonly config: Config;
  readonly state: RetryState;
  readonly pacer: Pacer | undefined;
  readonly #call: CallSetup;
  /** The config object that reached us, for as long as an attempt will be made with it. */
  #original: Config | undefined;
  readonly #url: string | false;

  /** `note` restores what a first attempt has overwritten in `original`. */
  constructor(call: CallSetup, original: Config, note?: Note) {
    const { policy, gates, interceptors } = (this.#call = call);
    const config = (this.config = copyConfig(original, {}, note));
    const keyOf = policy.shareRateLimit;
    this.state = call.state;
    this.#original = original;
    this.#url = interceptors.hasLater && urlOf(config);
    this.pacer = keyOf
      ? new Pacer(
          gates,
          () => (keyOf === true ? originOfRequest(config) : keyOf(config)),
          policy.maxRetryAfter,
        )
      : undefined;
  }

  /** Runs the call, from its first attempt or from how that ended. */
  run(first?: Outcome, started?: number): Promise<unknown> {
    const { policy } = this.#call;
    const { config } = this;
    if (first) {
      this.key = readKey(config);
      this.first = reportOn(this.#call, 1, this.#takeOriginal(), noteOf(config), first)(first);
      this.first.replayable = () => !holdsStream(config.data);
    }
    const cutoff = new Cutoff(policy.deadline, config.signal, started);
    if (config.cancelToken) followToken(cutoff, config.cancelToken);
    return new Call(this, policy, cutoff).run();
  }

  attempt(attempt: number, cutoff: Cutoff): Promise<Report> {
    const { interceptors, chosen } = this.#call;
    const config = attempt === 1 ? this.#takeOriginal() : this.#nextConfig();
    // `runWhen` first saw the request before any later interceptor had edited it. If there are such interceptors,
    // that answer stands for as long as the request goes to the same place.
    const askAgain = attempt > 1 && (!this.#url || this.#url !== urlOf(config));
    const handlers = askAgain ? interceptors.request.filter((handler) => applies(handler, config)) : chosen;
    return new Attempt(this.#call, this, cutoff, config).run(attempt, handlers);
  }

  cutError(cutoff: Cutoff): unknown {
    return cutError(cutoff, this.#nextConfig());
  }

  /** A later interceptor may match a response to its request by the config's identity, so then the object is reused. */
  #takeOriginal(): Config {
    const original = this.#original ?? this.config;
    if (!this.#call.interceptors.hasLater) this.#original = undefined;
    return original;
  }

  #nextConfig(): Config {
    const config = refill(this.#original, this.config);
    return this.key ? writeKey(config, this.key) : config;
  }
}
