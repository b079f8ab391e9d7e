// The origin, the path and the route that a request goes to.
// URLs are read by pattern, because one may be relative or malformed, and React Native's `URL` is incomplete.
import type { Target } from '../../http/result.js';
import { withoutQuery } from '../../http/url.js';

/** A URL in two parts. A relative one has the empty string as its origin. */
export interface SplitUrl {
  /** The scheme, host and port, in lower case and without a default port. */
  readonly origin: string;
  /** The path, query and fragment. */
  readonly rest: string;
}

/** URL parsers take a backslash for a slash, and allow any number of slashes before the host. */
const ORIGIN = /^(?:([a-z][\w+.-]*:)[/\\]*|[/\\]{2,})(?:[^/\\?#]*@)?([^/\\?#]*)/i;

export function splitUrl(url: string): SplitUrl {
  // Parsers also skip leading spaces and control characters, and any tab or line break.
  const clean = url.replace(/^[\0- ]+|[\t\n\r]/g, '');
  const [start, scheme = '', host = ''] = ORIGIN.exec(clean) ?? [];
  if (start === undefined) return { origin: '', rest: clean };
  const origin = `${scheme}//${host}`.toLowerCase().replace(/^(http:.*):80$|^(https:.*):443$/, '$1$2');
  return { origin, rest: clean.slice(start.length) };
}

/** The origin of the page or the worker, or the empty string where there is none. */
export const pageOrigin = (): string =>
  splitUrl((globalThis as Partial<typeof globalThis>).location?.href ?? '').origin;

/** The origin that a request really goes to. In a page, a URL may leave out its origin or only its scheme. */
export function absoluteOriginOf(url: string): string {
  const { origin } = splitUrl(url);
  if (/^[a-z]/.test(origin)) return origin;
  const baseUri = (globalThis as Partial<typeof globalThis>).document?.baseURI;
  const base = baseUri === undefined ? pageOrigin() : splitUrl(baseUri).origin;
  return origin ? splitUrl(base.replace(/\/\/.*/, '') + origin).origin : base;
}

/** The server that an attempt goes to. */
export const originOf = ({ socketPath, url }: Target): string => socketPath ?? splitUrl(url).origin;

const pathOf = ({ url }: Target) => withoutQuery(splitUrl(url).rest);

/** The origin and the path. */
export const resourceOf = (target: Target): string => `${originOf(target)} ${pathOf(target)}`;

/** The same, but a part of the path with a digit in it is taken for an id, so `/users/1` and `/users/2` are one route. */
export function routeOf(target: Target): string {
  const parts = pathOf(target).split('/');
  return `${originOf(target)} ${parts.map((part) => (/\d/.test(part) ? '*' : part)).join('/')}`;
}
