// URLs are read by pattern, because one may be relative or malformed, and React Native's `URL` is incomplete.
import { tryOrUndefined } from '../core/values.js';

/** Whether a response's URL is the one that was asked for, which may be relative and may have a fragment. */
export function isSameUrl(answered: unknown, asked: string): boolean {
  const url = asked.replace(/#.*/s, '');
  // A worker has a location but no document, and React Native has neither.
  const { document, location } = globalThis as Partial<typeof globalThis>;
  return (
    answered === url ||
    answered === (tryOrUndefined(() => new URL(url, document?.baseURI ?? location?.href).href) ?? url)
  );
}

/** The second form of credentials is a password with a bare `/`, `?` or `#` in it. */
const CREDENTIALS = /^([^/]*\/\/)(?:[^/?#]*|[^/?#:[]*:(?!\d+[/?#]).*)@/;

export const withoutQuery = (url: string): string => url.replace(/[?#].*/s, '');

/** The URL as a log may show it: no credentials, query string or fragment. */
export const publicUrlOf = (url: string): string => withoutQuery(url.replace(CREDENTIALS, '$1'));
