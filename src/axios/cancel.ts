// The two ways to cancel an axios request.
import type { CancelToken } from 'axios';
import type { CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { sharedListener } from '../core/listen.js';

/** Older typings leave these out. */
interface Subscribable {
  subscribe(listener: () => void): void;
  unsubscribe(listener: () => void): void;
}

const onCancel = sharedListener<Subscribable>((token, listener) => {
  token.subscribe(listener);
  return () => token.unsubscribe(listener);
});

export function followToken(scope: CancelScope, token: CancelToken): void {
  const cancel = () => scope.abort(token.reason);
  if (token.reason) cancel();
  else scope.onClose(onCancel(token, cancel));
}

/** Cancels an attempt on a signal that an interceptor has set. One from `AbortSignal.timeout` is its timeout. */
export function followAttemptSignal(attempt: CancelScope, signal: Signal): void {
  attempt.follow(signal, () => {
    const error = signal.reason;
    if (readError(error).name === 'TimeoutError') attempt.cancel({ reason: 'timeout', error });
    else attempt.abort(error);
  });
}
