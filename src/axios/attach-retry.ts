import type { AxiosInstance } from 'axios';
import { readClientOptions } from '../http/options.js';
import { intercept } from './chain.js';
import { CallPair } from './pair.js';
import type { Attachment, AttachRetryOptions, AxiosLike, Client } from './types.js';

/**
 * Makes an axios instance retry transient failures. Interceptors added before this call run on every attempt,
 * and those added after it run once per call. Attaching again replaces the earlier attachment.
 * @example
 * const api = axios.create({ baseURL });
 * attachRetry(api, { retries: 3 });
 * await api.get('/report', { retry: { deadline: 10_000 } });
 */
export function attachRetry(api: AxiosLike, options?: AttachRetryOptions): Attachment {
  // eslint-disable-next-line @typescript-eslint/no-unsafe-class-instance-assignment -- `intercept` checks it
  const instance = api as AxiosInstance;
  const client: Client = { instance, policy: readClientOptions(options), gates: new Map() };
  return {
    detach: intercept(instance, (config, interceptors) => new CallPair(client, config, interceptors)),
  };
}
