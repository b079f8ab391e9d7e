// What one attempt through axios shows: whether its failure is transient, and whether the server can have applied it.
import type { AxiosInstance } from 'axios';
import { errorOrValue, hasFailed, type Outcome } from '../core/attempt-result.js';
import { codeOf, readError } from '../core/errors.js';
import type { RetryState } from '../core/types.js';
import { asRecord, getProperty } from '../core/values.js';
import type { HttpCall, HttpPolicy, HttpResult } from '../http/call.js';
import { readKey, UNAUTHORIZED, withIdempotency } from '../http/idempotency.js';
import {
  hasPermanentCause,
  isAxiosCancel,
  isNetworkFailure,
  isProgrammingError,
} from '../http/network-errors.js';
import { classifyStatus, type Classification } from '../http/status.js';
import { isBeingRead, isStream, release } from '../http/streams.js';
import { isSameUrl } from '../http/url.js';
import {
  closeConnection,
  dropStaleConnections,
  endUnfinishedUpload,
  nodeShowsNoRedirect,
  wasNotAppliedOnNode,
  type Exchange,
} from '../node/index.js';
import { fullUrlOf, responseOf, targetOf } from './config.js';
import { watchedOf } from './fetch-adapter.js';
import type { Config } from './types.js';

/** The parts of a response that classifying it needs. */
export type ResponseHead = Readonly<Partial<Record<'status' | 'headers' | 'request' | 'data', unknown>>>;

/** What is known about an attempt, besides how it ended. */
export interface AttemptInfo {
  /** The config as the per-attempt interceptors left it. */
  readonly config: Config;
  /** The `retryState` that it has. */
  readonly state: RetryState;
  /** The adapter as it was at dispatch. axios-mock-adapter deletes it from the config. */
  readonly adapter: unknown;
  readonly isUnsent: boolean;
  /** A signal that an interceptor set ended it for taking too long. axios calls that a cancel. */
  readonly hasInterceptorTimedOut: boolean;
  readonly declaredIdempotent: boolean | undefined;
  /** What `body()` made for it, which the caller can't close. */
  readonly madeBody: unknown;
  /** Set once it has been sent. */
  readonly canResendBody: (() => boolean) | undefined;
}

const BODY_TRUNCATED = /^(stream has been aborted|unexpected end of file)/;

/** Classifies what an attempt itself got: by its status against `statusCodes`, or else by the shape of its error. */
function classify(
  outcome: Outcome,
  response: ResponseHead,
  info: AttemptInfo,
  policy: HttpPolicy,
): Classification {
  const { error } = outcome;
  const failed = hasFailed(outcome);
  // Whatever the error of a request interceptor says is about some other request.
  if (info.isUnsent) return { kind: 'permanent', code: codeOf(error) };
  if (info.hasInterceptorTimedOut && failed) return { kind: 'transient', code: 'TimeoutError' };

  const status = typeof response.status === 'number' && response.status > 0 ? response.status : undefined;
  const isErrorStatus = status !== undefined && status >= 400;
  // Reading the headers takes time, and a plain success has no use for them.
  if (!failed && !isErrorStatus && !policy.shouldRetryResult) return { kind: 'success', status };

  const byStatus =
    status === undefined ? undefined : classifyStatus(status, response.headers, policy.statusCodes);
  if (!failed) return { ...byStatus, kind: 'success' };
  if (byStatus && isErrorStatus) return byStatus;
  const isTransient = byStatus?.kind === 'transient' || isTransientError(error, status !== undefined);
  return { ...byStatus, kind: isTransient ? 'transient' : 'permanent', code: codeOf(error) };
}

function isTransientError(error: unknown, hasStatus: boolean): boolean {
  if (hasPermanentCause(error)) return false;
  // What axios didn't wrap came from the application's transforms, or from a custom adapter's socket.
  if (!getProperty(error, 'isAxiosError') || !getProperty(error, 'config')) return isNetworkFailure(error);
  // A good status with an error: either the body was truncated, or it was whole and not accepted.
  if (hasStatus) return isNetworkFailure(error) || BODY_TRUNCATED.test(readError(error).message);
  // Once there is a request, a `TypeError` is how fetch reports a failure, in whatever words.
  return Boolean(getProperty(error, 'request')) || !isProgrammingError(error);
}

