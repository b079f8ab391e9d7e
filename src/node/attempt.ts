// What Node's transports add to the result of an attempt through axios.
import { hasFailed, type AttemptResult } from '../core/attempt-result.js';
import type { CancelScope } from '../core/cancel-scope.js';
import { nodeShowsNoRedirect, wasNotAppliedOnNode, type Exchange } from './not-applied.js';
import { dropStaleConnections, endUnfinishedUpload, lastHopOnNode } from './request.js';

/** The parts that we use of `HttpResult` in `http/result.ts`. */
interface Result extends AttemptResult {
  readonly stream?: object | undefined;
  readonly lastHop?: object | undefined;
  readonly wasNotRedirected?: (() => boolean) | undefined;
}

/** Adds the evidence that only Node has, and the care of its sockets. The browser build's stub returns nothing. */
export function withNodeFacts<Given extends Result>(
  result: Given,
  scope: CancelScope,
  attempt: Omit<Exchange, 'status'>,
): Given | undefined {
  const { outcome, status, kind, stream } = result;
  const { request } = attempt;
  const exchange = { status, ...attempt };
  if (status && hasFailed(outcome) && !stream) endUnfinishedUpload(request);
  return {
    ...result,
    wasNotApplied:
      result.wasNotApplied === true ||
      (status === 401 ? nodeShowsNoRedirect(exchange) : wasNotAppliedOnNode(exchange)),
    lastHop: lastHopOnNode(request) ?? result.lastHop,
    wasNotRedirected: () => nodeShowsNoRedirect(exchange) || result.wasNotRedirected?.() === true,
    release(options) {
      result.release?.(options);
      if (status) endUnfinishedUpload(request);
      else if (kind === 'transient' && !scope.cancellation) dropStaleConnections(request);
    },
  };
}
