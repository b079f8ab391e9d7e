// Whether an attempt's failure is transient, by the shape of what axios gave us.
import { codeOf, fieldOf, readError } from '../core/errors.js';
import { hasFailed, type Outcome } from '../core/outcome.js';
import type { HttpPolicy } from '../http/call.js';
import { judgeStatus, type Judgement } from '../http/status.js';
import { hasPermanentCause, isNetworkFailure, isProgrammingError } from '../http/failures.js';
import type { ResponseHead } from './overrides.js';

const BODY_CUT_SHORT = /^(stream has been aborted|unexpected end of file)/;

function isTransientError(error: unknown, hasStatus: boolean): boolean {
  if (hasPermanentCause(error)) return false;
  // What axios didn't wrap came from the application's transforms, or from a custom adapter's socket.
  if (!fieldOf(error, 'isAxiosError') || !fieldOf(error, 'config')) return isNetworkFailure(error);
  // A good status with an error: either the body was cut short, or it was whole and not accepted.
  if (hasStatus) return isNetworkFailure(error) || BODY_CUT_SHORT.test(readError(error).message);
  // Once there is a request, a `TypeError` is how fetch reports a failure, in whatever words.
  return Boolean(fieldOf(error, 'request')) || !isProgrammingError(error);
}

/** Judges what an attempt itself got, before any interceptor can change it. */
export function judgeOutcome(outcome: Outcome, response: ResponseHead, policy: HttpPolicy): Judgement {
  const status = typeof response.status === 'number' && response.status > 0 ? response.status : undefined;
  const failed = hasFailed(outcome);
  const isErrorStatus = status !== undefined && status >= 400;
  // Reading the headers takes time, and a plain success has no use for them.
  if (!failed && !isErrorStatus && !policy.shouldRetryResult) return { verdict: 'success', status };

  const head = status === undefined ? undefined : judgeStatus(status, response.headers, policy.statusCodes);
  if (!failed) return { ...head, verdict: 'success' };
  if (head && isErrorStatus) return head;
  const isTransient = head?.verdict === 'transient' || isTransientError(outcome.error, status !== undefined);
  return { ...head, verdict: isTransient ? 'transient' : 'permanent', code: codeOf(outcome.error) };
}
