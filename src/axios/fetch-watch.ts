// axios's fetch adapter shows us only its `Request`. Given a fetch of ours through `env`, it shows more.
import { setHidden, shapeOf } from '../core/values.js';
import type { Config } from './public-types.js';

type Fetch = (request: Request | string, init?: RequestInit) => Promise<Response>;

/** What our fetch saw of one request. */
export interface Seen {
  readonly response: Response;
  /** Closes the connection. Cancelling the stream that axios has wrapped around a stalled body doesn't. */
  readonly close: () => void;
}

/** Where that is noted, on the `Request`. */
const SEEN = Symbol();

// Only our fetch sets it.
export const seenOf = (request: unknown) => shapeOf<typeof SEEN>(request)[SEEN] as Seen | undefined;

const globalFetch: Fetch = (request, init) => fetch(request, init);

function watch(inner: Fetch): Fetch {
  return async (request, init) => {
    // Where there is no `Request` class, axios passes a URL.
    if (typeof request === 'string') return inner(request, init);
    const controller = new AbortController();
    const abort = () => {
      controller.abort(request.signal.reason);
    };
    if (request.signal.aborted) abort();
    request.signal.addEventListener('abort', abort);

    // A signal in the init also keeps Next.js from answering a repeated GET from memory. Any init resets the referrer.
    const { referrer, referrerPolicy } = request;
    const response = await inner(request, { referrer, referrerPolicy, ...init, signal: controller.signal });
    setHidden(request, SEEN, { response, close: abort } satisfies Seen);
    return response;
  };
}

/** axios keeps an adapter for each fetch that it has ever seen, so each fetch must have just one wrapper. */
const wrappers = new WeakMap<Fetch, Fetch>();

export function watchFetch({ env }: Config): { env: object } {
  const inner: Fetch = env?.fetch ?? globalFetch;
  const wrapper = wrappers.get(inner) ?? watch(inner);
  wrappers.set(inner, wrapper);
  return { env: { ...env, fetch: wrapper } };
}
