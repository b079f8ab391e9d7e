// Whether the server certainly did not apply a request. Only what the transport positively shows counts, and a
// failure after a redirect proves nothing about the request before it.
import { shapeOf } from '../core/values.js';
import { fetchedFor } from '../http/fetched.js';
import { UNAUTHORIZED } from '../http/idempotency.js';
import { wasDirect, wasNotAppliedOnNode, type Exchange } from '../node/index.js';

/** The URL that answered an `XMLHttpRequest` or a fetch, unless a redirect is shown. */
function answeredUrl({ request }: Exchange): unknown {
  const fetched = fetchedFor(request);
  const { responseURL, url, redirect = 'follow' } = shapeOf<'responseURL' | 'url' | 'redirect'>(request);
  if (fetched) return !fetched.redirected && fetched.url;
  return redirect === 'follow' ? responseURL : url;
}

export function isOwnAnswer(exchange: Exchange): boolean {
  const url = answeredUrl(exchange);
  // axios-mock-adapter gives the URL just as it was asked for.
  return wasDirect(exchange) || (url !== undefined && url === exchange.config.url) || exchange.isOwnUrl(url);
}

export const wasNotApplied = (exchange: Exchange): boolean =>
  exchange.status === UNAUTHORIZED ? isOwnAnswer(exchange) : wasNotAppliedOnNode(exchange);
