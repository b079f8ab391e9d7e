// What only Node's transports can show about a request: that it never left, or that no redirect was followed.
import type { AxiosResponse } from 'axios';
import { asRecord, asString, getProperty, hasOwn, isFunction } from '../core/values.js';
import { isNode, neverConnected } from './errors.js';
import { nodeRequestOf, redirectsOf, type NodeRequest } from './request.js';

/** One attempt through axios, as its adapter left it. */
export interface Exchange {
  readonly config: AxiosResponse['config'];
  /** The adapter as it was at dispatch. A mock deletes it from the config. */
  readonly adapter: unknown;
  /** The transport's own object: one of Node's requests, a fetch `Request` or an `XMLHttpRequest`. */
  readonly request: unknown;
  /** The `Response` behind it, if the adapter is fetch and we have seen that. */
  readonly fetched: Response | undefined;
  readonly status: number | undefined;
  readonly error: unknown;
  readonly isOwnUrl: (url: unknown) => boolean;
}

/** A 4xx says that the server turned the request away without processing it. A 408 can come halfway through. */
const isClientError = (status: number) => status >= 400 && status < 500 && status !== 408;

/**
 * Whether a response of fetch shows that no redirect was followed. One that a wrapper has rebuilt has a false
 * `redirected` whatever happened, but it has no `url`, or one that was set afterwards.
 */
function showsNoRedirect(response: Response): boolean {
  const redirected: unknown = response.redirected;
  const isUrlSetAlone = hasOwn(response, 'url') && !hasOwn(response, 'redirected');
  return redirected === false && Boolean(response.url) && !isUrlSetAlone;
}

/** Whether a response of Node's fetch is a 4xx to the request itself. */
export const isDirectClientError = (response: Response): boolean =>
  isClientError(response.status) && isNode() && showsNoRedirect(response);

function isCustom(adapter: unknown): boolean {
  if (Array.isArray(adapter)) return adapter.some(isCustom);
  if (!isFunction(adapter)) return false;
  // axios marks its adapters with `adapterName`. Up to 1.1 it doesn't, and a minifier would change the function's own
  // name, so there we look for one of its settings in its source.
  const { adapterName } = asRecord<'adapterName'>(adapter);
  return adapterName ? adapterName !== 'http' : !String(adapter).includes('beforeRedirects');
}

/** Whether the transport shows that the last hop was the request itself, and not a redirect of it. */
export function nodeShowsNoRedirect({ config, adapter, request, fetched, isOwnUrl }: Exchange): boolean {
  const { method, url, redirect } = asRecord<'method' | 'url' | 'redirect'>(request);
  const nodeRequest = nodeRequestOf(request);
  if (nodeRequest) {
    const redirects = redirectsOf(request);
    // Without a count, it must be one of Node's own requests, which follow no redirects. axios uses those over HTTP/2 and
    // with `maxRedirects: 0`, unless it is given a transport.
    const isNodesOwn = !config.transport && (config.maxRedirects === 0 || 'rstCode' in nodeRequest);
    if (redirects === undefined ? !isNodesOwn : redirects !== 0) return false;
  } else if (redirect === 'follow') {
    if (!fetched || !showsNoRedirect(fetched) || fetched.url !== asString(url).split('#')[0]) return false;
  } else if (!redirect) {
    return false;
  }
  if (!isCustom(adapter)) return true;
  // A custom adapter may have followed a redirect by itself.
  const isSameMethod = asString(nodeRequest?.method ?? method).toLowerCase() === config.method;
  return isSameMethod && isOwnUrl(nodeRequest ? nodeRequest.res?.responseUrl : url);
}

/**
 * Whether a request was destroyed before it had a connected socket, so that none of it left. One that is only abandoned
 * proves nothing: at its `timeout`, older axios rejects and leaves the request to connect later.
 */
function wasDestroyedUnconnected({ destroyed, socket, res }: NodeRequest): boolean {
  if (socket === null) return destroyed === true && res === null;
  // Destroying a socket resets `connecting`, and `bytesWritten` counts buffered bytes too. But the first write stays in
  // `_pendingData` until the socket connects.
  return socket?.destroyed === true && (socket.secureConnecting === true || Boolean(socket._pendingData));
}

/** https-proxy-agent plays a proxy's error response back to Node on a socket that was never connected to anything. */
const isTunnelRejection = ({ protocol, res, socket }: NodeRequest) =>
  protocol === 'https:' && Boolean(res) && Boolean(socket) && !socket?.encrypted && socket?.bytesRead === 0;

/** axios-mock-adapter has no transport, and says so with a response whose request is only the URL that was asked for. */
function isMockResponse({ config, request, error }: Exchange): boolean {
  const fields = asRecord<'responseURL'>(request);
  return (
    !getProperty(error, 'request') && Object.keys(fields).length === 1 && fields.responseURL === config.url
  );
}

/** Whether Node shows that the request got a 4xx, or never reached the server. */
export function wasNotAppliedOnNode(exchange: Exchange): boolean {
  const { status, adapter, request, error } = exchange;
  if (status !== undefined && (status < 400 || isMockResponse(exchange))) return isClientError(status);
  if (!isNode() || !nodeShowsNoRedirect(exchange)) return false;
  if (status !== undefined && isClientError(status)) return true;
  // A custom adapter may have tried somewhere else first.
  if (isCustom(adapter)) return false;
  const nodeRequest = nodeRequestOf(request);
  if (status !== undefined) return nodeRequest !== undefined && isTunnelRejection(nodeRequest);
  return neverConnected(error) || (nodeRequest !== undefined && wasDestroyedUnconnected(nodeRequest));
}
