// What the user's hooks are told, and when.
import type { Call } from './call.js';
import type { RetryEvent, StopReason } from './public-types.js';
import type { Report } from './report.js';
import { after, SECOND } from './time.js';
import { ignore } from './values.js';

/** How long `onRetry` has to start reading a response that is about to be discarded. */
const HOOK_PATIENCE = SECOND;

const LONGEST_LABEL = 200;
const LONGEST_CAUSE = 60;

export function eventFor(call: Call, { outcome, response, status, code }: Report): RetryEvent {
  const config = call.eventConfig?.();
  return {
    attempt: call.attempts,
    elapsed: call.scope.clock.now(),
    ...outcome,
    ...(response !== undefined && { response }),
    ...(status && { status }),
    ...(code && { code }),
    ...(config && { config }),
  };
}

/** Parts of the line come from users and servers, so only printable ASCII is let through. */
function logLine(call: Call, { target, status, code, verdict }: Report, next: string): string {
  const where = target ? `${call.labelOf?.(target).slice(0, LONGEST_LABEL)}: ` : '';
  const cause = verdict === 'success' ? 'a result to retry' : String(code ?? status ?? 'an error');
  const line = `${where}attempt ${call.attempts} got ${cause.slice(0, LONGEST_CAUSE)}; ${next}`;
  return line.replace(/[^ -~]/g, '_');
}

export async function announceRetry(call: Call, report: Report, delay: number): Promise<void> {
  const { scope, policy } = call;
  const { onRetry } = policy;
  if (!onRetry) return;
  // A hook that stays pending may be waiting for the very socket that an unread response holds. But under a
  // deadline, a slow hook can still end the call with that response.
  const patience = scope.remaining === Infinity ? HOOK_PATIENCE : Infinity;
  const stopTimer = after(patience, () => report.release?.({ unlessBeingRead: true }));
  try {
    const message = logLine(call, report, `retrying in ${Math.round(delay)} ms`);
    await scope.race(onRetry({ ...eventFor(call, report), delay, message }));
    call.acceptEdits?.();
  } finally {
    stopTimer();
  }
}

/** Records why the call ends. `onGiveUp` hears only of the first reason. */
export async function giveUp(call: Call, report: Report, reason: StopReason): Promise<void> {
  const { onGiveUp } = call.policy;
  const isFirstReason = !call.hasGivenUp;
  call.hasGivenUp = true;
  call.state.stopReason = reason;
  if (!onGiveUp || !isFirstReason) return;

  const announce = async () => {
    await onGiveUp({
      ...eventFor(call, report),
      reason,
      message: logLine(call, report, `giving up: ${reason}`),
    });
  };
  // After an abort or the deadline the caller wants an answer now, so the hook can't delay or replace it.
  if (reason === 'aborted' || reason === 'deadline') announce().catch(ignore);
  else await call.scope.race(announce());
}
