// Whether the server certainly did not apply a request. Only what the transport positively shows counts, and a
// failure after a redirect proves nothing about the request before it.
import { asRecord } from '../core/values.js';
import { UNAUTHORIZED } from '../http/idempotency.js';
import { nodeShowsNoRedirect, wasNotAppliedOnNode, type Exchange } from '../node/index.js';

/** The URL that answered an `XMLHttpRequest` or a fetch, unless a redirect is shown. */
function answeredUrl({ request, fetched }: Exchange): unknown {
  const { responseURL, url, redirect = 'follow' } = asRecord<'responseURL' | 'url' | 'redirect'>(request);
  if (fetched) return !fetched.redirected && fetched.url;
  return redirect === 'follow' ? responseURL : url;
}

export function wasNotRedirected(exchange: Exchange): boolean {
  const url = answeredUrl(exchange);
  // axios-mock-adapter gives the URL just as it was asked for.
  return (
    nodeShowsNoRedirect(exchange) ||
    (url !== undefined && url === exchange.config.url) ||
    exchange.isOwnUrl(url)
  );
}

export const wasNotApplied = (exchange: Exchange): boolean =>
  exchange.status === UNAUTHORIZED ? wasNotRedirected(exchange) : wasNotAppliedOnNode(exchange);
