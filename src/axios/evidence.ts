// Whether the server certainly did not apply a request. Only what the transport positively shows counts, and a
// failure after a redirect proves nothing about the request before it.
import type { AxiosInstance } from 'axios';
import type { Outcome } from '../core/outcome.js';
import { isFunction, shapeOf, textOf } from '../core/values.js';
import { isConnectionHistoryKnown, isRefusal, neverConnected } from '../http/transport.js';
import { isSameUrl } from '../http/url.js';
import type { Transport } from './transport.js';
import type { Config } from './types.js';

export interface Exchange {
  readonly instance: AxiosInstance;
  readonly config: Config;
  /** The adapter as it was at dispatch. A mock deletes it from the config. */
  readonly adapter: unknown;
  readonly transport: Transport;
  readonly response: unknown;
  readonly status: number | undefined;
  readonly outcome: Outcome;
}

const UNAUTHORIZED = 401;

function isCustom(adapter: unknown): boolean {
  if (Array.isArray(adapter)) return adapter.some(isCustom);
  if (!isFunction(adapter)) return false;
  // axios 1.1 names its adapter `httpAdapter`; later ones set `adapterName`.
  return !/^http(Adapter)?$/.test(textOf(shapeOf<'adapterName'>(adapter).adapterName) || adapter.name);
}

function isOwnUrl(url: string, { instance, config }: Exchange): boolean {
  try {
    return isSameUrl(url, instance.getUri(config));
  } catch {
    return false;
  }
}

/** axios-mock-adapter has no transport, and says so with a response whose request is only the URL that was asked for. */
function isMockAnswer({ config, response, transport }: Exchange): boolean {
  const request = shapeOf<'responseURL'>(shapeOf<'request'>(response).request);
  return (
    transport.kind === 'unknown' && Object.keys(request).length === 1 && request.responseURL === config.url
  );
}

export function wasNotApplied(exchange: Exchange): boolean {
  const { transport, status, outcome, config, adapter } = exchange;
  if (status !== undefined && status < 400) return false;
  // XHR hides a redirect back to the request's own URL. Credentials that passed once don't fail a moment later.
  if (transport.kind === 'xhr') return status === UNAUTHORIZED && isOwnUrl(transport.responseUrl, exchange);
  if (transport.kind === 'unknown')
    return status !== undefined && isRefusal(status) && isMockAnswer(exchange);

  // Node's own request follows no redirects, but a custom transport might.
  const wasDirect =
    transport.mayHaveRedirected === undefined ? !config.transport : !transport.mayHaveRedirected;
  if (!wasDirect) return false;
  const isRefused = status !== undefined && isRefusal(status);
  // A custom adapter may have followed a redirect by itself, or have tried somewhere else first.
  if (isCustom(adapter))
    return isRefused && transport.method === config.method && isOwnUrl(transport.url, exchange);
  if (isRefused) return true;
  if (transport.kind === 'node' && transport.neverReachedServer) return isConnectionHistoryKnown();
  return status === undefined && neverConnected(outcome.error);
}
