// What can cancel an attempt through axios: a signal, a cancel token, the deadline and the timeout.
import axios, { type AxiosError, type CancelToken } from 'axios';
import type { CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { sharedListener } from '../core/listen.js';
import type { Dispose } from '../core/time.js';
import { isFunction } from '../core/values.js';
import type { HttpCall } from '../http/call.js';
import type { Config } from './types.js';

/** Older typings of `CancelToken` leave these out. */
interface Subscribable {
  subscribe(listener: () => void): void;
  unsubscribe(listener: () => void): void;
}

const onTokenCancel = sharedListener<Subscribable>((token, listener) => {
  token.subscribe(listener);
  return () => token.unsubscribe(listener);
});

export function followToken(scope: CancelScope, token: CancelToken): void {
  const cancel = () => scope.abort(token.reason);
  if (token.reason) cancel();
  else scope.onClose(onTokenCancel(token, cancel));
}

/** axios's own adapters, which are chosen by name, end at once on a signal. Anything else may not. */
export const obeysSignal = ({ adapter, env }: Config): boolean =>
  ![adapter, env?.fetch].flat().some(isFunction);

/** What can cancel one attempt. */
export interface AttemptScope {
  /** The adapter gets its signal. */
  readonly scope: CancelScope;
  /** Stops the timer of our `timeout`. */
  readonly stopTimeout: Dispose;
  /** Until this is called, an abort of the attempt ends the whole call. */
  readonly unlink: Dispose;
}

/**
 * Opens the scope of one attempt, and starts its `timeout`. There is none if the caller's own signal and token are
 * all that can cancel the attempt, since the adapter has those.
 */
export function openAttemptScope(
  call: HttpCall,
  callersToken: CancelToken | undefined,
  config: Config,
): AttemptScope | undefined {
  const { signal, cancelToken } = config;
  const { deadline, timeout = Infinity } = call.policy;
  const hasOtherSignal = signal !== call.signal;
  const hasOtherToken = cancelToken !== callersToken;
  if (!hasOtherSignal && !hasOtherToken && deadline === Infinity && timeout === Infinity) return undefined;

  const scope = call.scope.child();
  // A per-attempt interceptor has set this signal. One from `AbortSignal.timeout` ends only the attempt.
  if (signal && hasOtherSignal) {
    scope.follow(signal, () => {
      const error = (signal as Signal).reason;
      if (readError(error).name === 'TimeoutError') scope.cancel({ reason: 'timeout', error });
      else scope.abort(error);
    });
  }
  if (cancelToken && hasOtherToken) followToken(scope, cancelToken);
  const unlink = endCallOnAbort(scope, call.scope);
  return {
    scope,
    unlink,
    stopTimeout: scope.startTimeout(timeout, () => axiosTimeoutError(config, timeout)),
  };
}

export const endCallOnAbort = (attempt: CancelScope, call: CancelScope): Dispose =>
  attempt.onCancel((cancellation) => {
    if (cancellation.reason !== 'timeout') call.cancel(cancellation);
  });

/**
 * The error of an attempt that has timed out. Our own `timeout` makes an `AxiosError`. Any other is the reason of an
 * `AbortSignal.timeout` that an interceptor set.
 */
export function timeoutErrorOf(attempt: AttemptScope | undefined): unknown {
  const cancellation = attempt?.scope.cancellation;
  return cancellation?.reason === 'timeout' ? cancellation.error : undefined;
}

/** The error that axios gives for its own `timeout`. `receive` gives it its config and its request. */
function axiosTimeoutError(config: Config, timeout: number): AxiosError {
  const code = config.transitional?.clarifyTimeoutError ? 'ETIMEDOUT' : 'ECONNABORTED';
  return new axios.AxiosError(config.timeoutErrorMessage ?? `timeout of ${timeout}ms exceeded`, code);
}
