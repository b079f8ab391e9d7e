import type { AxiosInstance } from 'axios';
import { assertBounded, field } from '../core/options.js';
import type { Gates } from '../core/rate-limit.js';
import type { Outcome } from '../core/report.js';
import { now } from '../core/time.js';
import { shallowCopy } from '../http/body.js';
import { newKey } from '../http/idempotency.js';
import { readClientOptions, readRequestOptions, type HttpPolicy } from '../http/options.js';
import { applies, divert, intercept, rethrow, send, through, type Handler, type Interceptors } from './chain.js';
import { originOfRequest, readKey, sendingSparesBody, writeKey } from './request.js';
import { AxiosTask, type Setup } from './task.js';
import type { Attachment, AttachRetryOptions, Config } from './types.js';

/**
 * Makes an axios instance retry transient failures. Interceptors added before this call run on every attempt,
 * and those added after it run once per call. Attaching again replaces the earlier attachment.
 * @example
 * const api = axios.create({ baseURL });
 * attachRetry(api, { retries: 3 });
 * await api.get('/report', { retry: { deadline: 10_000 } });
 */
export function attachRetry(instance: AxiosInstance, options?: AttachRetryOptions): Attachment {
  const client: Client = { instance, policy: readClientOptions(options), gates: new Map() };
  return { detach: intercept(instance, (config, interceptors) => createPair(client, config, interceptors)) };
}

interface Client {
  instance: AxiosInstance;
  policy: HttpPolicy;
  gates: Gates;
}

function begin(client: Client, config: Config, interceptors: Interceptors, chosen: Handler[]): Setup {
  const foreign = ['axios-retry', 'raxConfig'].find((name) => field(config, name));
  if (foreign) throw new TypeError(`Unknown option "${foreign}"; use retry`);
  const policy = readRequestOptions(client.policy, config.retry);
  assertBounded(policy, config.signal ?? config.cancelToken);
  const key = policy.idempotencyKey && !readKey(config) && newKey(policy, config.method ?? 'get');
  if (key) writeKey(config, key);
  const state = (config.retryState = { attempts: 0, history: [] });
  return { instance: client.instance, gates: client.gates, policy, interceptors, chosen, config, state, started: now() };
}

/** Whether axios can make the first attempt by itself, with nothing of ours before, around or after it. */
function canGoDirect({ policy, interceptors, config }: Setup): boolean {
  const intercepted = interceptors.request.length || interceptors.response.length;
  const controlled = policy.deadline < Infinity || policy.shareRateLimit || policy.waitForOnline || policy.body;
  // A custom adapter may ignore the signal.
  const mustRace = (config.signal ?? config.cancelToken) && typeof config.adapter === 'function';
  return !intercepted && !controlled && !mustRace && sendingSparesBody(config);
}

/** Our request and response interceptors for one call. */
function createPair(client: Client, merged: Config, interceptors: Interceptors): [Handler, Handler<unknown>] {
  const chosen = interceptors.request.filter((handler) => applies(handler, merged));
  /** Takes over from axios's own dispatch. Unset if a synchronous interceptor threw, and ours was skipped. */
  let resume: ((outcome: Outcome) => unknown) | undefined;

  /** Has axios send nothing, and gives the call the result of `run`. */
  const takeOver = (run: () => Promise<unknown>) => {
    const result = run();
    resume = () => result;
    return divert(() => Promise.resolve({}));
  };

  const onRequest = (config: Config): Config => {
    let setup: Setup;
    try {
      setup = begin(client, config, interceptors, chosen);
      if (!canGoDirect(setup)) return takeOver(() => new AxiosTask(setup, config).run());
    } catch (error) {
      return takeOver(() => rethrow(error));
    }
    // Most calls succeed at once, so note only what sending overwrites, and copy the rest after a failure.
    const { adapter, data } = config as { adapter: Config['adapter']; data: unknown };
    const headers = shallowCopy(config.headers);
    setup.state.attempts = 1;
    resume = (outcome) => {
      const { budget, shouldRetryResult } = setup.policy;
      if ('error' in outcome || shouldRetryResult) {
        return new AxiosTask(setup, { ...config, ...(adapter && { adapter }), data, headers }).run(outcome);
      }
      if (budget && !budget.isFull) budget.record(originOfRequest(config), 1, false, false);
      return outcome.result;
    };
    return config;
  };

  /** A later request interceptor threw. The earlier ones hear of it, as they would without us. */
  const onRequestError = (error: unknown) => {
    const handlers = [{ fulfilled: () => rethrow(error) }, ...chosen.map((handler) => ({ ...handler, runWhen: null }))];
    return takeOver(() => through(interceptors.response, send(client.instance, merged, handlers)));
  };

  return [
    { fulfilled: onRequest, rejected: onRequestError, synchronous: chosen.every(({ synchronous }) => synchronous) },
    {
      fulfilled: (result) => (resume ? resume({ result }) : through(interceptors.response, Promise.resolve(result))),
      rejected: (error) => (resume ? resume({ error }) : through(interceptors.response, rethrow(error))),
    },
  ];
}
