import { getProperty, tagOf } from '../core/values.js';

/**
 * Whether this is a page, which has one user: a browser, one of its workers, or React Native. Anything else is a server.
 * Shims for server-side rendering put a `window` and a `location` on Node's global object, but leave its class as it is.
 */
export function isPage(): boolean {
  const { location, navigator } = globalThis as Partial<typeof globalThis>;
  const isBrowser = /Window|Worker/.test(tagOf(globalThis)) && tagOf(location).includes('Location');
  // Deno's global object is a window, and can be given a real `location`.
  return (isBrowser && !('Deno' in globalThis)) || getProperty(navigator, 'product') === 'ReactNative';
}
