// URLs are read by pattern, because one may be relative or malformed, and React Native's `URL` is incomplete.
import type { Target } from '../core/report.js';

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

/** Whether a response's URL is the one that was asked for, which may be relative and may have a fragment. */
export function isSameUrl(answered: string, asked: string): boolean {
  const url = asked.replace(/#.*/s, '');
  // A worker has a location but no document, and React Native has neither.
  const { document, location } = globalThis as Partial<typeof globalThis>;
  try {
    return answered === url || answered === new URL(url, document?.baseURI ?? location?.href).href;
  } catch {
    return false;
  }
}

/** The second form of credentials is a password with a bare `/`, `?` or `#` in it. */
const CREDENTIALS = /^([^/]*\/\/)(?:[^/?#]*|[^/?#:[]*:(?!\d+[/?#]).*)@/;

const withoutQuery = (url: string) => url.replace(/[?#].*/s, '');

/** Where a request goes. Each name for it is worked out when it is asked for, which most calls never do. */
export class HttpTarget implements Target {
  constructor(
    readonly method: string,
    readonly url: string,
    /** A Unix socket, which is the real server whatever the URL says. */
    readonly socketPath?: string,
  ) {}

  get origin(): string {
    return this.socketPath ?? splitUrl(this.url).origin;
  }

  /** The origin and the path. */
  get resource(): string {
    return `${this.origin} ${withoutQuery(splitUrl(this.url).rest)}`;
  }

  /** A part of the path with a digit in it is taken for an id, so `/users/1` and `/users/2` are one route. */
  get route(): string {
    const parts = withoutQuery(splitUrl(this.url).rest).split('/');
    return `${this.origin} ${parts.map((part) => (/\d/.test(part) ? '*' : part)).join('/')}`;
  }

  /** The URL as a log may show it: no credentials, query string or fragment. */
  get publicUrl(): string {
    return withoutQuery(this.url.replace(CREDENTIALS, '$1'));
  }

  get label(): string {
    return `${this.method.toUpperCase()} ${this.publicUrl}`;
  }
}
