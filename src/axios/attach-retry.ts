import type { AxiosError, AxiosInstance } from 'axios';
import { readClientOptions } from '../http/options.js';
import { WriteLog } from '../http/superseded.js';
import { install } from './internals/install.js';
import { RetryInterceptors } from './retry-interceptors.js';
import type { Attachment, AttachRetryOptions, AxiosLike } from './types.js';

/** The options of the other axios plugins, and what to use in their place. */
const FOREIGN_OPTIONS = {
  // axios-retry
  retryCondition: 'shouldRetry',
  retryDelay: 'delay',
  shouldResetTimeout: 'deadline: each attempt has the whole timeout',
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
  checkRetryAfter: 'maxRetryAfter',
  maxRetryDelay: 'maxDelay',
};

/** The same with `shouldRetryResult`. An event may then be about a response, and have no `error`. */
export function attachRetry(
  api: AxiosLike,
  options: AttachRetryOptions<AxiosError | undefined> & { shouldRetryResult: unknown },
): Attachment;
/**
 * Makes an axios instance retry transient failures. Interceptors added before this call run on every attempt,
 * and those added after it run once per call. Attaching again replaces the earlier attachment.
 * @example
 * const api = axios.create({ baseURL });
 * attachRetry(api, { retries: 3 });
 * await api.get('/report', { retry: { deadline: 10_000 } });
 */
export function attachRetry(api: AxiosLike, options?: AttachRetryOptions): Attachment;
export function attachRetry(api: unknown, options?: unknown): Attachment {
  // `install` refuses anything that isn't an instance.
  const client = {
    instance: api as AxiosInstance,
    policyFor: readClientOptions(options, FOREIGN_OPTIONS),
    writeLog: new WriteLog(),
  };
  return {
    detach: install(api, (interceptors, config) => new RetryInterceptors(client, interceptors, config)),
  };
}
