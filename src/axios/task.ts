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
import { rateLimitKey, readKey, urlOf, writeKey } from './request.js';
import { copyConfig, refill, withSentBody, type Note } from './snapshot.js';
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
    const config = (this.config = copyConfig(
      original,
      {},
      interceptors.hasLater,
      note && withSentBody(note, original.data),
    ));
    this.state = call.state;
    this.#original = original;
    this.#url = interceptors.hasLater && urlOf(config);
    this.pacer = policy.shareRateLimit
      ? new Pacer(gates, rateLimitKey(policy, config), policy.maxRetryAfter)
      : undefined;
  }

  /** Runs the call, from its first attempt or from how that ended. */
  run(first?: Outcome, started?: number): Promise<unknown> {
    const { policy } = this.#call;
    const { config } = this;
    if (first) {
      this.key = readKey(config);
      this.first = reportOn(this.#call, 1, this.#takeOriginal(), config, first)(first);
      this.first.replayable = () => !holdsStream(config.data);
    }
    const cutoff = new Cutoff(policy.deadline, config.signal, started);
    if (config.cancelToken) followToken(cutoff, config.cancelToken);
    return new Call(this, policy, cutoff).run();
  }

  attempt(attempt: number, cutoff: Cutoff): Promise<Report> {
    const { interceptors, chosen } = this.#call;
    const config = attempt === 1 ? this.#takeOriginal() : this.#withKey(refill(this.#original, this.config));
    // `runWhen` first saw the request before any later interceptor had edited it. If there are such interceptors,
    // that answer stands for as long as the request goes to the same place.
    const askAgain = attempt > 1 && (!this.#url || this.#url !== urlOf(config));
    const handlers = askAgain ? interceptors.request.filter((handler) => applies(handler, config)) : chosen;
    return new Attempt(this.#call, this, cutoff, config).run(attempt, handlers);
  }

  cutError(cutoff: Cutoff): unknown {
    // An attempt in flight may still be using the original, so that is never reset here.
    return cutError(cutoff, this.#withKey(this.#original ?? refill(undefined, this.config)));
  }

  /** A later interceptor may match a response to its request by the config's identity, so then the object is reused. */
  #takeOriginal(): Config {
    const original = this.#original ?? this.config;
    if (!this.#call.interceptors.hasLater) this.#original = undefined;
    return original;
  }

  #withKey(config: Config): Config {
    return this.key ? writeKey(config, this.key) : config;
  }
}
