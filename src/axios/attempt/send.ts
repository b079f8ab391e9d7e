// The second step of an attempt: from the prepared config to what axios gave for it.
import type { Outcome } from '../../core/attempt-result.js';
import { errorWithinTick } from '../../http/abort.js';
import type { AxiosCall } from '../call.js';
import { dispatch } from '../internals/dispatch.js';
import type { Prepared } from './prepare.js';

/** At the attempt's timeout the outcome is an error, even if the adapter ignores its signal and goes on. */
export function send(call: AxiosCall, prepared: Prepared): Promise<Outcome> {
  const { context, write } = call;
  const { outgoing, attemptScope, mayIgnoreSignal } = prepared;
  // A newer write may have left in the few ticks since this one was given its turn.
  const turn = write?.waitForTurn();
  if (turn)
    return turn.then(
      () => send(call, prepared),
      (error: unknown) => ({ error }),
    );
  write?.noteSent();

  const sending = dispatch(context.instance, outgoing);
  context.inFlight = sending;
  if (!attemptScope || !mayIgnoreSignal) return sending;

  return new Promise((resolve) => {
    const stopListening = attemptScope.scope.onCancel(({ reason, error }) => {
      if (reason !== 'timeout') return;
      void errorWithinTick(sending).then((ownError) => resolve({ error: ownError ?? error }));
    });
    void sending.then(resolve).then(stopListening);
  });
}
