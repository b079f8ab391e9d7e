import type { Cutoff } from '../core/cutoff.js';
import { field } from '../core/options.js';
import { outlive } from '../core/outlive.js';
import type { Pacer } from '../core/rate-limit.js';
import { settle, unwrap, type Outcome, type Report } from '../core/report.js';
import type { Stop } from '../core/time.js';
import { holdsStream } from '../http/body.js';
import { assertUnsent, isStream } from '../http/release.js';
import { cutError } from './cancel.js';
import { orDivert, send, through, type Handler } from './chain.js';
import { responseOf, valueOf } from './judge.js';
import { reportOn, type Dispatched } from './report.js';
import { rateLimitKey, readKey, writeKey } from './request.js';
import type { CallSetup, Config } from './types.js';

/** What the attempts of one call pass on to each other. */
export interface Memory {
  /** The request as it reached us, with the edits of `onRetry`. */
  config: Config;
  /** The first idempotency key that was sent. */
  key: string;
  /** The last stream that was sent. */
  stream?: unknown;
  pacer: Pacer | undefined;
}

/** One attempt: through the earlier request interceptors, to the adapter, and back through the response ones. */
export class Attempt {
  readonly #call: CallSetup;
  readonly #memory: Memory;
  readonly #cutoff: Cutoff;
  /** What the interceptors have made of the request. */
  #config: Config;
  /** Set once the request has left for the adapter. */
  #sent: Dispatched | undefined;
  #usedUp = false;
  #controller: AbortController | undefined;
  #stopFollowing: Stop | undefined;

  constructor(call: CallSetup, memory: Memory, cutoff: Cutoff, config: Config) {
    this.#call = call;
    this.#memory = memory;
    this.#cutoff = cutoff;
    this.#config = config;
  }

  async run(attempt: number, handlers: Handler[]): Promise<Report> {
    const { instance, policy, interceptors } = this.#call;
    if (policy.body) this.#config.data = await policy.body();
    const raw = await send(instance, this.#config, this.#chain(handlers));
    this.#stopFollowing?.();
    const [config, sent] = [this.#config, this.#sent];
    if (sent) handBack(raw, config);
    const body = field(responseOf(raw), 'data');
    if (isStream(body)) outlive(body, this.#controller, config.signal);

    const finish = reportOn(this.#call, attempt, config, sent ?? config, raw);
    const { response } = interceptors;
    const report = finish(
      response.length ? await settle(() => through(response, Promise.resolve(raw).then(unwrap))) : raw,
    );
    if (!sent) {
      // A request interceptor threw. Whatever its error says is about some other request.
      report.rateLimited = false;
      if (report.verdict === 'transient') report.verdict = 'permanent';
    }
    if (!policy.body) {
      // Sending uses up even a form of strings, which is why a stream was looked at beforehand.
      const usedUp = () => (isStream(sent?.data) ? this.#usedUp : holdsStream(sent?.data));
      report.replayable = () => !usedUp() && !holdsStream(this.#memory.config.data);
    }
    return report;
  }

  /** The interceptors, between one of ours that supplies the config and one that dispatches it. */
  #chain(handlers: Handler[]): Handler[] {
    const { key, pacer } = this.#memory;
    const { policy, interceptors } = this.#call;
    const chain: Handler[] = [{ fulfilled: () => this.#config, synchronous: !interceptors.laterIsAsync }];
    for (const handler of handlers) {
      chain.push(handler);
      if (key) chain.push({ fulfilled: (config) => writeKey(config, key), synchronous: true });
    }
    if (pacer) {
      // The interceptors may have set the host or the credentials that make the rate limit's key.
      const readmit = async (config: Config) => {
        await pacer.readmit(this.#cutoff, rateLimitKey(policy, config));
        return config;
      };
      chain.push({ fulfilled: readmit });
    }
    chain.push({ fulfilled: orDivert((config) => this.#dispatch(config)), synchronous: true });
    return chain;
  }

  #dispatch(config: Config): Config {
    const [memory, cutoff] = [this.#memory, this.#cutoff];
    const { state, interceptors } = this.#call;
    config.retryState = state;
    this.#config = config;
    if (cutoff.isOver()) throw cutError(cutoff, config);
    assertUnsent(config.data, memory);
    memory.key ||= readKey(config);
    this.#usedUp = isStream(config.data) && holdsStream(config.data);
    this.#sent = { adapter: config.adapter, data: config.data };

    const { signal, cancelToken } = config;
    const own = memory.config;
    const lost = (own.signal ?? signal) !== signal || (own.cancelToken ?? cancelToken) !== cancelToken;
    if (lost || cutoff.remaining < Infinity) {
      // The adapter gets a signal of ours, which also stands in for any that an interceptor has set.
      this.#controller = cutoff.fork();
      if (signal && signal !== own.signal) this.#stopFollowing = cutoff.follow(signal);
      return { ...config, signal: this.#controller.signal };
    }
    // With later interceptors every attempt has the same config object, and a mock may keep what it is given.
    return interceptors.hasLater && typeof config.adapter === 'function' ? { ...config } : config;
  }
}

/** Points a response or error at the config that the interceptors know, as the adapter left it but for our signal. */
function handBack(outcome: Outcome, config: Config): void {
  for (const holder of [valueOf(outcome), responseOf(outcome)]) {
    const twin = field(holder, 'config');
    if (holder && twin !== config && field(twin, 'retryState') === config.retryState) {
      Object.assign(holder, { config: Object.assign(config, twin, { signal: config.signal }) });
    }
  }
}
