// The report on one attempt through fetch.
import { codeOf, readError } from '../core/errors.js';
import { hasFailed, type Outcome } from '../core/outcome.js';
import { hasHooks } from '../core/policy.js';
import type { Target } from '../core/report.js';
import type { HttpPolicy, HttpReport } from '../http/call.js';
import { isTransientTransport } from '../http/failures.js';
import { judgeSent, UNAUTHORIZED, type Sent } from '../http/idempotency.js';
import { aboutResponse, judgeResponse } from '../http/response.js';
import type { Judgement } from '../http/status.js';
import { release } from '../http/streams.js';
import { isSameUrl } from '../http/url.js';
import { neverConnected, wasFetchRefused } from '../node/index.js';

/** What is known about an attempt, besides how it ended. */
interface Attempted extends Sent {
  readonly target: Target;
  readonly followsRedirects: boolean;
  /** What `body()` made for it, which the caller can't close. */
  readonly madeBody: unknown;
}

function judgeError(error: unknown): Judgement {
  const isTransient = readError(error).name !== 'AbortError' && isTransientTransport(error);
  return { verdict: isTransient ? 'transient' : 'permanent', code: codeOf(error) };
}

export function reportOn(outcome: Outcome, policy: HttpPolicy, attempted: Attempted): HttpReport {
  const { target, madeBody } = attempted;
  if (hasFailed(outcome)) {
    release(madeBody);
    const wasNotApplied = !attempted.followsRedirects && neverConnected(outcome.error);
    return { ...judgeSent(policy, attempted, judgeError(outcome.error)), outcome, target, wasNotApplied };
  }

  // fetch resolves with nothing but a response.
  const response = outcome.result as Response;
  const isOwnAnswer = () => !response.redirected && isSameUrl(response.url, target.url);
  const about = aboutResponse(response, hasHooks(policy));
  return {
    ...judgeSent(policy, attempted, judgeResponse(response, policy)),
    ...about,
    target,
    isOwnAnswer,
    wasNotApplied: response.status === UNAUTHORIZED ? isOwnAnswer() : wasFetchRefused(response, target.url),
    release() {
      about.release();
      release(madeBody);
    },
  };
}
