// The report on one attempt through axios.
import type { AxiosInstance } from 'axios';
import { errorOrValue, hasFailed, type Outcome } from '../core/attempt-result.js';
import { codeOf, readError } from '../core/errors.js';
import { asRecord, getProperty, tryOrUndefined } from '../core/values.js';
import type { HttpCall, HttpPolicy, HttpResult } from '../http/call.js';
import { readKey, withIdempotency } from '../http/idempotency.js';
import {
  hasPermanentCause,
  isAxiosCancel,
  isNetworkFailure,
  isProgrammingError,
} from '../http/network-errors.js';
import { classifyStatus, type Classification } from '../http/status.js';
import { isBeingRead, isStream, release } from '../http/streams.js';
import { isSameUrl } from '../http/url.js';
import { closeConnection, dropStaleConnections, endUnfinishedUpload, type Exchange } from '../node/index.js';
import { responseOf, targetOf } from './config.js';
import { wasNotApplied, wasNotRedirected } from './evidence.js';
import { closeFetch, fetchedFor } from './fetch-adapter.js';
import type { ResponseHead } from './overrides.js';
import type { Config } from './types.js';

/** How an attempt ended. One that was stopped before it was sent has only its config and its error. */
export interface Ended {
  readonly config: Config;
  readonly outcome: Outcome;
  readonly isUnsent: boolean;
  /** The adapter as it was at dispatch. */
  readonly adapter?: unknown;
  /** The response, in case a transform has thrown and axios has lost it. */
  readonly lostResponse?: ResponseHead | undefined;
  /** A signal of ours, or of an interceptor's, ended it for taking too long. */
  readonly hasTimedOut?: boolean;
  readonly declaredIdempotent?: boolean | undefined;
  readonly canResendBody: () => boolean;
}

function classify(
  { outcome, isUnsent, hasTimedOut }: Ended,
  head: ResponseHead,
  call: HttpCall,
): Classification {
  // Whatever the error of a request interceptor says is about some other request.
  if (isUnsent) return { kind: 'permanent', code: codeOf(outcome.error) };
  if (hasTimedOut && hasFailed(outcome)) return { kind: 'transient', code: 'TimeoutError' };
  return classifyOutcome(outcome, head, call.policy);
}

/** Reports on what the attempt itself got. `madeBody` is what `body()` made for it, which the caller can't close. */
export function resultOf(
  call: HttpCall,
  instance: AxiosInstance,
  ended: Ended,
  madeBody: unknown,
): HttpResult {
  const { config, outcome, isUnsent, adapter, declaredIdempotent, canResendBody } = ended;
  const { error } = outcome;
  const response = isUnsent ? undefined : (responseOf(outcome) ?? ended.lostResponse);
  const head: ResponseHead = asRecord<keyof ResponseHead>(response);
  const stream = isStream(head.data) ? head.data : undefined;
  const request = isUnsent ? undefined : (getProperty(errorOrValue(outcome), 'request') ?? head.request);
  const classification = classify(ended, head, call);
  const { status, kind } = classification;
  const target = targetOf(config);

  const isOwnUrl = (url: unknown) => tryOrUndefined(() => isSameUrl(url, instance.getUri(config))) ?? false;
  const exchange: Exchange = {
    config,
    adapter,
    request,
    fetched: fetchedFor(request),
    status,
    error,
    isOwnUrl,
  };
  // A browser strips the header from a `no-cors` request.
  const hasKey = readKey(config.headers) !== '' && config.fetchOptions?.mode !== 'no-cors';
  const sent = { method: target.method, hasKey, isRepeat: call.attempts > 1, declaredIdempotent };

  const endUpload = () => {
    if (status) endUnfinishedUpload(request);
    release(madeBody);
  };
  if (hasFailed(outcome) && !stream) endUpload();

  return {
    outcome,
    response,
    stream,
    target,
    isUnsent,
    // `body()` makes another.
    canResendBody: call.policy.body ? undefined : canResendBody,
    wasNotApplied: isUnsent || wasNotApplied(exchange),
    wasNotRedirected: () => wasNotRedirected(exchange),
    stopReason: isAxiosCancel(error) && !ended.hasTimedOut ? 'aborted' : undefined,
    release(options) {
      if (stream && !(options?.unlessBeingRead && isBeingRead(stream))) {
        release(stream);
        closeConnection(request);
        closeFetch(request);
      }
      if (!status && kind === 'transient' && !call.scope.cancellation) dropStaleConnections(request);
      endUpload();
    },
    ...withIdempotency(call.policy, sent, classification),
  };
}

