// The `request` on axios's responses and errors. It is an XMLHttpRequest, a fetch `Request`, or one of Node's.
import { ignore, isFunction, textOf } from '../core/values.js';
import { SEEN, type Seen } from './fetch-watch.js';

export type Transport =
  | { readonly kind: 'unknown' }
  | { readonly kind: 'xhr'; readonly responseUrl: string }
  | FetchTransport
  | NodeTransport;

/** The request that was answered. */
interface LastHop {
  /** In lower case, as axios has it. */
  readonly method: string;
  readonly url: string;
}

interface FetchTransport extends LastHop {
  readonly kind: 'fetch';
  readonly mayHaveRedirected: boolean;
  readonly seen: Seen | undefined;
}

interface NodeTransport extends LastHop {
  readonly kind: 'node';
  /** Undefined if the request didn't go through follow-redirects. */
  readonly mayHaveRedirected: boolean | undefined;
  /** A TLS connection to the server was needed, and was never completed. */
  readonly neverReachedServer: boolean;
  readonly request: NodeRequest;
}

interface NodeSocket {
  readonly encrypted?: boolean;
  /** True from the start until the TLS handshake has been completed. */
  readonly secureConnecting?: boolean;
  readonly remoteAddress?: string;
  readonly bytesRead?: number;
  destroy(): void;
}

/** The parts that we use of Node's `ClientRequest`. An HTTP/2 stream has only a few of them. */
interface NodeRequest {
  readonly method?: string;
  readonly protocol?: string;
  readonly host?: string;
  readonly socket?: NodeSocket | null;
  readonly reusedSocket?: boolean;
  readonly writableFinished?: boolean;
  readonly agent?: { readonly freeSockets?: Readonly<Record<string, readonly NodeSocket[] | undefined>> };
  readonly res?: { readonly responseUrl?: string; readonly rawHeaders?: readonly string[] } | null;
  on(event: 'error', listener: () => void): void;
  destroy?(): void;
}

/** follow-redirects wraps Node's request. A connection error has the wrapper, and a response has what it wraps. */
interface AnyRequest extends Partial<NodeRequest> {
  readonly responseURL?: unknown;
  readonly url?: unknown;
  readonly redirect?: unknown;
  readonly [SEEN]?: Seen;
  readonly _redirectable?: AnyRequest;
  readonly _redirectCount?: number;
  readonly _currentRequest?: NodeRequest;
}

export function readTransport(value: unknown): Transport {
  // Every property is optional, and is checked before it is relied on.
  const request = (value ?? {}) as AnyRequest;
  if (request.responseURL !== undefined) return { kind: 'xhr', responseUrl: textOf(request.responseURL) };
  // React Native's `Request` has no `redirect`, and always follows.
  const seen = request[SEEN];
  if (request.redirect)
    return {
      kind: 'fetch',
      method: textOf(request.method).toLowerCase(),
      url: textOf(request.url),
      mayHaveRedirected: request.redirect === 'follow' && !seen?.cameDirectly,
      seen,
    };

  const redirects = (request._redirectable ?? request)._redirectCount;
  const inner = request._currentRequest ?? request;
  if (!isNodeRequest(inner)) return { kind: 'unknown' };
  return {
    kind: 'node',
    method: textOf(inner.method).toLowerCase(),
    url: inner.res?.responseUrl ?? '',
    mayHaveRedirected: redirects === undefined ? undefined : redirects > 0,
    neverReachedServer: isHandshakeUnfinished(inner) || isTunnelRefusal(inner),
    request: inner,
  };
}

const isNodeRequest = (request: AnyRequest): request is NodeRequest =>
  isFunction(request.on) && isFunction(request.destroy);

const isHandshakeUnfinished = ({ socket }: NodeRequest) => socket?.secureConnecting === true;

/** https-proxy-agent plays a proxy's refusal back to Node on a socket that was never connected to anything. */
const isTunnelRefusal = ({ protocol, res, socket }: NodeRequest) =>
  protocol === 'https:' && Boolean(res) && Boolean(socket) && !socket?.encrypted && socket?.bytesRead === 0;

/** Closes the connection. Under `maxContentLength` a response's stream is a wrapper, and closing that isn't enough. */
export function closeConnection(transport: Transport): void {
  if (transport.kind === 'fetch') transport.seen?.close();
  if (transport.kind !== 'node') return;
  transport.request.on('error', ignore);
  transport.request.destroy?.();
}

/** A server that answers before it has read a large body may never read the rest, which would hold the socket. */
export function endUnfinishedUpload(transport: Transport): void {
  if (transport.kind === 'node' && transport.request.writableFinished === false) closeConnection(transport);
}

/** A kept-alive socket has turned out to be dead. The idle ones beside it probably are too, and the retry would take one. */
export function dropIdleSockets(transport: Transport): void {
  if (transport.kind !== 'node' || !transport.request.reusedSocket) return;
  const { agent, host } = transport.request;
  // An agent names each of its pools after the host and the port.
  const pools = Object.entries(agent?.freeSockets ?? {}).filter(([name]) => name.startsWith(`${host}:`));
  for (const socket of pools.flatMap(([, sockets = []]) => sockets)) socket.destroy();
}

/** A header as the server sent it. axios deletes `Content-Encoding` once it has set up the decoding. */
export function readRawHeader(transport: Transport, name: string): string | undefined {
  const raw = transport.kind === 'node' ? (transport.request.res?.rawHeaders ?? []) : [];
  const place = raw.findIndex((text, index) => index % 2 === 0 && text.toLowerCase() === name);
  return place < 0 ? undefined : raw[place + 1]?.trim();
}

/** The URL that answered, if the transport shows that it may be another than was asked for. */
export function finalUrlOf(transport: Transport): string | undefined {
  if (transport.kind === 'xhr') return transport.responseUrl || undefined;
  if (transport.kind === 'fetch') return transport.seen?.redirectedTo;
  return transport.kind === 'node' && transport.mayHaveRedirected ? transport.url : undefined;
}
