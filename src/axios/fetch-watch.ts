// axios's fetch adapter shows us only its `Request`. Given a fetch of ours through `env`, it shows more.
import { cameDirectly } from '../http/response.js';
import type { Config } from './types.js';

type Fetch = (request: Request | string, init?: RequestInit) => Promise<Response>;

/** What our fetch saw of one request. */
export interface Seen {
  readonly cameDirectly: boolean;
  /** The URL that answered, if there was a redirect. */
  readonly redirectedTo: string | undefined;
  /** Closes the connection. Cancelling the stream that axios has wrapped around a stalled body doesn't. */
  readonly close: () => void;
}

/** Where that is noted, on the `Request`. */
export const SEEN = Symbol('seen');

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
    const seen: Seen = {
      cameDirectly: cameDirectly(response, request.url),
      redirectedTo: response.redirected ? response.url : undefined,
      close: abort,
    };
    Object.defineProperty(request, SEEN, { value: seen });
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
