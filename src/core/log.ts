// The lines that the `log` option gets, which are also the `message` of an event.
import { settle, type AttemptResult } from './attempt-result.js';
import type { Call } from './call.js';
import type { StopReason } from './types.js';

const MAX_LABEL_LENGTH = 200;
const MAX_CAUSE_LENGTH = 60;

/** What the user can do about a reason. */
const ADVICE: Partial<Record<StopReason, string>> = {
  'not-idempotent': ' (if a repeat is harmless, set idempotent)',
  'body-not-replayable': ' (give retry.body, to make a new body for each attempt)',
  'retry-after-too-long': ' (to wait that long, raise maxRetryAfter)',
};

/** Parts of the line come from users and servers, so only printable ASCII is let through. */
function lineFor(call: Call, { target, status, code, kind }: AttemptResult, next: string): string {
  const where = target ? `${call.labelOf?.(target).slice(0, MAX_LABEL_LENGTH)}: ` : '';
  const cause =
    [status, code].filter(Boolean).join(' and ') || (kind === 'success' ? 'a result to retry' : 'an error');
  const line = `${where}attempt ${call.attempts} got ${cause.slice(0, MAX_CAUSE_LENGTH)}; ${next}`;
  return line.replace(/[^ -~]/g, '_');
}

export function retryLine(call: Call, result: AttemptResult, delay: number): string {
  const { nextEndpoint } = result;
  const next = nextEndpoint ? `at ${nextEndpoint.slice(0, MAX_LABEL_LENGTH)}` : `in ${Math.round(delay)} ms`;
  return lineFor(call, result, `retrying ${next}`);
}

export const giveUpLine = (call: Call, result: AttemptResult, reason: StopReason): string =>
  lineFor(call, result, `giving up: ${reason}${ADVICE[reason] ?? ''}`);

export function logRetry(call: Call, result: AttemptResult, delay: number): void {
  const { log } = call.policy;
  // What a logger throws must not fail the call.
  if (log) void settle(() => log(retryLine(call, result, delay)));
}

/** An abort is the caller's own doing, and an error such as a 404 has nothing to do with retrying. Neither is logged. */
export function logGiveUp(call: Call, result: AttemptResult, reason: StopReason): void {
  const { log } = call.policy;
  const isOrdinary = reason === 'aborted' || (reason === 'not-retryable' && call.attempts <= 1);
  if (log && !isOrdinary) void settle(() => log(giveUpLine(call, result, reason)));
}
