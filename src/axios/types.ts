import type { AxiosError, AxiosRequestConfig, AxiosResponse } from 'axios';
import type { CommonOptions, RetryEvent, RetryState } from '../core/types.js';
import type { BodyOption, HttpOptions } from '../http/types.js';

/** A request as interceptors see it. Older axios has no name for this type. */
export type Config = AxiosResponse['config'];

/** What a hook of `attachRetry` is told. */
export interface AxiosRetryEvent<Failure = AxiosError> extends Omit<
  RetryEvent<AxiosResponse, never, AxiosResponse>,
  'error'
> {
  /**
   * The attempt's own error, whatever an interceptor made of it. It is something other than an `AxiosError` only if
   * the application's code threw it, and it is missing only for a response that `shouldRetryResult` retries.
   */
  readonly error: Failure;
  /** The next attempt, before the per-attempt interceptors and `transformRequest`. `onRetry` may edit it. */
  readonly config: Config;
}

/** The options of `attachRetry`. `Failure` is the type of an event's `error`. */
export interface AttachRetryOptions<Failure = AxiosError>
  extends Omit<CommonOptions<AxiosRetryEvent<Failure>, AxiosResponse>, 'shouldRetry'>, HttpOptions<Config> {
  /**
   * Overrides whether a failure is transient; `undefined` keeps the verdict. It can't make a write safe to repeat.
   * @default none
   * @example shouldRetry: ({ status }) => (status === 423 ? true : undefined)
   */
  shouldRetry?: CommonOptions<AxiosRetryEvent>['shouldRetry'];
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
