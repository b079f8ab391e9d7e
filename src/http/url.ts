// URLs are read by pattern, because one may be relative or malformed, and React Native's `URL` is incomplete.
import { tryOrUndefined } from '../core/values.js';

const withoutFragment = (url: string) => url.replace(/#.*/s, '');

/** A URL as the platform would ask for it: absolute, if that can be worked out, and with no fragment. */
export function resolveUrl(asked: string): string {
  const url = withoutFragment(asked);
  // A worker has a location but no document, and React Native has neither.
  const { document, location } = globalThis as Partial<typeof globalThis>;
  return tryOrUndefined(() => new URL(url, document?.baseURI ?? location?.href).href) ?? url;
}

/** Whether a response's URL is the one that was asked for, which may be relative and may have a fragment. */
export const isSameUrl = (answered: unknown, asked: string): boolean =>
  answered === withoutFragment(asked) || answered === resolveUrl(asked);

/** The second form of credentials is a password with a bare `/`, `?` or `#` in it. */
const CREDENTIALS = /^([^/]*\/\/)(?:[^/?#]*|[^/?#:[]*:(?!\d+[/?#]).*)@/;

export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, '');

/** The URL as a log may show it: no credentials, query string or fragment. */
export const publicUrlOf = (url: string): string => withoutQuery(url.replace(CREDENTIALS, '$1'));
