// The report on one attempt through axios.
import type { AxiosInstance } from 'axios';
import { codeOf, fieldOf } from '../core/errors.js';
import { hasFailed, valueOf, type Outcome } from '../core/outcome.js';
import { shapeOf, unlessThrown } from '../core/values.js';
import type { HttpCall, HttpReport } from '../http/call.js';
import { isAxiosCancel } from '../http/failures.js';
import { judgeSent, readKey } from '../http/idempotency.js';
import type { Judgement } from '../http/status.js';
import { isBeingRead, isStream, release } from '../http/streams.js';
import { isSameUrl } from '../http/url.js';
import { closeConnection, dropStaleConnections, endUnfinishedUpload, type Exchange } from '../node/index.js';
import { responseOf, targetOf } from './config.js';
import { isOwnAnswer, wasNotApplied } from './evidence.js';
import { judgeOutcome } from './judge-outcome.js';
import type { ResponseHead } from './overrides.js';
import type { Config } from './public-types.js';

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

function judge({ outcome, isUnsent, hasTimedOut }: Ended, head: ResponseHead, call: HttpCall): Judgement {
  // Whatever the error of a request interceptor says is about some other request.
  if (isUnsent) return { verdict: 'permanent', code: codeOf(outcome.error) };
  if (hasTimedOut && hasFailed(outcome)) return { verdict: 'transient', code: 'TimeoutError' };
  return judgeOutcome(outcome, head, call.policy);
}

/** Reports on what the attempt itself got. `madeBody` is what `body()` made for it, which the caller can't close. */
export function reportOn(
  call: HttpCall,
  instance: AxiosInstance,
  ended: Ended,
  madeBody: unknown,
): HttpReport {
  const { config, outcome, isUnsent, adapter, declaredIdempotent, canResendBody } = ended;
  const { error } = outcome;
  const response = isUnsent ? undefined : (responseOf(outcome) ?? ended.lostResponse);
  const head: ResponseHead = shapeOf<keyof ResponseHead>(response);
  const stream = isStream(head.data) ? head.data : undefined;
  const request = isUnsent ? undefined : (fieldOf(valueOf(outcome), 'request') ?? head.request);
  const judgement = judge(ended, head, call);
  const { status, verdict } = judgement;
  const target = targetOf(config);

  const isOwnUrl = (url: unknown) => unlessThrown(() => isSameUrl(url, instance.getUri(config))) ?? false;
  const exchange: Exchange = { config, adapter, request, status, error, isOwnUrl };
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
    isOwnAnswer: () => isOwnAnswer(exchange),
    stopReason: isAxiosCancel(error) && !ended.hasTimedOut ? 'aborted' : undefined,
    release(options) {
      if (stream && !(options?.unlessBeingRead && isBeingRead(stream))) {
        release(stream);
        closeConnection(request);
      }
      if (!status && verdict === 'transient' && !call.scope.cancellation) dropStaleConnections(request);
      endUpload();
    },
    ...judgeSent(call.policy, sent, judgement),
  };
}

/** The report on an attempt, given what the per-attempt response interceptors have made of it. */
export function afterInterceptors(
  call: HttpCall,
  raw: HttpReport,
  outcome: Outcome,
  delivered: Outcome,
): HttpReport {
  if (valueOf(delivered) === valueOf(outcome) && hasFailed(delivered) === hasFailed(outcome)) {
    return { ...raw, delivered };
  }
  // Interceptors that deliver anything else may have sent the request somewhere themselves.
  const report = { ...raw, delivered, wasNotApplied: false, isOwnAnswer: undefined };

  if (hasFailed(delivered)) {
    const { error } = delivered;
    const config = fieldOf(error, 'isAxiosError') && fieldOf(error, 'config');
    // The error of another request, which may have been applied, ends the call.
    if (config && fieldOf(config, 'retryState') !== call.state)
      return { ...report, stopReason: 'not-retryable' };
    return hasFailed(outcome)
      ? report
      : { ...report, verdict: 'permanent', outcome: { ...raw.outcome, error } };
  }

  const status = Number(fieldOf(delivered.result, 'status'));
  const hadFailed = hasFailed(outcome) || (raw.status ?? 0) >= 300;
  const isNewResponse = delivered.result !== responseOf(outcome) && status >= 200 && status < 300;
  const hasRecovered = hadFailed && isNewResponse && !isAxiosCancel(outcome.error);
  return hasRecovered ? { ...report, verdict: 'success', isFinal: true } : report;
}