/** The URL that answered an `XMLHttpRequest` or a fetch, unless a redirect is shown. */
function answeredUrl({ request, fetched }: Exchange): unknown {
  const { responseURL, url, redirect = 'follow' } = asRecord<'responseURL' | 'url' | 'redirect'>(request);
  if (fetched) return !fetched.redirected && fetched.url;
  return redirect === 'follow' ? responseURL : url;
}

function wasNotRedirected(exchange: Exchange): boolean {
  const url = answeredUrl(exchange);
  // axios-mock-adapter gives the URL just as it was asked for.
  return (
    nodeShowsNoRedirect(exchange) ||
    (url !== undefined && url === exchange.config.url) ||
    exchange.isOwnUrl(url)
  );
}

/** Only what the transport positively shows counts. A failure after a redirect proves nothing about the request before it. */
const wasNotApplied = (exchange: Exchange): boolean =>
  exchange.status === UNAUTHORIZED ? wasNotRedirected(exchange) : wasNotAppliedOnNode(exchange);

/** The result of an attempt. `head` is its response, from before any response interceptor could edit that. */
export function resultOf(
  call: HttpCall,
  instance: AxiosInstance,
  info: AttemptInfo,
  outcome: Outcome,
  response: unknown,
  head: ResponseHead = asRecord(response),
): HttpResult {
  const { config, isUnsent, adapter, declaredIdempotent } = info;
  const { error } = outcome;
  const stream = isStream(head.data) ? head.data : undefined;
  const request = isUnsent ? undefined : (getProperty(errorOrValue(outcome), 'request') ?? head.request);
  const classification = classify(outcome, head, info, call.policy);
  const { status, kind } = classification;
  const target = targetOf(config);

  const isOwnUrl = (url: unknown) => {
    const ownUrl = fullUrlOf(instance, config);
    return ownUrl !== undefined && isSameUrl(url, ownUrl);
  };
  const watched = watchedOf(request);
  const exchange: Exchange = {
    config,
    adapter,
    request,
    fetched: watched?.response,
    status,
    error,
    isOwnUrl,
  };
  // A browser strips the header from a `no-cors` request.
  const hasKey = readKey(config.headers) !== '' && config.fetchOptions?.mode !== 'no-cors';
  const sent = { method: target.method, hasKey, isRepeat: call.attempts > 1, declaredIdempotent };

  const endUpload = () => {
    if (status) endUnfinishedUpload(request);
    release(info.madeBody);
  };
  if (hasFailed(outcome) && !stream) endUpload();

  return {
    outcome,
    response,
    stream,
    target,
    isUnsent,
    // `body()` makes another.
    canResendBody: call.policy.body ? undefined : (info.canResendBody ?? (() => call.hasReplayableBody())),
    wasNotApplied: isUnsent || wasNotApplied(exchange),
    wasNotRedirected: () => wasNotRedirected(exchange),
    stopReason: isAxiosCancel(error) && !info.hasInterceptorTimedOut ? 'aborted' : undefined,
    release(options) {
      if (stream && !(options?.unlessBeingRead && isBeingRead(stream))) {
        release(stream);
        closeConnection(request);
        watched?.close();
      }
      if (!status && kind === 'transient' && !call.scope.cancellation) dropStaleConnections(request);
      endUpload();
    },
    ...withIdempotency(call.policy, sent, classification),
  };
}

/** The result of an attempt, given what the per-attempt response interceptors have made of its `outcome`. */
export function afterInterceptors(
  raw: HttpResult,
  { state }: AttemptInfo,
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
    if (config && getProperty(config, 'retryState') !== state)
      return { ...result, stopReason: 'not-retryable' };
    return hasFailed(outcome) ? result : { ...result, kind: 'permanent', outcome: { ...raw.outcome, error } };
  }

  const status = Number(getProperty(delivered.value, 'status'));
  const hadFailed = hasFailed(outcome) || (raw.status ?? 0) >= 300;
  const isNewResponse = delivered.value !== responseOf(outcome) && status >= 200 && status < 300;
  const wasRecovered = hadFailed && isNewResponse && !isAxiosCancel(outcome.error);
  return wasRecovered ? { ...result, kind: 'success', isFinal: true, wasRecovered } : result;
}
