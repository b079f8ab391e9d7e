// Whether a failure that has no status may pass by itself.
import { readCauses, readError } from '../core/errors.js';
import { getProperty } from '../core/values.js';
import { hasNetworkCode, isPermanentNodeError } from '../node/index.js';

// A server can run the browser build, as under Vite's `webworker` target. So what a server's fetch says of a network
// failure is listed here, and not in `node/`.

/** How the codes begin that axios and Bun's fetch give to a network failure or a timeout. */
const NETWORK_CODE = /^(ERR_NETWORK|ECONN|ETIMEDOUT)/;

/** How the messages of fetch begin for a network failure. */
const NETWORK_MESSAGES = [
  // Chromium, Firefox and React Native
  'failed to fetch',
  'network error',
  'networkerror',
  'network request',
  // Safari
  'load failed',
  'the network connection',
  'the internet connection',
  // Node, and the edge runtime of Next.js
  'fetch failed',
  'terminated',
  // Cloudflare Workers
  'network connection',
  // Deno
  'error sending',
  'error reading',
  // Bun
  'unable to connect',
  'the socket connection',
];

/** axios's codes for a bad URL, option or body. */
const PERMANENT_CODE = /^ERR_(INVALID_|BAD_OPTION|BAD_REQUEST|NOT_SUPPORT|FORM_DATA)/;

/** Older axios reports a truncated body as a `maxContentLength` of -1, so the digit matters. */
const TOO_LARGE = /maxContentLength size of \d/;

export const isTooLarge = (error: unknown): boolean => TOO_LARGE.test(readError(error).message);

export const isNetworkFailure = (error: unknown): boolean =>
  readCauses(error).some(
    (cause) =>
      NETWORK_CODE.test(cause.code) ||
      NETWORK_MESSAGES.some((start) => cause.message.toLowerCase().startsWith(start)) ||
      hasNetworkCode(cause),
  );

/** It is what `axios.isCancel` asks, but is safe with an error whose getters throw. */
export const isAxiosCancel = (error: unknown): boolean => Boolean(getProperty(error, '__CANCEL__'));

/** Goes by name, since `instanceof` fails across realms. */
export function isProgrammingError(error: unknown): boolean {
  const { name } = readError(error);
  if (name === 'TypeError') return !isNetworkFailure(error);
  return ['ReferenceError', 'SyntaxError', 'RangeError'].includes(name);
}

export const hasPermanentCause = (error: unknown): boolean =>
  readCauses(error).some(
    (cause) =>
      PERMANENT_CODE.test(cause.code) || TOO_LARGE.test(cause.message) || isPermanentNodeError(cause),
  );

/** Whether a transport's failure could pass by itself. One that we can't identify could. */
export const isTransientTransport = (error: unknown): boolean =>
  !isProgrammingError(error) && !hasPermanentCause(error);
