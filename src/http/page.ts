import { getProperty } from '../core/values.js';

/** Whether this is a page, which has one user: a browser, one of its workers, or React Native. Anything else is a server. */
export function isPage(): boolean {
  // Deno is a server that can be given a `location`.
  if ('Deno' in globalThis) return false;
  const { location, navigator } = globalThis as Partial<typeof globalThis>;
  return Boolean(location?.href) || getProperty(navigator, 'product') === 'ReactNative';
}
