// By pattern, because a URL may be relative or malformed, and React Native's `URL` is incomplete.

/** The scheme, host and port. Every relative URL has the same origin, the empty string. */
export function originOf(url: string): string {
  const [, scheme = '', host] = /^\s*([a-z][\w+.-]*:)?\/\/(?:[^/?#]*@)?([^/?#]*)/i.exec(url) ?? [];
  return host ? `${scheme}//${host}`.toLowerCase().replace(/^(http:.*):80$|^(https:.*):443$/, '$1$2') : '';
}

/** The second form of credentials is a password with a bare `/`, `?` or `#` in it. */
const CREDENTIALS = /^([^/]*\/\/)(?:[^/?#]*|[^/?#:[]*:(?!\d+[/?#]).*)@/;

/** A request as a log line may name it: no credentials, query string or fragment. */
export const describeRequest = (method: string, url: string): string =>
  `${method.toUpperCase()} ${url.replace(CREDENTIALS, '$1').replace(/[?#].*/s, '')}`;
