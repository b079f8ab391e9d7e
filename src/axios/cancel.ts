// The two ways to cancel an axios request, and how an attempt's own signal bears on its call.
import type { CancelToken } from 'axios';
import { readError } from '../core/errors.js';
import { onAbort, sharedListener } from '../core/listen.js';
import type { Scope, Signal } from '../core/scope.js';
import type { Config } from './types.js';

/** Older typings leave these out. */
interface Subscribable {
  subscribe(listener: () => void): void;
  unsubscribe(listener: () => void): void;
}

const onCancel = sharedListener<Subscribable>(
  (token, listener) => {
    token.subscribe(listener);
  },
  (token, listener) => {
    token.unsubscribe(listener);
  },
);

export function followToken(scope: Scope, token: CancelToken): void {
  const cancel = () => {
    scope.abort(token.reason);
  };
  if (token.reason) cancel();
  else scope.onClose(onCancel(token, cancel));
}

/** Whether a signal has aborted as one from `AbortSignal.timeout` does. */
const hasTimedOut = (signal: Signal) => readError(signal.reason).name === 'TimeoutError';

/** Cancels an attempt on a signal or a token that an interceptor has set. A signal that times out is its timeout. */
export function followInterceptor(
  attempt: Scope,
  { signal, cancelToken }: { signal: Signal | undefined; cancelToken: Config['cancelToken'] },
): void {
  if (cancelToken) followToken(attempt, cancelToken);
  if (!signal) return;
  const abort = () => {
    if (hasTimedOut(signal)) attempt.cancel({ reason: 'timeout', error: signal.reason });
    else attempt.abort(signal.reason);
  };
  if (signal.aborted) abort();
  else attempt.onClose(onAbort(signal, abort));
}
