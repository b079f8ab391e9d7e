import type { Outcome } from '../core/outcome.js';
import { after } from '../core/time.js';

/**
 * The error that a transport gives for an aborted request, which says more than one of ours could. A transport that
 * obeys its signal fails at once. One that ignores it must not hold the call up, so then there is no error.
 */
export function errorWithinTick(aborted: Promise<Outcome>): Promise<unknown> {
  return new Promise((resolve) => {
    const stopTimer = after(0, () => resolve(undefined));
    void aborted.then(({ error }) => {
      stopTimer();
      resolve(error);
    });
  });
}
