import type { Scope } from '../core/scope.js';
import type { Stop } from '../core/time.js';

/**
 * Waits until `start` calls back, which it must not do at once. What it returns is called the moment that the wait
 * ends, or the scope is cancelled, so that a queue never has a member which has left.
 */
export function waitFor<Value = void>(
  scope: Scope,
  start: (done: (value: Value) => void) => Stop,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const stopWork = start((value) => {
      stopListening();
      stopWork();
      resolve(value);
    });
    const stopListening = scope.onCancel(({ error }) => {
      stopWork();
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason can be any value
      reject(error);
    });
  });
}