/** The report on an attempt, given what the per-attempt response interceptors have made of it. */
export function afterInterceptors(
  call: HttpCall,
  raw: HttpResult,
  outcome: Outcome,
  delivered: Outcome,
): HttpResult {
  if (errorOrValue(delivered) === errorOrValue(outcome) && hasFailed(delivered) === hasFailed(outcome)) {
    return { ...raw, delivered };
  }
  // Interceptors that deliver anything else may have sent the request somewhere themselves.
  const result = { ...raw, delivered, wasNotApplied: false, wasNotRedirected: undefined };

  if (hasFailed(delivered)) {
    const { error } = delivered;
    const config = getProperty(error, 'isAxiosError') && getProperty(error, 'config');
    // The error of another request, which may have been applied, ends the call.
    if (config && getProperty(config, 'retryState') !== call.state)
      return { ...result, stopReason: 'not-retryable' };
    return hasFailed(outcome) ? result : { ...result, kind: 'permanent', outcome: { ...raw.outcome, error } };
  }

  const status = Number(getProperty(delivered.value, 'status'));
  const hadFailed = hasFailed(outcome) || (raw.status ?? 0) >= 300;
  const isNewResponse = delivered.value !== responseOf(outcome) && status >= 200 && status < 300;
  const hasRecovered = hadFailed && isNewResponse && !isAxiosCancel(outcome.error);
  return hasRecovered ? { ...result, kind: 'success', isFinal: true, wasRecovered: true } : result;
}

const BODY_TRUNCATED = /^(stream has been aborted|unexpected end of file)/;

function isTransientError(error: unknown, hasStatus: boolean): boolean {
  if (hasPermanentCause(error)) return false;
  // What axios didn't wrap came from the application's transforms, or from a custom adapter's socket.
  if (!getProperty(error, 'isAxiosError') || !getProperty(error, 'config')) return isNetworkFailure(error);
  // A good status with an error: either the body was cut short, or it was whole and not accepted.
  if (hasStatus) return isNetworkFailure(error) || BODY_TRUNCATED.test(readError(error).message);
  // Once there is a request, a `TypeError` is how fetch reports a failure, in whatever words.
  return Boolean(getProperty(error, 'request')) || !isProgrammingError(error);
}

/** Judges what an attempt itself got, before any interceptor can change it. */
export function classifyOutcome(
  outcome: Outcome,
  response: ResponseHead,
  policy: HttpPolicy,
): Classification {
  const status = typeof response.status === 'number' && response.status > 0 ? response.status : undefined;
  const failed = hasFailed(outcome);
  const isErrorStatus = status !== undefined && status >= 400;
  // Reading the headers takes time, and a plain success has no use for them.
  if (!failed && !isErrorStatus && !policy.shouldRetryResult) return { kind: 'success', status };

  const head =
    status === undefined ? undefined : classifyStatus(status, response.headers, policy.statusCodes);
  if (!failed) return { ...head, kind: 'success' };
  if (head && isErrorStatus) return head;
  const isTransient = head?.kind === 'transient' || isTransientError(outcome.error, status !== undefined);
  return { ...head, kind: isTransient ? 'transient' : 'permanent', code: codeOf(outcome.error) };
}
