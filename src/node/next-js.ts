import { asString, getProperty } from '../core/values.js';

/**
 * In a server component, Next.js answers a repeated GET or HEAD from memory. A signal in the init prevents that, but not
 * if fetch is given a `Request`. `keepalive` always does. On a server it changes nothing else.
 */
export const skipMemo = (method = 'get'): RequestInit | undefined =>
  /^(get|head)$/i.test(method) && !('document' in globalThis) ? { keepalive: true } : undefined;

/**
 * Whether an error is how Next.js carries out `notFound()` or `redirect()`, or finds out during a build that a page is
 * dynamic. Those have a `digest` in capitals, where that of a real error is a hash.
 */
export const isNextJsControlFlow = (error: unknown): boolean =>
  /^[A-Z]+_[A-Z]/.test(asString(getProperty(error, 'digest')));
