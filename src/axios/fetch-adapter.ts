// axios's fetch adapter shows us only its `Request`. Through a fetch of ours, given in `env`, we also get the
// `Response`, and a way to close the connection.
import type { AxiosRequestConfig } from 'axios';
import type { RetryState } from '../core/types.js';
import { asRecord, copyFields, isFunction, setHidden } from '../core/values.js';
import { skipMemo } from '../node/index.js';

type Fetch = (request: Request | string, init?: RequestInit) => Promise<Response>;

/** Where our fetch leaves the way to close a request's connection. */
const CLOSE = Symbol();

/** Cancelling the stream that axios has wrapped around a stalled body doesn't close its connection. This does. */
export function closeFetch(request: unknown): void {
  const close = asRecord<typeof CLOSE>(request)[CLOSE];
  if (isFunction(close)) close();
}

const globalFetch: Fetch = (request, init) => fetch(request, init);

function watch(inner: Fetch): Fetch {
  return async (request, init) => {
    // Where there is no `Request` class, axios passes a URL.
    if (typeof request === 'string') return inner(request, init);
    const controller = new AbortController();
    const abort = () => controller.abort(request.signal.reason);
    if (request.signal.aborted) abort();
    request.signal.addEventListener('abort', abort);
    setHidden(request, CLOSE, abort);

    // Any init resets the referrer.
    const { referrer, referrerPolicy } = request;
    const response = await inner(request, { referrer, referrerPolicy, ...init, signal: controller.signal });
    setHidden(request, FETCHED, response);
    return response;
  };
}

/** axios keeps an adapter for each fetch that it has ever seen, so each fetch must have just one wrapper. */
const wrappers = new WeakMap<Fetch, Fetch>();

/** The settings that make axios's fetch adapter use our fetch. */
export function watchFetch(config: AxiosRequestConfig): { env: object } {
  const env = copyFields(config.env ?? {});
  const inner: Fetch = env.fetch ?? globalFetch;
  const wrapper = wrappers.get(inner) ?? watch(inner);
  wrappers.set(inner, wrapper);
  return { env: { ...env, fetch: wrapper } };
}

/** Where a fetch of ours, under axios, notes its response on the `Request`. */
export const FETCHED = Symbol();

// Only that fetch sets it.
export const fetchedFor = (request: unknown) =>
  asRecord<typeof FETCHED>(request)[FETCHED] as Response | undefined;

/** Settings in case axios's adapter is fetch. Watching it takes time, so that is only for a retry or a stream. */
export function fetchSettings(config: AxiosRequestConfig, { attempts }: RetryState): object | undefined {
  if (attempts === 1) return config.responseType === 'stream' ? watchFetch(config) : undefined;
  return { ...watchFetch(config), fetchOptions: { ...config.fetchOptions, ...skipMemo(config.method) } };
}
