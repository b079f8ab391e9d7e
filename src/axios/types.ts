import type { AxiosError, AxiosRequestConfig, AxiosResponse } from 'axios';
import type { CommonOptions, RetryEvent, RetryState } from '../core/types.js';
import type { BodyOption, HttpOptions } from '../http/types.js';

/** A request as interceptors see it. Older axios has no name for this type. */
export type Config = AxiosResponse['config'];

/** What a hook of `attachRetry` is told. */
export interface AxiosRetryEvent extends Omit<RetryEvent<AxiosResponse, never, AxiosResponse>, 'error'> {
  /**
   * The attempt's own error, whatever an interceptor made of it. It is something other than an `AxiosError` only if
   * the application's code threw it. For a response that `shouldRetryResult` retries, it is made from that response.
   */
  readonly error: AxiosError;
  /** The next attempt, before the per-attempt interceptors and `transformRequest`. `onRetry` may edit it. */
  readonly config: Config;
}

/** The options of `attachRetry`. */
export interface AttachRetryOptions
  extends CommonOptions<AxiosRetryEvent, AxiosResponse>, HttpOptions<Config, AxiosRetryEvent> {
  /**
   * The milliseconds allowed for each attempt. Unlike axios's own `timeout`, it also ends a body that keeps dripping
   * in. The error is axios's usual one for a timeout. `Infinity` on a request lifts it.
   * @default none
   * @example timeout: 10_000
   */
  timeout?: number | undefined;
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
     * Options for this request, a number of retries, `false` for none, or `true` or `null` for no change.
     * @default true
     */
    retry?: RequestRetryOptions | number | boolean | null | undefined;
    /** What the call has done so far. Read it from a response's or an error's `config`. */
    retryState?: RetryState;
  }
}
