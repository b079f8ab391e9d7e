import { field } from './options.js';

const NETWORK_CODE =
  /^(E(CONN|NET|HOST|AI_|PIPE|TIMEDOUT|NOTFOUND|ADDRNOTAVAIL)|UND_ERR_(SOCKET|.*TIMEOUT)|ERR_NETWORK|Connection)/;

/** How fetch words a network failure in Node, the browsers, React Native, Deno and Bun. It gives no code. */
const NETWORK_MESSAGE =
  /^(fetch failed|terminated|failed to fetch|load failed|network ?(error|request|connection)|the (internet|network) connection|error (sending|reading)|unable to connect)/i;

/** A property if it is a string, and otherwise the empty string. */
export function text(value: unknown, name: string): string {
  const found = field(value, name);
  return typeof found === 'string' ? found : '';
}

/** Whether an error or one of its causes passes a test. The depth is limited because causes can form a cycle. */
export const someCause = (error: unknown, test: (cause: unknown) => boolean, depth = 5): boolean =>
  !!error && depth > 0 && (test(error) || someCause(field(error, 'cause'), test, depth - 1));

export const hasNetworkCode = (error: unknown): boolean => NETWORK_CODE.test(text(error, 'code'));

export const isNetworkFailure = (error: unknown): boolean =>
  someCause(error, (cause) => hasNetworkCode(cause) || NETWORK_MESSAGE.test(text(cause, 'message')));

/** Goes by name, since `instanceof` fails across realms. */
export function isProgrammingError(error: unknown): boolean {
  const name = text(error, 'name');
  return name === 'TypeError' ? !isNetworkFailure(error) : /^(Reference|Syntax|Range)Error$/.test(name);
}

export const isAbort = (error: unknown): boolean =>
  text(error, 'name') === 'AbortError' || !!field(error, '__CANCEL__');

/** A short name for a failure. Unlike its message, this can't quote a URL or a query. */
export const codeOf = (error: unknown): string | undefined =>
  text(error, 'code') || text(field(error, 'cause'), 'code') || text(error, 'name') || undefined;
