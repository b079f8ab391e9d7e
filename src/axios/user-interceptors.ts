// The application's own interceptors: how they are marked, and how we run those that we take out of axios's chain.
import { hasFailed, unwrap, type Outcome } from '../core/attempt-result.js';
import { assertFunction, badValue, setUpError } from '../core/options.js';
import { asRecord, isObject, isPromiseLike } from '../core/values.js';
import { setHeaderField } from '../http/headers.js';
import { KEY_HEADER, readKey } from '../http/idempotency.js';
import { flatten } from './config.js';
import type { Config } from './types.js';

/** One `use`, as axios stores it. */
export interface Handler<Value = Config> {
  fulfilled?: ((value: Value) => unknown) | null;
  rejected?: ((error: unknown) => unknown) | null;
  synchronous?: boolean;
  runWhen?: ((config: Config) => unknown) | null;
}

/** The application's interceptors, as they stand when one call is made. Each list is in the order of running. */
export interface UserInterceptors {
  /** The request interceptors that run on every attempt. */
  readonly request: readonly Handler[];
  /** Those of them whose `runWhen` accepted the call. */
  readonly accepted: readonly Handler[];
  /** The response interceptors that run on every attempt. */
  readonly response: readonly Handler<unknown>[];
  /** Whether any request interceptor runs once per call, before all of these. */
  readonly hasPerCall: boolean;
  /** Whether all the request interceptors of the call are synchronous. If one isn't, axios runs none that way. */
  readonly isSynchronous: boolean;
}

export const isSynchronous = ({ synchronous }: Handler): boolean => Boolean(synchronous);

/** The interceptors whose `runWhen` accepts a request. */
export const applicable = (handlers: readonly Handler[], config: Config): Handler[] =>
  handlers.filter(({ runWhen }) => runWhen?.(config) !== false);

/** Runs interceptors on a value or an error, as axios does. */
export const runOn = (handlers: readonly Handler<never>[], outcome: Outcome): Promise<unknown> =>
  runAsync(
    handlers,
    hasFailed(outcome) ? Promise.resolve(outcome).then(unwrap) : Promise.resolve(outcome.value),
  );

const runAsync = <Value>(handlers: readonly Handler<Value>[], start: Promise<unknown>): Promise<unknown> =>
  // Each handler gets what the one before it returned, which axios takes on trust too.
  handlers.reduce(
    (promise, { fulfilled, rejected }) => (promise as Promise<Value>).then(fulfilled, rejected),
    start,
  );

/** An interceptor that throws skips the rest. If its own error handler doesn't throw too, the request is still sent. */
function runSync(handlers: readonly Handler[], start: Config): unknown {
  let config: unknown = start;
  for (const { fulfilled, rejected } of handlers) {
    try {
      // Each handler gets what the one before it returned, which axios takes on trust too.
      if (fulfilled) config = fulfilled(config as Config);
    } catch (error) {
      if (!rejected) throw error;
      const handled = rejected(error);
      return isPromiseLike(handled) ? handled.then(() => config) : config;
    }
  }
  return config;
}

/** What a request interceptor returned, or a copy if that is frozen. */
export function editable(returned: unknown): Config {
  if (!isObject(returned)) throw badValue("A request interceptor's result", 'a config', returned);
  // It is trusted to be a config, as axios trusts it.
  return Object.isExtensible(returned) ? (returned as Config) : flatten(returned);
}

/** Gives a config this idempotency key, if there is one. */
export function withKey(config: Config, key: string | undefined): Config {
  if (!key || readKey(config.headers) === key) return config;
  // An interceptor may have left it without any.
  if (!isObject(config.headers)) Object.assign(config, { headers: {} });
  setHeaderField(config.headers, KEY_HEADER, key);
  return config;
}

/**
 * Runs the per-attempt request interceptors. One that makes a new idempotency key must not get it past the next,
 * which may sign it, so `key` is put back after each.
 */
export function runRequestInterceptors(
  handlers: readonly Handler[],
  config: Config,
  { key, mayBeSynchronous }: { key: string; mayBeSynchronous: boolean },
): unknown {
  const restoreKey: Handler = { fulfilled: (edited) => withKey(editable(edited), key) };
  const steps = key ? handlers.flatMap((handler) => [handler, restoreKey]) : handlers;
  const isRunAtOnce = handlers.length === 0 || (mayBeSynchronous && handlers.every(isSynchronous));
  return isRunAtOnce ? runSync(steps, config) : runAsync(steps, Promise.resolve(config));
}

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
    throw setUpError('The two functions of one interceptor are marked perAttempt and perCall; choose one');
  }
  const runs = first ?? second;
  return runs === undefined ? undefined : runs === 'perAttempt';
}
