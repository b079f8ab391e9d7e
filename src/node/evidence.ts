// What only Node's transports can show about a request: that it never left, or that no redirect was followed.
import type { AxiosResponse } from 'axios';
import { fieldOf } from '../core/errors.js';
import { isFunction, shapeOf, textOf } from '../core/values.js';
import { fetchedFor } from '../http/fetched.js';
import { isRefusal } from '../http/status.js';
import { isSameUrl } from '../http/url.js';
import { isNode, neverConnected } from './errors.js';
import { nodeRequestOf, redirectsOf, type NodeRequest } from './request.js';

/** One attempt through axios, as its adapter left it. */
export interface Exchange {
  readonly config: AxiosResponse['config'];
  /** The adapter as it was at dispatch. A mock deletes it from the config. */
  readonly adapter: unknown;
  /** The transport's own object: one of Node's requests, a fetch `Request` or an `XMLHttpRequest`. */
  readonly request: unknown;
  readonly status: number | undefined;
  readonly error: unknown;
  readonly isOwnUrl: (url: unknown) => boolean;
}

/**
 * Whether a response shows that it came from `url` with no redirect. One that a wrapper has rebuilt says that it
 * wasn't redirected whatever happened, but it has no `url`, or has had one stuck on.
 */
function showsNoRedirect(response: Response, url: string): boolean {
  const redirected: unknown = response.redirected;
  const hasOwn = (name: string) => Object.hasOwn(response, name);
  return redirected === false && isSameUrl(response.url, url) && (!hasOwn('url') || hasOwn('redirected'));
}

/** Whether Node's fetch shows that the server refused this very request. */
export const wasFetchRefused = (response: Response, url: string): boolean =>
  isRefusal(response.status) && isNode() && showsNoRedirect(response, url);

function isCustom(adapter: unknown): boolean {
  if (Array.isArray(adapter)) return adapter.some(isCustom);
  if (!isFunction(adapter)) return false;
  // axios 1.1 names its adapter `httpAdapter`; later ones set `adapterName`.
  return !/^http(Adapter)?$/.test(textOf(shapeOf<'adapterName'>(adapter).adapterName) || adapter.name);
}

/** Whether the transport shows that the last hop was the request itself, and not a redirect of it. */
export function wasDirect({ config, adapter, request, isOwnUrl }: Exchange): boolean {
  const fetched = fetchedFor(request);
  const { method, url, redirect } = shapeOf<'method' | 'url' | 'redirect'>(request);
  const nodeRequest = nodeRequestOf(request);
  if (nodeRequest) {
    const redirects = redirectsOf(request);
    // Node's own request follows no redirects, but a custom transport might.
    if (redirects === undefined ? config.transport : redirects > 0) return false;
  } else if (!redirect || (redirect === 'follow' && !(fetched && showsNoRedirect(fetched, textOf(url))))) {
    return false;
  }
  if (!isCustom(adapter)) return true;
  // A custom adapter may have followed a redirect by itself.
  const isSameMethod = textOf(nodeRequest?.method ?? method).toLowerCase() === config.method;
  return isSameMethod && isOwnUrl(nodeRequest ? nodeRequest.res?.responseUrl : url);
}

const isHandshakeUnfinished = ({ socket }: NodeRequest) => socket?.secureConnecting === true;

/** https-proxy-agent plays a proxy's refusal back to Node on a socket that was never connected to anything. */
const isTunnelRefusal = ({ protocol, res, socket }: NodeRequest) =>
  protocol === 'https:' && Boolean(res) && Boolean(socket) && !socket?.encrypted && socket?.bytesRead === 0;

/** axios-mock-adapter has no transport, and says so with a response whose request is only the URL that was asked for. */
function isMockAnswer({ config, request, error }: Exchange): boolean {
  const fields = shapeOf<'responseURL'>(request);
  return !fieldOf(error, 'request') && Object.keys(fields).length === 1 && fields.responseURL === config.url;
}

/** Whether Node shows that the request was refused, or never reached the server. */
export function wasNotAppliedOnNode(exchange: Exchange): boolean {
  const { status, adapter, request, error } = exchange;
  if (status !== undefined && (status < 400 || isMockAnswer(exchange))) return isRefusal(status);
  if (!isNode() || !wasDirect(exchange)) return false;
  if (status !== undefined && isRefusal(status)) return true;
  // A custom adapter may have tried somewhere else first.
  if (isCustom(adapter)) return false;
  const nodeRequest = nodeRequestOf(request);
  if (nodeRequest && (isHandshakeUnfinished(nodeRequest) || isTunnelRefusal(nodeRequest))) return true;
  return status === undefined && neverConnected(error);
}
