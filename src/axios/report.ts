import axios from 'axios';
import { codeOf } from '../core/errors.js';
import { valueOf, type Outcome } from '../core/outcome.js';
import { isObject, shapeOf } from '../core/values.js';
import { isStream, release } from '../http/body/streams.js';
import { readKey } from '../http/idempotency.js';
import { isSafeToRepeat, verdictFor, type Sent } from '../http/judge.js';
import type { HttpCall, HttpReport } from '../http/layer.js';
import type { Judgement } from '../http/status.js';
import { responseOf, targetOf } from './config.js';
import type { CallContext } from './context.js';
import { wasNotApplied } from './evidence.js';
import { judgeHandling, judgeOutcome, type Handling } from './judge.js';
import type { ResponseHead } from './overrides.js';
import { downloadOf, shelveBody } from './response-body.js';
import type { Sending } from './send.js';
import {
  closeConnection,
  dropIdleSockets,
  endUnfinishedUpload,
  finalUrlOf,
  readTransport,
} from './transport.js';
import type { Config } from './types.js';

interface Finished {
  readonly context: CallContext;
  readonly call: HttpCall;
  readonly config: Config;
  /** Missing if a request interceptor threw. */
  readonly sending: Sending | undefined;
  readonly outcome: Outcome;
}

const hasTimedOut = (sending: Sending | undefined) => sending?.scope?.cancellation?.reason === 'timeout';

function judge({ call, sending, outcome }: Finished, head: ResponseHead): Judgement {
  // Whatever the error of a request interceptor says is about some other request.
  if (!sending) return { verdict: 'permanent', code: codeOf(outcome.error) };
  if (hasTimedOut(sending) && 'error' in outcome) return { verdict: 'transient', code: 'TimeoutError' };
  return judgeOutcome(outcome, head, call.policy);
}

function applyHandling(report: HttpReport, handling: Handling): HttpReport {
  switch (handling) {
    case 'passed-on':
      return report;
    case 'recovered':
      // With no result in the outcome, no hook can reopen the call.
      return { ...report, verdict: 'success', outcome: {} };
    case 'rejected':
      return { ...report, verdict: 'permanent', outcome: { ...report.outcome, ...report.delivered } };
    case 'sent-elsewhere':
      return { ...report, stopReason: 'not-retryable' };
  }
}

/** The outcome for the hooks. `shouldRetryResult` is promised the raw response, which an interceptor may edit in place. */
function rawOutcome({ context, call, outcome }: Finished): Outcome {
  const mayBeEdited = call.policy.shouldRetryResult && context.interceptors.response.length > 0;
  return mayBeEdited && isObject(outcome.result) ? { result: { ...outcome.result } } : outcome;
}

/**
 * Reports on an attempt in two steps. What the attempt got is judged now, since the per-attempt response
 * interceptors may edit it. The returned function takes what they made of it.
 */
export function reportOn(finished: Finished): (delivered: Outcome) => HttpReport {
  const { context, call, config, sending, outcome } = finished;
  const { policy } = call;
  const response = sending && (responseOf(outcome) ?? sending.response);
  const head: ResponseHead = shapeOf<keyof ResponseHead>(response);
  const { headers } = head;
  // Any other body is left to the response alone, so that it can be freed when `shelve` cuts it short.
  const stream = isStream(head.data) ? head.data : undefined;
  const transport = readTransport(shapeOf<'request'>(valueOf(outcome)).request ?? sending?.response?.request);
  const judgement = judge(finished, head);
  const { status, code, serverWait, rateLimited } = judgement;
  const raw = rawOutcome(finished);
  const { instance } = context;
  const hasEvidence =
    !sending ||
    wasNotApplied({ instance, config, adapter: sending.adapter, transport, response, status, outcome });
  context.history.usedFetch = transport.kind === 'fetch';

  // The caller has no handle on what `body()` made, and axios leaves it open when a request fails.
  const releaseMadeBody = () => policy.body && release(sending?.data);
  if ('error' in outcome && !stream) {
    if (status) endUnfinishedUpload(transport);
    releaseMadeBody();
  }
  const releaseAll: HttpReport['release'] = (options) => {
    if (release(stream, options)) closeConnection(transport);
    else if (status) endUnfinishedUpload(transport);
    else dropIdleSockets(transport);
    releaseMadeBody();
  };

  return (delivered) => {
    const sent: Sent = {
      method: config.method ?? 'get',
      // A browser strips the header from a `no-cors` request.
      hasKey:
        context.history.key !== '' &&
        readKey(config.headers) !== '' &&
        config.fetchOptions?.mode !== 'no-cors',
      isRepeat: call.attempts > 1,
      declaredIdempotent: sending?.declaredIdempotent,
      // Interceptors that deliver anything else may have sent the request somewhere themselves.
      wasNotApplied: hasEvidence && valueOf(delivered) === valueOf(outcome),
    };
    const judged: HttpReport = {
      outcome: raw,
      delivered,
      verdict: verdictFor(sent, judgement),
      safeToRepeat: isSafeToRepeat(sent, policy),
      canResendBody: () =>
        policy.body !== undefined || (sending?.body.canResend() ?? call.host.nextRequest().canResendBody()),
      stopReason: axios.isCancel(outcome.error) && !hasTimedOut(sending) ? 'aborted' : undefined,
      target: targetOf(config),
      wasSent: sending !== undefined,
      wasNotApplied: sent.wasNotApplied,
      declaredIdempotent: sent.declaredIdempotent,
      response,
      status,
      code,
      serverWait,
      rateLimited,
      healthy: judgement.verdict === 'success' && (status ?? 0) < 300,
      redirectedTo: finalUrlOf(transport),
      release: releaseAll,
      async shelve(scope) {
        await shelveBody(head, scope);
        releaseAll();
        return report;
      },
    };
    const report = applyHandling(judged, judgeHandling(outcome, delivered, status, context.state));
    const download = downloadOf(report, { body: stream, headers, transport, config });
    return download ? { ...report, download } : report;
  };
}
