import type { AxiosInstance } from 'axios';
import type { Scope } from '../core/scope.js';
import type { RetryState } from '../core/types.js';
import type { HttpTarget } from '../http/url.js';
import type { Dispatcher } from './dispatcher.js';
import type { Interceptors } from './interceptors.js';
import type { SavedRequest } from './saved-request.js';

/** What the attempts of one call pass on to each other. */
export interface History {
  /** Where the request went when it reached us. */
  readonly firstTarget: HttpTarget;
  /** The first idempotency key that was sent. */
  key: string;
  /** The streams that `body()` has made. */
  streams?: WeakSet<object>;
  /** An answer has come, and the per-attempt response interceptors haven't finished with it. */
  isHandlingAnswer?: boolean;
  /** The last attempt went through axios's fetch adapter. */
  usedFetch?: boolean;
  /** The last attempt's scope. It stays open through the wait, since a signal that an interceptor set can end that too. */
  scope?: Scope;
}

/** What an attempt needs of its call. */
export interface CallContext {
  readonly instance: AxiosInstance;
  readonly interceptors: Interceptors;
  readonly dispatcher: Dispatcher;
  readonly saved: SavedRequest;
  readonly state: RetryState;
  readonly history: History;
}
