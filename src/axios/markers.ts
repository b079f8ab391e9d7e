import { assertFunction } from '../core/options.js';
import { asRecord } from '../core/values.js';

/** Registered, so that the ESM and the CJS build know each other's marks. */
const RUNS = Symbol.for('axios-attach-retry.runs');

/** The function itself is left alone, since it may also be in use without the mark. */
function mark<Args extends unknown[], Result>(
  interceptor: (...args: Args) => Result,
  runs: 'perAttempt' | 'perCall',
): (...args: Args) => Result {
  assertFunction(`The argument of ${runs}`, interceptor);
  function marked(this: unknown, ...args: Args) {
    return interceptor.apply(this, args);
  }
  return Object.assign(marked, { [RUNS]: runs });
}

/**
 * Makes an interceptor run on every attempt, even if it is added after `attachRetry`.
 * @example api.interceptors.request.use(perAttempt(addToken));
 */
export const perAttempt = <Args extends unknown[], Result>(
  interceptor: (...args: Args) => Result,
): ((...args: Args) => Result) => mark(interceptor, 'perAttempt');

/**
 * Makes an interceptor run once per call, even if it is added before `attachRetry`.
 * @example api.interceptors.response.use(null, perCall(showToast));
 */
export const perCall = <Args extends unknown[], Result>(
  interceptor: (...args: Args) => Result,
): ((...args: Args) => Result) => mark(interceptor, 'perCall');

/** Whether the two functions of one `use` are marked to run on every attempt; `undefined` if they have no mark. */
export function isMarkedPerAttempt(fulfilled: unknown, rejected: unknown): boolean | undefined {
  const first = asRecord<typeof RUNS>(fulfilled)[RUNS];
  const second = asRecord<typeof RUNS>(rejected)[RUNS];
  if (first && second && first !== second) {
    throw new TypeError('The two functions of one interceptor are marked perAttempt and perCall; choose one');
  }
  const runs = first ?? second;
  return runs === undefined ? undefined : runs === 'perAttempt';
}
