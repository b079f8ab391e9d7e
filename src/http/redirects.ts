// Whether a response is to the request that we sent, or to a redirect of it. A write that was redirected may have been
// applied before that, and a 401 from another server says nothing about our token.
import { asRecord, asString } from '../core/values.js';

/** The last request of a chain of redirects, as far as its transport shows. */
export interface LastHop {
  /** The URL that answered, or the empty string if that isn't shown. */
  readonly url: string;
  /** `undefined` if the transport doesn't say, as an `XMLHttpRequest` doesn't. Then only the URL can tell. */
  readonly isRedirect: boolean | undefined;
}

/** Reads a `Response` of fetch, an `XMLHttpRequest`, or a `Request` of fetch that follows no redirects. */
export function lastHopOf(source: unknown): LastHop {
  const { url, responseURL, redirect, redirected } = asRecord<string>(source);
  // Only a `Request` has this field, and its URL is the one that was asked for.
  if (redirect === 'follow') return { url: '', isRedirect: undefined };
  return {
    url: asString(responseURL ?? url),
    isRedirect: typeof redirected === 'boolean' ? redirected : undefined,
  };
}

/** The URL that answered, if it may be another than was asked for. A mock may give a relative one, which is no redirect. */
export const redirectedUrlOf = (hop: LastHop | undefined): string | undefined =>
  hop && hop.isRedirect !== false && /^https?:/i.test(hop.url) ? hop.url : undefined;
