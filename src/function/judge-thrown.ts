// Judges what came out of code that we know nothing about.
import { codeOf, fieldOf, readCauses, readError } from '../core/errors.js';
import { isBetween } from '../core/options.js';
import type { Report } from '../core/report.js';
import { isBeingRead, isStream, release, type Stream } from '../http/streams.js';
import { judgeStatus } from '../http/status.js';
import { isAxiosCancel, isProgrammingError } from '../http/failures.js';
import { isNextJsSignal } from '../http/next-js.js';

/** Firefox's `TypeError`s for a body that is cut. Here we can't see where an error came from, so its words must do. */
const BODY_CUT = /^(Error in (input|body) stream|Content-Length header of network response)/;

const AWS_THROTTLING = /Throttl|ThroughputExceeded|RequestLimitExceeded|TooManyRequests|SlowDown/;

/** The stream that a value is, or has as a response's body. */
export function streamIn(value: unknown): Stream | undefined {
  return [value, fieldOf(value, 'body'), fieldOf(value, 'data')].find(isStream);
}

/** `AbortError`, axios's cancel error, or an SDK's own, such as OpenAI's `APIUserAbortError`, whose name is "Error". */
function isAbort(error: unknown): boolean {
  const names = [readError(error).name, readError(fieldOf(error, 'constructor')).name];
  return (
    isAxiosCancel(error) || names.some((name) => /(Abort|RequestAborted|Cancell?ed|Cancel)Error$/.test(name))
  );
}

function statusOf(holder: unknown): number | undefined {
  const candidates = ['status', 'statusCode', 'httpStatusCode'].map((name) => fieldOf(holder, name));
  // A lower number is an exit code, or the good status of a body that was cut short.
  return candidates.find((value) => isBetween(value, 300, 599));
}

export function judgeThrown(error: unknown, statusCodes: readonly number[]): Report {
  // The names that start with `$` are the AWS SDK's.
  const response = fieldOf(error, 'response') ?? fieldOf(error, '$response');
  const metadata = fieldOf(error, '$metadata');
  const status = statusOf(response) ?? statusOf(error) ?? statusOf(metadata);
  const facts: Omit<Report, 'verdict'> = {
    outcome: { error },
    isIdempotent: true,
    response,
    release(options) {
      const stream = streamIn(response);
      if (stream && !(options?.unlessBeingRead && isBeingRead(stream))) release(stream);
    },
  };
  if (readCauses(error).some(isNextJsSignal)) return { ...facts, verdict: 'permanent', isFinal: true };
  if (isAbort(error) || (isProgrammingError(error) && !BODY_CUT.test(readError(error).message)))
    return { ...facts, verdict: 'permanent', code: codeOf(error) };
  if (!status) return { ...facts, verdict: 'transient', code: codeOf(error) };

  const judgement = judgeStatus(
    status,
    fieldOf(response, 'headers') ?? fieldOf(error, 'headers'),
    statusCodes,
  );
  // AWS throttles with a 400, which only the error's name tells from a bad request.
  const isThrottled = metadata !== undefined && AWS_THROTTLING.test(readError(error).name);
  return {
    ...facts,
    ...judgement,
    ...(isThrottled && statusCodes.includes(429) && { verdict: 'transient' }),
  };
}
