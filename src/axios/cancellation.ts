// What can cancel an attempt through axios: a signal, a cancel token, the deadline and the timeout.
import axios, { type AxiosError, type CancelToken } from 'axios';
import type { Outcome } from '../core/attempt-result.js';
import type { CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { sharedListener } from '../core/listen.js';
import { isFunction } from '../core/values.js';
import { errorWithinTick } from '../http/abort.js';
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

/**
 * A scope for one attempt, whose signal the adapter is to get. There is none if the caller's own signal and token are
 * all that can cancel the attempt, since the adapter has those.
 */
export function openAttemptScope(
  call: HttpCall,
  callersToken: CancelToken | undefined,
  { signal, cancelToken }: Config,
): CancelScope | undefined {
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
  return scope;
}

/** The error that axios gives for its own `timeout`. */
export function axiosTimeoutError(config: Config, timeout: number): AxiosError {
  const code = config.transitional?.clarifyTimeoutError ? 'ETIMEDOUT' : 'ECONNABORTED';
  return new axios.AxiosError(config.timeoutErrorMessage ?? `timeout of ${timeout}ms exceeded`, code, config);
}

/** How an attempt ends. At its timeout that is an error, even if the adapter ignores the signal and goes on. */
export function outcomeByTimeout(sending: Promise<Outcome>, scope: CancelScope): Promise<Outcome> {
  return new Promise((resolve) => {
    const stopListening = scope.onCancel(({ reason, error }) => {
      if (reason === 'timeout')
        void errorWithinTick(sending).then((ownError) => resolve({ error: ownError ?? error }));
    });
    void sending.then(resolve).then(stopListening);
  });
}
