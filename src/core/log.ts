// The lines that the `log` option gets, which are also the `message` of an event.
import { settle, type AttemptResult } from './attempt-result.js';
import type { Call } from './call.js';
import type { StopReason } from './types.js';

const MAX_CAUSE_LENGTH = 60;
const MAX_URL_LENGTH = 200;

/** Parts of the line come from users and servers, so only printable ASCII is let through. */
export function lineFor(
  call: Call,
  { status, code, kind }: AttemptResult,
  next: string,
  label = call.logLabel?.(),
): string {
  const prefix = label ? `${label.slice(0, MAX_URL_LENGTH)}: ` : '';
  const cause =
    [status, code].filter(Boolean).join(' and ') || (kind === 'success' ? 'a result to retry' : 'an error');
  const line = `${prefix}attempt ${call.attempts} got ${cause.slice(0, MAX_CAUSE_LENGTH)}; ${next}`;
  return line.replace(/[^ -~]/g, '_');
}

export function retryLine(call: Call, result: AttemptResult, delay: number): string {
  const { next } = result;
  const detail =
    next?.action === 'move' ? `at ${next.endpoint.slice(0, MAX_URL_LENGTH)}` : `in ${Math.round(delay)} ms`;
  return lineFor(call, result, `retrying ${detail}`);
}

export const giveUpLine = (call: Call, result: AttemptResult, reason: StopReason, label?: string): string =>
  lineFor(call, result, `giving up: ${reason}${call.policy.advice[reason] ?? ''}`, label);

export function writeLog(call: Call, makeLine: () => string): void {
  const { log } = call.policy;
  // What a logger throws must not fail the call.
  if (log) void settle(() => log(makeLine()));
}
