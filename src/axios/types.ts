import type { AxiosError, AxiosInstance, AxiosRequestConfig, AxiosResponse } from 'axios';
import type { Gates } from '../core/rate-limit.js';
import type { CommonOptions, RetryEvent, RetryState } from '../core/types.js';
import type { BodyOption, HttpOptions, HttpPolicy } from '../http/options.js';
import type { Handler, Interceptors } from './chain.js';

/** A request as interceptors see it. Older axios has no name for this type. */
export type Config = AxiosResponse['config'];

/** An instance with retries attached. */
export interface Client {
  instance: AxiosInstance;
  gates: Gates;
  policy: HttpPolicy;
}

/** What one call starts from. */
export interface CallSetup extends Client {
  interceptors: Interceptors;
  /** The earlier request interceptors whose `runWhen` accepted the call. */
  chosen: Handler[];
  state: RetryState;
}

/**
 * What a hook of `attachRetry` is told. `error` is the attempt's own, whatever an interceptor made of it.
 * It is something other than an `AxiosError` only if the application's code threw it.
 */
export interface AxiosRetryEvent extends RetryEvent<AxiosResponse, AxiosError> {
  /** The next attempt, before the earlier interceptors and `transformRequest`. `onRetry` may edit it. */
  readonly config: Config;
}

/** The options of `attachRetry`. */
export interface AttachRetryOptions
  extends Omit<CommonOptions<AxiosRetryEvent, AxiosResponse>, 'shouldRetry'>, HttpOptions<Config> {
  /**
   * Overrides whether a failure is transient; `undefined` keeps the verdict. It can't make a write safe to repeat.
   * @default none
   * @example shouldRetry: ({ error }) => (error.response?.status === 423 ? true : undefined)
   */
  shouldRetry?: CommonOptions<AxiosRetryEvent & { readonly error: AxiosError }>['shouldRetry'];
}

/** The options of one axios request, laid over those of its instance. */
export interface RequestRetryOptions
  extends AttachRetryOptions, BodyOption<AxiosRequestConfig<unknown>['data']> {}

/**
 * An axios instance. It is described by shape, since TypeScript holds axios's ESM and CJS typings to be unrelated,
 * and an ESM application may get its instance from a CJS library.
 */
export interface AxiosLike {
  interceptors: Record<'request' | 'response', object>;
  request(config: never): unknown;
}

/** What `attachRetry` returns. */
export interface Attachment {
  /** Restores the instance. Calls that are under way finish, retries included. */
  readonly detach: () => void;
}

declare module 'axios' {
  // No type parameters: their number differs between axios versions.
  interface AxiosRequestConfig {
    /**
     * Options for this request, a number of retries, `false` for none, or `true` for no change.
     * @default true
     */
    retry?: RequestRetryOptions | number | boolean | undefined;
    /** What the call has done so far. Read it from a response's or an error's `config`. */
    retryState?: RetryState;
  }
}
