import { assertBounded } from '../core/options.js';
import { unwrap, type Outcome } from '../core/report.js';
import { now } from '../core/time.js';
import { newKey } from '../http/idempotency.js';
import { readRequestOptions } from '../http/options.js';
import {
  applies,
  divert,
  isSynchronous,
  rethrow,
  send,
  through,
  type Handler,
  type Interceptors,
  type Pair,
} from './chain.js';
import { originOfRequest, readKey, writeKey } from './request.js';
import { noteSuffices, takeNote, type Note } from './snapshot.js';
import { AxiosTask } from './task.js';
import type { CallSetup, Client, Config } from './types.js';

/**
 * Our request and response interceptors for one call. Most calls succeed at once, so where it can, the pair lets
 * axios make the first attempt, and starts the loop only if that fails. Otherwise it takes the call over.
 */
export class CallPair implements Pair, CallSetup {
  readonly instance: Client['instance'];
  readonly gates: Client['gates'];
  policy: Client['policy'];
  readonly interceptors: Interceptors;
  readonly chosen: Handler[];
  readonly state = { attempts: 0, history: [] };
  #config: Config | undefined;
  /** Set while axios is making the first attempt. */
  #note: Note | undefined;
  #started: number | undefined;
  /** Set once the call has been taken over. */
  #result: Promise<unknown> | undefined;

  constructor(client: Client, config: Config, interceptors: Interceptors) {
    this.instance = client.instance;
    this.gates = client.gates;
    this.policy = client.policy;
    this.interceptors = interceptors;
    // The time that the later interceptors take is part of the call.
    if (interceptors.hasLater) this.#started = now();
    const { request } = interceptors;
    this.chosen = request.length ? request.filter((handler) => applies(handler, config)) : request;
  }

  request(): Handler {
    return {
      fulfilled: (config) => this.#onRequest(config),
      rejected: (error) => this.#onRequestError(error),
      synchronous: this.chosen.every(isSynchronous),
    };
  }

  response(): Handler<unknown> {
    return {
      fulfilled: (result) => this.#onOutcome({ result }),
      rejected: (error) => this.#onOutcome({ error }),
    };
  }

  #onRequest(config: Config): Config {
    try {
      this.#begin(config);
      if (!this.#canGoDirect(config))
        return this.#takeOver(new AxiosTask(this, config).run(undefined, this.#started));
    } catch (error) {
      return this.#takeOver(rethrow(error));
    }
    this.#config = config;
    this.#note = takeNote(config);
    this.state.attempts = 1;
    // Only hooks are told the time, and the clock is slow enough to show in the benchmark.
    const { onRetry, onGiveUp, shouldRetry, delay } = this.policy;
    if (onRetry ?? onGiveUp ?? shouldRetry ?? typeof delay === 'function') this.#started ??= now();
    return config;
  }

  #begin(config: Config): void {
    const foreign = 'raxConfig' in config ? 'raxConfig' : 'axios-retry' in config && 'axios-retry';
    if (foreign) throw new TypeError(`Unknown option "${foreign}"; use retry`);
    const policy = (this.policy = readRequestOptions(this.policy, config.retry));
    assertBounded(policy, config.signal ?? config.cancelToken);
    const key = policy.idempotencyKey && !readKey(config) && newKey(policy, config.method ?? 'get');
    if (key) writeKey(config, key);
    config.retryState = this.state;
  }

  /** Whether the first attempt needs nothing of ours before, around or after it. */
  #canGoDirect(config: Config): boolean {
    const { policy, interceptors } = this;
    const intercepted = interceptors.request.length || interceptors.response.length;
    const controlled =
      policy.deadline < Infinity || policy.shareRateLimit || policy.waitForOnline || policy.body;
    // A custom adapter may ignore the signal.
    const mustRace = (config.signal ?? config.cancelToken) && typeof config.adapter === 'function';
    return !intercepted && !controlled && !mustRace && noteSuffices(config);
  }

  /** Has axios send nothing, and gives the call this result. */
  #takeOver(result: Promise<unknown>): Config {
    this.#result = result;
    return divert(() => Promise.resolve({}));
  }

  /** A later request interceptor threw. The earlier ones hear of it, as they would without us. */
  #onRequestError(error: unknown): Config {
    const handlers = [{ fulfilled: () => rethrow(error) }, ...this.chosen];
    return this.#takeOver(
      through(this.interceptors.response, send(this.instance, {}, handlers).then(unwrap)),
    );
  }

  #onOutcome(outcome: Outcome): unknown {
    const config = this.#config;
    const note = this.#note;
    // With no result either, a synchronous interceptor threw and axios skipped ours.
    if (!config)
      return this.#result ?? through(this.interceptors.response, Promise.resolve(outcome).then(unwrap));
    this.#config = this.#note = undefined;
    const { budget, shouldRetryResult } = this.policy;
    if ('error' in outcome || shouldRetryResult)
      return new AxiosTask(this, config, note).run(outcome, this.#started);
    if (budget && !budget.isFull) budget.record(originOfRequest(config), 1, false, false);
    return outcome.result;
  }
}
