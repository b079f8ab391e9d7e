/**
 * In a server component, Next.js answers a repeated GET or HEAD from memory. A signal in the init prevents that, but not
 * if fetch is given a `Request`. `keepalive` always does. On a server it changes nothing else.
 */
export const skipMemo = (method = 'get'): RequestInit | undefined =>
  /^(get|head)$/i.test(method) && !('document' in globalThis) ? { keepalive: true } : undefined;
