// What the user's hooks are told, and when.
import { hasFailed, settle, unwrap, type AttemptResult } from './attempt-result.js';
import type { Call } from './call.js';
import { giveUpLine, retryLine, writeLog } from './log.js';
import { after, SECOND } from './time.js';
import type { RetryEvent, StopReason } from './types.js';
import { hasOwn } from './values.js';

/** How long `onRetry` has to start reading a response that is about to be discarded. */
const READ_START_TIMEOUT = SECOND;

export function eventFor(call: Call, result: AttemptResult): RetryEvent {
  const { outcome, response, status, code, retryAfter } = result;
  return {
    attempt: call.attempts,
    elapsed: call.scope.clock.now(),
    ...(hasFailed(outcome) && { error: outcome.error }),
    ...(hasOwn(outcome, 'value') && { result: outcome.value }),
    ...(response !== undefined && { response }),
    ...(status && { status }),
    ...(code && { code }),
    ...(retryAfter !== undefined && { retryAfter }),
    ...call.eventFields?.(result),
  };
}

export async function callOnRetry(call: Call, result: AttemptResult, delay: number): Promise<void> {
  const { scope, policy } = call;
  const { onRetry } = policy;
  if (!onRetry) return;
  // An unread response holds its socket, and a hook that stays pending may be waiting for that very socket. So we free
  // it after a while. Under a deadline we don't, since a slow hook can then end the call with that response.
  const timeout = scope.remaining === Infinity ? READ_START_TIMEOUT : Infinity;
  const stopTimer = after(timeout, () => result.release?.({ unlessBeingRead: true }));
  try {
    const message = retryLine(call, result, delay);
    await scope.race(onRetry({ ...eventFor(call, result), delay, message }));
  } finally {
    stopTimer();
  }
}

/** Records why the call ends. The log and `onGiveUp` hear only of the first reason. */
export async function giveUp(call: Call, result: AttemptResult, reason: StopReason): Promise<void> {
  const { onGiveUp } = call.policy;
  call.noteGiveUp?.(reason);
  if (call.hasGivenUp) return;
  call.hasGivenUp = true;
  // An abort is the caller's own doing, and an error such as a 404 has nothing to do with retrying. Neither is logged.
  const isOrdinary = reason === 'aborted' || (reason === 'not-retryable' && call.attempts <= 1);
  if (!isOrdinary) writeLog(call, () => giveUpLine(call, result, reason));
  if (!onGiveUp) return;

  const message = giveUpLine(call, result, reason);
  const hook = settle(() => onGiveUp({ ...eventFor(call, result), reason, message }));
  // The caller of a cancelled call wants an answer now, so the hook can't delay or replace it.
  if (reason === 'aborted' || reason === 'deadline' || reason === 'superseded') return;
  unwrap(await call.scope.race(hook));
}
