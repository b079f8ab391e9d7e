// axios's fetch adapter shows us only its `Request`. Through a fetch of ours, given in `env`, we also get the
// `Response`, and a way to close the connection.
import type { AxiosRequestConfig } from 'axios';
import { fieldsOf, isFunction, setHidden, shapeOf } from '../core/values.js';
import { FETCHED } from '../http/fetched.js';

type Fetch = (request: Request | string, init?: RequestInit) => Promise<Response>;

/** Where our fetch leaves the way to close a request's connection. */
const CLOSE = Symbol();

/** Cancelling the stream that axios has wrapped around a stalled body doesn't close its connection. This does. */
export function closeFetch(request: unknown): void {
  const close = shapeOf<typeof CLOSE>(request)[CLOSE];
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
  const env = fieldsOf(config.env ?? {});
  const inner: Fetch = env.fetch ?? globalFetch;
  const wrapper = wrappers.get(inner) ?? watch(inner);
  wrappers.set(inner, wrapper);
  return { env: { ...env, fetch: wrapper } };
}
