// The result of one attempt through fetch.
import { hasFailed, type Outcome } from '../core/attempt-result.js';
import { codeOf, readError } from '../core/errors.js';
import { hasHooks } from '../core/policy.js';
import type { HttpPolicy } from '../http/call.js';
import { UNAUTHORIZED, withIdempotency, type Sent } from '../http/idempotency.js';
import { isTransientTransport } from '../http/network-errors.js';
import { lastHopOf } from '../http/redirects.js';
import { classifyResponse, responseFields } from '../http/response.js';
import type { HttpResult, Target } from '../http/result.js';
import type { Classification } from '../http/status.js';
import { release } from '../http/streams.js';
import { isSameUrl } from '../http/url.js';
import { isDirectClientError, neverConnected } from '../node/index.js';

/** What is known about an attempt, besides how it ended. */
interface Attempted extends Sent {
  readonly target: Target;
  readonly followsRedirects: boolean;
  /** What `body()` made for it, which the caller can't close. */
  readonly madeBody: unknown;
}

function classifyError(error: unknown): Classification {
  const isTransient = readError(error).name !== 'AbortError' && isTransientTransport(error);
  return { kind: isTransient ? 'transient' : 'permanent', code: codeOf(error) };
}

export function resultOf(outcome: Outcome, policy: HttpPolicy, attempted: Attempted): HttpResult {
  const { target, madeBody } = attempted;
  if (hasFailed(outcome)) {
    release(madeBody);
    const wasNotApplied = !attempted.followsRedirects && neverConnected(outcome.error);
    return {
      ...withIdempotency(policy, attempted, classifyError(outcome.error)),
      outcome,
      target,
      wasNotApplied,
    };
  }

  // fetch resolves with nothing but a response.
  const response = outcome.value as Response;
  const lastHop = lastHopOf(response);
  const wasNotRedirected = () => !lastHop.isRedirect && isSameUrl(lastHop.url, target.url);
  const fields = responseFields(response, hasHooks(policy));
  return {
    ...withIdempotency(policy, attempted, classifyResponse(response, policy)),
    ...fields,
    target,
    lastHop,
    wasNotRedirected,
    wasNotApplied:
      response.status === UNAUTHORIZED
        ? wasNotRedirected()
        : isDirectClientError(response) && wasNotRedirected(),
    release() {
      fields.release();
      release(madeBody);
    },
  };
}
