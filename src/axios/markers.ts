import { assertFunction } from '../core/options.js';
import { shapeOf } from '../core/values.js';

/** Registered, so that the ESM and the CJS build know each other's marks. */
const RUNS = Symbol.for('axios-attach-retry.runs');

/** The function itself is left alone, since it may also be in use without the mark. */
function mark<Interceptor extends (...parameters: never[]) => unknown>(
  interceptor: Interceptor,
  runs: 'perAttempt' | 'perCall',
): Interceptor {
  assertFunction(`The argument of ${runs}`, interceptor);
  function marked(this: unknown, ...parameters: never[]) {
    return interceptor.apply(this, parameters);
  }
  // It takes and returns what the interceptor does.
  return Object.assign(marked, { [RUNS]: runs }) as unknown as Interceptor;
}

/**
 * Makes an interceptor run on every attempt, even if it is added after `attachRetry`.
 * @example api.interceptors.request.use(perAttempt(addToken));
 */
export const perAttempt = <Interceptor extends (...parameters: never[]) => unknown>(
  interceptor: Interceptor,
): Interceptor => mark(interceptor, 'perAttempt');

/**
 * Makes an interceptor run once per call, even if it is added before `attachRetry`.
 * @example api.interceptors.response.use(null, perCall(showToast));
 */
export const perCall = <Interceptor extends (...parameters: never[]) => unknown>(
  interceptor: Interceptor,
): Interceptor => mark(interceptor, 'perCall');

/** Whether the two functions of one `use` are marked to run on every attempt; `undefined` if they have no mark. */
export function isMarkedPerAttempt(fulfilled: unknown, rejected: unknown): boolean | undefined {
  const first = shapeOf<typeof RUNS>(fulfilled)[RUNS];
  const second = shapeOf<typeof RUNS>(rejected)[RUNS];
  if (first && second && first !== second) {
    throw new TypeError('The two functions of one interceptor are marked perAttempt and perCall; choose one');
  }
  const runs = first ?? second;
  return runs === undefined ? undefined : runs === 'perAttempt';
}
