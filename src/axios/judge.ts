// Whether an attempt's failure is transient, by the shape of what axios gave us.
import axios from 'axios';
import { codeOf, readError } from '../core/errors.js';
import type { Outcome } from '../core/outcome.js';
import { shapeOf } from '../core/values.js';
import type { HttpPolicy } from '../http/layer.js';
import { judgeStatus, type Judgement } from '../http/status.js';
import { isNetworkFailure, isTransientTransport } from '../http/transport.js';
import { responseOf } from './config.js';
import type { ResponseHead } from './overrides.js';

const BODY_CUT_SHORT = /^(stream has been aborted|unexpected end of file)/;

function isTransientError(error: unknown, hasStatus: boolean): boolean {
  const { isAxiosError, config } = shapeOf<'isAxiosError' | 'config'>(error);
  if (!isTransientTransport(error)) return false;
  // What axios didn't wrap came from the application's transforms, or from a custom adapter's socket.
  if (!isAxiosError || !config) return isNetworkFailure(error);
  // A good status with an error: either the body was cut short, or it was whole and not accepted.
  if (hasStatus) return isNetworkFailure(error) || BODY_CUT_SHORT.test(readError(error).message);
  return true;
}

/** Judges what an attempt itself got, before any interceptor can change it. */
export function judgeOutcome(outcome: Outcome, response: ResponseHead, policy: HttpPolicy): Judgement {
  const status = typeof response.status === 'number' && response.status > 0 ? response.status : undefined;
  const failed = 'error' in outcome;
  const isErrorStatus = status !== undefined && status >= 400;
  // Reading the headers takes time, and a plain success has no use for them.
  if (!failed && !isErrorStatus && !policy.shouldRetryResult) return { verdict: 'success', status };

  const head = status === undefined ? undefined : judgeStatus(status, response.headers, policy.statusCodes);
  if (!failed) return { ...head, verdict: 'success' };
  if (head && isErrorStatus) return head;
  const isTransient = head?.verdict === 'transient' || isTransientError(outcome.error, status !== undefined);
  return { ...head, verdict: isTransient ? 'transient' : 'permanent', code: codeOf(outcome.error) };
}

/** What the per-attempt response interceptors have done with an attempt. */
export type Handling =
  /** They passed it on, in whatever form. */
  | 'passed-on'
  /** They turned a failure into a 2xx response. */
  | 'recovered'
  /** They threw on a success. */
  | 'rejected'
  /** They threw the error of another request, which may have been applied. */
  | 'sent-elsewhere';

/** `state` identifies the call. */
export function judgeHandling(outcome: Outcome, delivered: Outcome, status = 0, state?: unknown): Handling {
  if (delivered === outcome) return 'passed-on';
  if ('error' in delivered) {
    const { isAxiosError, config } = shapeOf<'isAxiosError' | 'config'>(delivered.error);
    const isAnothers = isAxiosError && config && shapeOf<'retryState'>(config).retryState !== state;
    if (isAnothers && delivered.error !== outcome.error) return 'sent-elsewhere';
    return 'error' in outcome ? 'passed-on' : 'rejected';
  }
  if (delivered.result === responseOf(outcome) || axios.isCancel(outcome.error)) return 'passed-on';
  const hadFailed = 'error' in outcome || status >= 300;
  const newStatus = shapeOf<'status'>(delivered.result).status;
  return hadFailed && typeof newStatus === 'number' && newStatus >= 200 && newStatus < 300
    ? 'recovered'
    : 'passed-on';
}
