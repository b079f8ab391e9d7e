import { codeOf, readError } from '../core/errors.js';
import type { Outcome } from '../core/outcome.js';
import { hasHooks } from '../core/policy.js';
import { isStream } from '../http/body/streams.js';
import { readHeader } from '../http/headers.js';
import { isSafeToRepeat, verdictFor, type Sent } from '../http/judge.js';
import type { Download, HttpPolicy, HttpReport } from '../http/layer.js';
import { cameDirectly, judgeResponse, withBody, withResponse } from '../http/response.js';
import type { Judgement } from '../http/status.js';
import { isRefusal, isTransientTransport, neverConnected } from '../http/transport.js';

/** What is known about an attempt, besides how it ended. */
interface Attempted
  extends
    Pick<Sent, 'hasKey' | 'isRepeat' | 'declaredIdempotent'>,
    Pick<HttpReport, 'target' | 'release' | 'canResendBody'> {
  readonly followsRedirects: boolean;
}

function judgeError(error: unknown): Judgement {
  const isTransient = readError(error).name !== 'AbortError' && isTransientTransport(error);
  return { verdict: isTransient ? 'transient' : 'permanent', code: codeOf(error) };
}

export function reportOn(outcome: Outcome, policy: HttpPolicy, attempted: Attempted): HttpReport {
  const { target, declaredIdempotent, release, canResendBody } = attempted;
  // fetch resolves with nothing but a response.
  const response = 'error' in outcome ? undefined : (outcome.result as Response);
  const judgement = response ? judgeResponse(response, policy) : judgeError(outcome.error);
  const wasNotApplied = response
    ? isRefusal(response.status) && cameDirectly(response, target.url)
    : !attempted.followsRedirects && neverConnected(outcome.error);
  const sent: Sent = { ...attempted, method: target.method, wasNotApplied };

  const facts = {
    ...judgement,
    verdict: verdictFor(sent, judgement),
    safeToRepeat: isSafeToRepeat(sent, policy),
    target,
    wasSent: true,
    wasNotApplied,
    declaredIdempotent,
    release,
    canResendBody,
  };
  if (!response) return { ...facts, outcome };

  const { body, status, redirected, url } = response;
  const download: Download | undefined = isStream(body)
    ? {
        body,
        mostBytes: Infinity,
        header: (name) => readHeader(response.headers, name),
        withBody: (stream) => withResponse(responseFacts, withBody(response, stream), hasHooks(policy)),
      }
    : undefined;
  const responseFacts = { ...facts, healthy: status < 300, redirectedTo: redirected ? url : undefined };
  return withResponse({ ...responseFacts, download }, response, hasHooks(policy));
}
