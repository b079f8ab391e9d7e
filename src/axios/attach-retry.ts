import type { AxiosInstance } from 'axios';
import { readClientOptions } from '../http/options.js';
import { WriteLog } from '../http/write-order.js';
import { install } from './internals/install.js';
import { RetryInterceptors } from './plugin.js';
import { beginCall } from './start.js';
import type { Attachment, AttachRetryOptions, AxiosLike } from './types.js';

/** The options of the other axios plugins, and what to use in their place. */
const FOREIGN_OPTIONS = {
  // axios-retry
  retryCondition: 'shouldRetry',
  retryDelay: 'delay, as in ({ attempt }) => attempt * 1000',
  shouldResetTimeout: 'deadline for the whole call, or timeout for each attempt',
  onMaxRetryTimesExceeded: 'onGiveUp',
  validateResponse: 'shouldRetryResult',
  // retry-axios
  retry: 'retries',
  noResponseRetries: 'retries',
  httpMethodsToRetry: 'methods',
  statusCodesToRetry: 'statusCodes',
  onError: 'onRetry',
  onRetryAttempt: 'onRetry',
  backoffType: 'factor or delay',
  checkRetryAfter: 'retryAfter',
  maxRetryDelay: 'maxDelay',
};

/**
 * Makes an axios instance retry transient failures. Interceptors added before this call run on every attempt,
 * and those added after it run once per call. Attaching again replaces the earlier attachment.
 * @example
 * const api = axios.create({ baseURL });
 * attachRetry(api, { retries: 3 });
 * await api.get('/report', { retry: { deadline: 10_000 } });
 */
export function attachRetry(api: AxiosLike, options?: AttachRetryOptions): Attachment {
  // `install` refuses anything that isn't an instance.
  const instance = api as unknown as AxiosInstance;
  const client = {
    instance,
    policyFor: readClientOptions(options, FOREIGN_OPTIONS),
    writeLog: new WriteLog(),
  };
  return {
    detach: install(
      api,
      (interceptors, config) => new RetryInterceptors(beginCall(client, interceptors, config)),
    ),
  };
}
