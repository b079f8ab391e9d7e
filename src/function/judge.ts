// Judges what came out of code that we know nothing about.
import { codeOf, readError } from '../core/errors.js';
import { isBetween } from '../core/options.js';
import type { Report } from '../core/report.js';
import { shapeOf } from '../core/values.js';
import { isStream, release, type Stream } from '../http/body/streams.js';
import { judgeStatus } from '../http/status.js';
import { isProgrammingError } from '../http/transport.js';

/** Where SDKs put the HTTP answer behind an error. Those that start with `$` are the AWS SDK's. */
type SdkError = 'response' | '$response' | '$metadata' | 'headers' | '__CANCEL__' | 'constructor';

const AWS_THROTTLING = /Throttl|ThroughputExceeded|RequestLimitExceeded|TooManyRequests|SlowDown/;

/** The stream that a value is, or has as a response's body. */
export function streamIn(value: unknown): Stream | undefined {
  const { body, data } = shapeOf<'body' | 'data'>(value);
  return [value, body, data].find(isStream);
}

/** `AbortError`, axios's cancel error, or an SDK's own, such as OpenAI's `APIUserAbortError`, whose name is "Error". */
function isAbort(error: unknown): boolean {
  const { __CANCEL__, constructor } = shapeOf<SdkError>(error);
  const names = [readError(error).name, readError(constructor).name];
  return (
    Boolean(__CANCEL__) || names.some((name) => /(Abort|RequestAborted|Cancell?ed|Cancel)Error$/.test(name))
  );
}

function statusOf(holder: unknown): number | undefined {
  const { status, statusCode, httpStatusCode } = shapeOf<'status' | 'statusCode' | 'httpStatusCode'>(holder);
  // A lower number is an exit code, or the good status of a body that was cut short.
  return [status, statusCode, httpStatusCode].find((value) => isBetween(value, 300, 599));
}

export function judgeThrown(error: unknown, statusCodes: readonly number[]): Report {
  const sdk = shapeOf<SdkError>(error);
  const response = sdk.response ?? sdk.$response;
  const status = statusOf(response) ?? statusOf(error) ?? statusOf(sdk.$metadata);
  const facts: Omit<Report, 'verdict'> = {
    outcome: { error },
    safeToRepeat: true,
    response,
    release: (options) => void release(streamIn(response), options),
  };
  if (isAbort(error) || isProgrammingError(error))
    return { ...facts, verdict: 'permanent', code: codeOf(error) };
  if (!status) return { ...facts, verdict: 'transient', code: codeOf(error) };

  const judgement = judgeStatus(status, shapeOf<'headers'>(response).headers ?? sdk.headers, statusCodes);
  // AWS throttles with a 400, which only the error's name tells from a bad request.
  const isThrottled = sdk.$metadata !== undefined && AWS_THROTTLING.test(readError(error).name);
  return {
    ...facts,
    ...judgement,
    ...(isThrottled && statusCodes.includes(429) && { verdict: 'transient' }),
  };
}
