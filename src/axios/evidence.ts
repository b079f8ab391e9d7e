// Whether the server certainly did not apply a request. Only what the transport positively shows counts, and a
// failure after a redirect proves nothing about the request before it.
import { fieldOf } from '../core/errors.js';
import { shapeOf } from '../core/values.js';
import { UNAUTHORIZED } from '../http/idempotency.js';
import { isRefusal } from '../http/status.js';
import { wasDirect, wasNotAppliedOnNode, type Exchange } from '../node/index.js';

/** axios-mock-adapter has no transport, and says so with a response whose request is only the URL that was asked for. */
function isMockAnswer({ config, request, error }: Exchange): boolean {
  const fields = shapeOf<'responseURL'>(request);
  return !fieldOf(error, 'request') && Object.keys(fields).length === 1 && fields.responseURL === config.url;
}

/** The URL that answered an `XMLHttpRequest` or a fetch, unless a redirect is shown. */
function answeredUrl({ request, fetched }: Exchange): unknown {
  const { responseURL, url, redirect = 'follow' } = shapeOf<'responseURL' | 'url' | 'redirect'>(request);
  if (fetched) return !fetched.redirected && fetched.url;
  return redirect === 'follow' ? responseURL : url;
}

export const isOwnAnswer = (exchange: Exchange): boolean =>
  isMockAnswer(exchange) || wasDirect(exchange) || exchange.isOwnUrl(answeredUrl(exchange));

export function wasNotApplied(exchange: Exchange): boolean {
  const { status = 0 } = exchange;
  if (status === UNAUTHORIZED) return isOwnAnswer(exchange);
  return (isRefusal(status) && isMockAnswer(exchange)) || wasNotAppliedOnNode(exchange);
}
