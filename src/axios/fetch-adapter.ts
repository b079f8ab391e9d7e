// axios's fetch adapter shows us only its `Request`. Through a fetch of ours, given in `env`, we also get the
// `Response`, and a way to close the connection.
import { asRecord, copyFields, setHidden } from '../core/values.js';
import { skipMemo } from '../node/index.js';
import type { Config } from './types.js';

type Fetch = (request: Request | string, init?: RequestInit) => Promise<Response>;

/** What our fetch notes on a `Request`. */
interface Watched {
  /** Cancelling the stream that axios has wrapped around a stalled body doesn't close its connection. This does. */
  readonly close: () => void;
  response?: Response;
}

/** Registered, so that the ESM build can read what the CJS build's fetch has noted. */
const WATCHED = Symbol.for('axios-attach-retry.watched');

// Only our fetch sets it.
export const watchedOf = (request: unknown) =>
  asRecord<typeof WATCHED>(request)[WATCHED] as Watched | undefined;

const globalFetch: Fetch = (request, init) => fetch(request, init);

function watch(inner: Fetch): Fetch {
  return async (request, init) => {
    // Where there is no `Request` class, axios passes a URL.
    if (typeof request === 'string') return inner(request, init);
    // The `Request` of node-fetch has a null signal, unless it was given one.
    const signal = request.signal as AbortSignal | null;
    const controller = new AbortController();
    const watched: Watched = { close: () => controller.abort(signal?.reason) };
    if (signal?.aborted) watched.close();
    signal?.addEventListener('abort', watched.close);
    setHidden(request, WATCHED, watched);

    // Any init resets the referrer.
    const { referrer, referrerPolicy } = request;
    watched.response = await inner(request, { referrer, referrerPolicy, ...init, signal: controller.signal });
    return watched.response;
  };
}

/** axios keeps an adapter for each fetch that it has ever seen, so each fetch must have just one wrapper. */
const wrappers = new WeakMap<Fetch, Fetch>();

/** The settings that make axios's fetch adapter use our fetch. */
export function watchFetch(config: Config): { env: object } {
  const env = copyFields(config.env ?? {});
  const inner: Fetch = env.fetch ?? globalFetch;
  const wrapper = wrappers.get(inner) ?? watch(inner);
  wrappers.set(inner, wrapper);
  return { env: { ...env, fetch: wrapper } };
}

/** Settings in case the adapter is fetch. Watching it takes time, so that is only for a retry or a stream. */
export function fetchAdapterSettings(config: Config, isRetry: boolean): object | undefined {
  if (!isRetry) return config.responseType === 'stream' ? watchFetch(config) : undefined;
  return { ...watchFetch(config), fetchOptions: { ...config.fetchOptions, ...skipMemo(config.method) } };
}
