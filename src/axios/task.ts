import type { AxiosInstance } from 'axios';
import { Cutoff } from '../core/cutoff.js';
import { Call, type Task } from '../core/loop.js';
import { field } from '../core/options.js';
import { outlive } from '../core/outlive.js';
import { Pacer, type Gates } from '../core/rate-limit.js';
import { asError, asResult, settle, unwrap, type Outcome, type Report } from '../core/report.js';
import type { RetryState } from '../core/types.js';
import { holdsStream } from '../http/body.js';
import type { HttpPolicy } from '../http/options.js';
import { isStream, sentOnce } from '../http/release.js';
import { cutError, followToken } from './cancel.js';
import { applies, orDivert, send, through, type Handler, type Interceptors } from './chain.js';
import { responseOf, valueOf } from './judge.js';
import { reportOn } from './report.js';
import { copyConfig, originOfRequest, overwrite, readKey, urlOf, writeKey } from './request.js';
import type { Config } from './types.js';

/** What one call starts from. */
export interface Setup {
  instance: AxiosInstance;
  gates: Gates;
  policy: HttpPolicy;
  interceptors: Interceptors;
  /** The earlier request interceptors whose `runWhen` accepted the call. */
  chosen: Handler[];
  /** The config object that reached us. */
  config: Config;
  state: RetryState;
  started: number;
}

/** The attempts of one axios call. */
export class AxiosTask implements Task {
  first: Report | undefined;
  readonly state: RetryState;
  /** The request as it reached us, with the edits of `onRetry`. Attempts get copies of it. */
  readonly extra: { config: Config };
  readonly pacer: Pacer | undefined;
  readonly #setup: Setup;
  readonly #url: string;
  #key: string | undefined;
  readonly #assertUnsent = sentOnce();

  constructor(setup: Setup, request: Config) {
    const { policy, gates } = (this.#setup = setup);
    const { shareRateLimit: keyOf } = policy;
    const config = copyConfig(request);
    this.state = setup.state;
    this.extra = { config };
    this.#url = urlOf(config);
    this.pacer = keyOf
      ? new Pacer(gates, () => (keyOf === true ? originOfRequest(config) : keyOf(config)), policy.maxRetryAfter)
      : undefined;
  }

  /** Runs the call, from its first attempt or from how that ended. */
  run(first?: Outcome): Promise<unknown> {
    const { instance, policy, started } = this.#setup;
    const { config } = this.extra;
    if (first) {
      this.#key = readKey(config);
      this.first = reportOn(instance, policy, 1, config, first)(first);
      this.first.replayable = () => !holdsStream(config.data);
    }
    // axios asks no more of a signal than we do.
    const cutoff = new Cutoff(policy.deadline, config.signal as AbortSignal | undefined, started);
    if (config.cancelToken) followToken(cutoff, config.cancelToken);
    return new Call(this, policy, cutoff).run();
  }

  cutError(cutoff: Cutoff): unknown {
    const config = this.#nextConfig();
    return cutError(cutoff, config, config.cancelToken);
  }

  async attempt(attempt: number, cutoff: Cutoff): Promise<Report> {
    const { instance, policy, interceptors } = this.#setup;
    const config = attempt === 1 ? this.#setup.config : this.#nextConfig();
    if (policy.body) config.data = await policy.body();
    let usedUp = holdsStream(config.data);

    // What the interceptors made of the request, and the copy of it that the adapter may spoil.
    let prepared = config;
    let sent: Config | undefined;
    let link: Link | undefined;
    const dispatch = (result: Config): Config => {
      prepared = Object.assign(result, { retryState: this.state });
      if (cutoff.isOver()) throw cutError(cutoff, result, undefined);
      this.#assertUnsent(result.data);
      this.#key ||= readKey(result);
      usedUp ||= holdsStream(result.data);
      sent = { ...result };
      link = this.#link(result, cutoff);
      return link ? { ...result, signal: link.controller.signal } : { ...result };
    };

    const raw = await settle(() => send(instance, config, this.#requestChain(attempt, config, dispatch)));
    link?.stop?.();
    if (sent) handBack(raw, prepared);
    const body = field(responseOf(raw), 'data');
    if (isStream(body)) outlive(body, link?.controller, prepared.signal);

    // An interceptor may edit the response in place, and `shouldRetryResult` is promised the raw one.
    const edited = policy.shouldRetryResult && interceptors.response.length && raw.result;
    const unedited = edited && { result: { ...edited } };
    const finish = reportOn(instance, policy, attempt, sent ?? prepared, raw);
    const report = finish(await through(interceptors.response, Promise.resolve(raw).then(unwrap)).then(asResult, asError));
    if (unedited && 'result' in report.outcome) report.outcome = { ...report.outcome, ...unedited };
    // A request interceptor threw.
    if (!sent && report.verdict === 'transient') report.verdict = 'permanent';
    if (usedUp && !policy.body) report.replayable = () => false;
    return report;
  }

  /** The earlier request interceptors, between one that supplies the config and one that dispatches it. */
  #requestChain(attempt: number, config: Config, dispatch: (config: Config) => Config): Handler[] {
    const { interceptors, chosen } = this.#setup;
    // `runWhen` first saw the request before the later interceptors had edited it. That answer stands while
    // the request goes to the same place.
    const askAgain = attempt > 1 && (!interceptors.hasLater || urlOf(config) !== this.#url);
    const handlers = askAgain ? interceptors.request.filter((handler) => applies(handler, config)) : chosen;
    const key = this.#key;
    const keepKey = key ? [{ fulfilled: (result: Config) => writeKey(result, key), synchronous: true }] : [];
    return [
      { fulfilled: () => config, synchronous: true },
      ...handlers.flatMap((handler) => [{ ...handler, runWhen: null }, ...keepKey]),
      { fulfilled: orDivert(dispatch), synchronous: true },
    ];
  }

  #nextConfig(): Config {
    const { config: original, interceptors } = this.#setup;
    const config = copyConfig(this.extra.config);
    if (this.#key) writeKey(config, this.#key);
    // A later interceptor may match a response to its request by the identity of the config.
    return interceptors.hasLater ? overwrite(original, config) : config;
  }

  /** A signal of ours for the adapter, unless the request's own signal and token cover every way to end it. */
  #link({ signal, cancelToken }: Config, cutoff: Cutoff): Link | undefined {
    const caller = this.extra.config;
    const lost = (caller.signal ?? signal) !== signal || (caller.cancelToken ?? cancelToken) !== cancelToken;
    if (!lost && cutoff.remaining === Infinity) return undefined;
    const controller = cutoff.fork();
    // An interceptor's own signal, which ours displaces.
    return { controller, stop: signal && signal !== caller.signal ? cutoff.follow(signal as AbortSignal) : undefined };
  }
}

interface Link {
  controller: AbortController;
  stop: (() => void) | undefined;
}

/** Points a response or error at the config that the interceptors know, as the adapter left it but for our signal. */
function handBack(outcome: Outcome, prepared: Config): void {
  for (const holder of [valueOf(outcome), responseOf(outcome)]) {
    const config = field(holder, 'config');
    if (config && config !== prepared && field(config, 'retryState') === prepared.retryState) {
      const { signal } = prepared;
      Object.assign(prepared, config);
      if (prepared.signal !== signal) Object.assign(prepared, { signal });
      Object.assign(holder as object, { config: prepared });
    }
  }
}
