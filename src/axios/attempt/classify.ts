// The last step of an attempt: whether its failure is transient, and whether the server can have applied it.
// `plugin.ts` classifies an error status itself, and comes here for the rest.
import { errorOrValue, hasFailed, stopWith } from '../../core/attempt-result.js';
import { codeOf, readError } from '../../core/errors.js';
import { isBetween } from '../../core/options.js';
import { getProperty } from '../../core/values.js';
import type { HttpPolicy } from '../../http/call.js';
import { readKey, UNAUTHORIZED, withIdempotency } from '../../http/idempotency.js';
import {
  hasPermanentCause,
  isAxiosCancel,
  isNetworkFailure,
  isProgrammingError,
} from '../../http/network-errors.js';
import { lastHopOf } from '../../http/redirects.js';
import { unsentResult, type HttpResult } from '../../http/result.js';
import { classifyStatus, type Classification } from '../../http/status.js';
import { isBeingRead, isStream, release } from '../../http/streams.js';
import { isSameUrl } from '../../http/url.js';
import { closeConnection, isTruncation, withNodeFacts } from '../../node/index.js';
import type { AxiosCall } from '../call.js';
import { timeoutErrorOf } from '../cancellation.js';
import { fullUrlOf, targetOf } from '../config.js';
import { watchedOf } from '../fetch-adapter.js';
import type { Config } from '../types.js';
import { withInterceptors } from './intercept.js';
import type { Unsent } from './prepare.js';
import type { Received } from './receive.js';

/** A signal that an interceptor set has ended the attempt for taking too long. axios calls that a cancel. */
const hasInterceptorTimedOut = ({ prepared }: Received) =>
  readError(timeoutErrorOf(prepared.attemptScope)).name === 'TimeoutError';

/** Whether an error is axios's for a status of 400 or more. */
export function hasErrorStatus(error: unknown): error is { response: { status: number; headers: unknown } } {
  return isBetween(getProperty(getProperty(error, 'response'), 'status'), 400);
}

/** Classifies a success, a network failure, a timeout, or an error from a transform or a custom adapter. */
export function classifyWithoutErrorStatus(
  received: Received,
  { statusCodes, shouldRetryResult }: HttpPolicy,
): Classification {
  const { head, outcome } = received;
  const { status } = head;
  const failed = hasFailed(outcome);
  if (failed && hasInterceptorTimedOut(received)) return { kind: 'transient', code: 'TimeoutError' };
  // A custom adapter may give no status, and an `XMLHttpRequest` gives 0 for none.
  if (!isBetween(status, 1)) return failed ? classifyError(outcome.error, undefined) : { kind: 'success' };
  // Reading the headers takes time, and a plain success has no use for them.
  if (!failed && status < 400 && !shouldRetryResult) return { kind: 'success', status };

  const byStatus = classifyStatus(status, head.headers, statusCodes);
  if (!failed) return { ...byStatus, kind: 'success' };
  // An error page counts by its status, though a transform has failed to parse it.
  return status >= 400 ? byStatus : classifyError(outcome.error, byStatus);
}

function classifyError(error: unknown, byStatus: Classification | undefined): Classification {
  const isTransient = byStatus?.kind === 'transient' || isTransientError(error, byStatus !== undefined);
  return { ...byStatus, kind: isTransient ? 'transient' : 'permanent', code: codeOf(error) };
}

function isTransientError(error: unknown, hasStatus: boolean): boolean {
  if (hasPermanentCause(error)) return false;
  // What axios didn't wrap came from the application's transforms, or from a custom adapter's socket.
  if (!getProperty(error, 'isAxiosError') || !getProperty(error, 'config')) return isNetworkFailure(error);
  // A good status with an error: either the body was truncated, or it was whole and not accepted.
  if (hasStatus) return isNetworkFailure(error) || isTruncation(error);
  // Once there is a request, a `TypeError` is how fetch reports a failure, in whatever words.
  return Boolean(getProperty(error, 'request')) || !isProgrammingError(error);
}

/** Adds whether a request is safe to repeat, whatever became of it. */
function withSafety(
  call: AxiosCall,
  config: Config,
  declaredIdempotent: boolean | undefined,
  classification: Classification,
) {
  // A browser strips the header from a `no-cors` request.
  const hasKey = readKey(config.headers) !== '' && config.fetchOptions?.mode !== 'no-cors';
  const sent = { method: config.method ?? 'get', hasKey, isRepeat: call.attempts > 1, declaredIdempotent };
  return withIdempotency(call.policy, sent, classification);
}

/** The result that the loop decides on, before the per-attempt response interceptors have had their say. */
export function resultOf(call: AxiosCall, received: Received, classification: Classification): HttpResult {
  const { prepared, outcome, response, head, rawResponse } = received;
  const { config, madeBody } = prepared.draft;
  const stream = isStream(head.data) ? head.data : undefined;
  const request = getProperty(errorOrValue(outcome), 'request') ?? head.request;
  const watched = watchedOf(request);
  const fetched = watched?.response;
  const lastHop = lastHopOf(fetched ?? request);
  const { adapter, declaredIdempotent } = prepared;
  const { error } = outcome;
  if (hasFailed(outcome) && !stream) release(madeBody);

  function isOwnUrl(url: unknown): boolean {
    const ownUrl = fullUrlOf(call.context.instance, config);
    return ownUrl !== undefined && isSameUrl(url, ownUrl);
  }
  const { url, isRedirect } = lastHop;
  // axios-mock-adapter gives the URL just as it was asked for.
  const wasNotRedirected = () => !isRedirect && url !== '' && (url === config.url || isOwnUrl(url));

  const result: HttpResult = {
    // `shouldRetryResult` is promised the response from before the interceptors.
    outcome:
      rawResponse && call.policy.shouldRetryResult && !hasFailed(outcome) ? { value: rawResponse } : outcome,
    response,
    rawResponse,
    stream,
    target: targetOf(config),
    // `body()` makes another.
    canResendBody: call.policy.body ? undefined : received.canResendBody,
    // Only what the transport positively shows counts. A failure after a redirect proves nothing about the request before it.
    wasNotApplied: prepared.hasTimedOut || (classification.status === UNAUTHORIZED && wasNotRedirected()),
    lastHop,
    wasNotRedirected,
    next: isAxiosCancel(error) && !hasInterceptorTimedOut(received) ? stopWith('aborted') : undefined,
    release(options) {
      if (stream && !(options?.unlessBeingRead && isBeingRead(stream))) {
        release(stream);
        closeConnection(request);
        watched?.close();
      }
      release(madeBody);
    },
    ...withSafety(call, config, declaredIdempotent, classification),
  };
  return withNodeFacts(result, call.scope, { config, adapter, request, fetched, error, isOwnUrl }) ?? result;
}

/** The result of an attempt that was never sent. The response interceptors see its error, as they would without us. */
export function classifyUnsent(call: AxiosCall, { draft, error }: Unsent): Promise<HttpResult> {
  release(draft.madeBody);
  const unsent = unsentResult(targetOf(draft.config), error);
  const result = {
    // `shouldRetry` can ask for a retry of it.
    canResendBody: call.policy.body ? undefined : () => call.hasReplayableBody(),
    next: isAxiosCancel(error) ? stopWith('aborted') : undefined,
    ...withSafety(call, draft.config, undefined, unsent),
    ...unsent,
  };
  return withInterceptors(call, result, { draft, attemptScope: undefined }, result.outcome);
}
