// Classifies what came out of code that we know nothing about.
import type { AttemptResult } from '../core/attempt-result.js';
import { codeOf, readCauses, readError } from '../core/errors.js';
import { isBetween } from '../core/options.js';
import { getProperty } from '../core/values.js';
import { isAxiosCancel, isProgrammingError } from '../http/network-errors.js';
import { classifyStatus } from '../http/status.js';
import { isBeingRead, isStream, release, type Stream } from '../http/streams.js';
import { isNextJsControlFlow } from '../node/next-js.js';

/** Firefox's `TypeError`s for a truncated body. We can't see where an error came from, so we go by its message. */
const BODY_TRUNCATED = /^(Error in (input|body) stream|Content-Length header of network response)/;

/** Smithy's throttling codes. Other names that end in `LimitExceeded`, such as `VpcLimitExceeded`, are fixed quotas. */
const AWS_THROTTLING =
  /Throttl|ThroughputExceeded|TooManyRequests|SlowDown|^(Request|Bandwidth)LimitExceeded|^LimitExceededException|PriorRequestNotComplete|TransactionInProgress/;

/** AWS answers 400 when it throttles or times out. This is the status that the error's name stands for, if any. */
function statusByAwsName(name: string): number | undefined {
  if (AWS_THROTTLING.test(name)) return 429;
  return name.startsWith('RequestTimeout') ? 408 : undefined;
}

/** The stream that a value is, or has as a response's body. */
export function streamIn(value: unknown): Stream | undefined {
  return [value, getProperty(value, 'body'), getProperty(value, 'data')].find(isStream);
}

const ABORT_NAME = /(Abort|RequestAborted|Cancell?ed|Cancel)Error$/;

/** The openai and Anthropic SDKs leave their abort's `name` as "Error", and a minifier renames its class. Its message stays. */
const ABORT_MESSAGE = /^(the )?(request|operation) (was|has been) (aborted|cancell?ed)\.?$/i;

function isAbort(error: unknown, status: number | undefined): boolean {
  const { name, message } = readError(error);
  // Beside a status, the message is the server's.
  return isAxiosCancel(error) || ABORT_NAME.test(name) || (!status && ABORT_MESSAGE.test(message));
}

function statusOf(holder: unknown): number | undefined {
  const candidates = ['status', 'statusCode', 'httpStatusCode'].map((name) => getProperty(holder, name));
  // A lower number is an exit code, or the good status of a truncated body.
  return candidates.find((value) => isBetween(value, 300, 599));
}

export function classifyThrown(error: unknown, statusCodes: readonly number[]): AttemptResult {
  // The names that start with `$` are the AWS SDK's.
  const response = getProperty(error, 'response') ?? getProperty(error, '$response');
  const metadata = getProperty(error, '$metadata');
  const status = statusOf(response) ?? statusOf(error) ?? statusOf(metadata);
  const facts: Omit<AttemptResult, 'kind'> = {
    outcome: { error },
    isIdempotent: true,
    response,
    release(options) {
      const stream = streamIn(response);
      if (stream && !(options?.unlessBeingRead && isBeingRead(stream))) release(stream);
    },
  };
  if (readCauses(error).some(({ source }) => isNextJsControlFlow(source)))
    return { ...facts, kind: 'permanent', isFinal: true };
  if (isAbort(error, status) || (isProgrammingError(error) && !BODY_TRUNCATED.test(readError(error).message)))
    return { ...facts, kind: 'permanent', code: codeOf(error) };
  if (!status) return { ...facts, kind: 'transient', code: codeOf(error) };

  const classification = classifyStatus(
    status,
    getProperty(response, 'headers') ?? getProperty(error, 'headers'),
    statusCodes,
  );
  const awsStatus = metadata === undefined ? undefined : statusByAwsName(readError(error).name);
  return {
    ...facts,
    ...classification,
    ...(awsStatus && statusCodes.includes(awsStatus) && { kind: 'transient' }),
  };
}
