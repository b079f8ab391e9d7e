// The `request` on the responses and errors of axios's http adapter, and the sockets behind it.
import { asString, isFunction, noop } from '../core/values.js';

export interface Socket {
  readonly encrypted?: boolean;
  /** True from the start until the TLS handshake has been completed. */
  readonly secureConnecting?: boolean;
  readonly bytesRead?: number;
  readonly destroyed?: boolean;
  /** A private field of Node's: what was written to the socket while it was connecting. */
  readonly _pendingData?: unknown;
  readonly writable?: boolean;
  prependOnceListener?(event: 'free', listener: () => void): void;
  emit?(event: 'agentRemove'): void;
  destroy(): void;
}

/** An agent's sockets, by the name of their pool. A name begins with the host and the port. */
type Pools = Readonly<Record<string, readonly Socket[] | undefined>>;

export interface Agent {
  readonly defaultPort?: number;
  readonly maxTotalSockets?: number;
  /** Those that are in use. */
  readonly sockets?: Pools;
  readonly freeSockets?: Pools;
}

/** The parts that we use of Node's `ClientRequest`, or of an HTTP/2 stream. */
export interface NodeRequest {
  readonly method?: string;
  readonly protocol?: string;
  readonly host?: string;
  readonly socket?: Socket | null;
  readonly reusedSocket?: boolean;
  readonly writableFinished?: boolean;
  readonly destroyed?: boolean;
  readonly agent?: Agent;
  readonly res?: { readonly responseUrl?: string; readonly rawHeaders?: readonly string[] } | null;
  /** HTTP/2: the connection, until the stream is destroyed. */
  readonly session?: { close(): void };
  /** HTTP/2: the error code that the stream was closed with. */
  readonly rstCode?: number;
  on(event: 'error', listener: () => void): void;
  getHeader?(name: string): unknown;
  destroy(): void;
}

/** follow-redirects wraps Node's request. A connection error has the wrapper, and a response has what it wraps. */
interface MaybeWrapped extends Partial<NodeRequest> {
  readonly _redirectable?: MaybeWrapped;
  readonly _redirectCount?: number;
  readonly _currentRequest?: MaybeWrapped;
  readonly _options?: { readonly port?: number | string | null };
}

/** Every property is optional, and is checked before it is relied on. */
const asMaybeWrapped = (value: unknown) => (value ?? {}) as MaybeWrapped;

const isNodeRequest = (request: MaybeWrapped): request is NodeRequest =>
  isFunction(request.on) && isFunction(request.destroy);

/** The request of the last hop, if `value` is one of Node's. */
export function nodeRequestOf(value: unknown): NodeRequest | undefined {
  const request = asMaybeWrapped(value)._currentRequest ?? asMaybeWrapped(value);
  return isNodeRequest(request) ? request : undefined;
}

/** How many redirects were followed, by a private field of follow-redirects; `undefined` if there is no such field. */
export function redirectsOf(value: unknown): number | undefined {
  const request = asMaybeWrapped(value);
  return (request._redirectable ?? request)._redirectCount;
}

/** The last hop of a request, if that is one of Node's. Its shape is that of `LastHop` in `http/redirects.ts`. */
export function lastHopOnNode(value: unknown): { url: string; isRedirect: boolean | undefined } | undefined {
  const request = nodeRequestOf(value);
  const redirects = redirectsOf(value);
  const isRedirect = redirects === undefined ? undefined : redirects > 0;
  return request && { url: asString(request.res?.responseUrl), isRedirect };
}

/** Closes the connection. Under `maxContentLength` a response's stream is a wrapper, and closing that isn't enough. */
export function closeConnection(value: unknown): void {
  const request = nodeRequestOf(value);
  request?.on('error', noop);
  request?.destroy();
}

/** A server that answers before it has read a large body may never read the rest, which would hold the socket. */
export function endUnfinishedUpload(value: unknown): void {
  if (nodeRequestOf(value)?.writableFinished === false) closeConnection(value);
}

/** A closed socket stays in its agent's pool for a moment, where the next request could take it. Node's `agentRemove` removes it at once. */
export function closeIdleSocket(socket: Socket): void {
  socket.destroy();
  socket.emit?.('agentRemove');
}

/** After a connection has died or fallen silent, sees to it that the retry doesn't get one just like it. */
export function dropStaleConnections(value: unknown): void {
  const request = nodeRequestOf(value);
  // axios reuses any HTTP/2 session that isn't closed. Closing one lets its other streams finish.
  request?.session?.close();
  if (!request?.reusedSocket) return;
  // A kept-alive socket was dead, so the idle ones beside it probably are.
  for (const socket of [...idleSocketsBeside(request)]) closeIdleSocket(socket);
}

/** The port that a request connects to. Node shows only the `Host` header, which behind a proxy has the server's. */
function portOf(request: NodeRequest): number | undefined {
  const options = asMaybeWrapped(request)._redirectable?._options;
  const port = options ? options.port : /:(\d+)$/.exec(asString(request.getHeader?.('host')))?.[1];
  return Number(port) || request.agent?.defaultPort;
}

/** The idle sockets of the pool that a request's own came from. */
function idleSocketsBeside(request: NodeRequest): readonly Socket[] {
  const { agent, socket, host } = request;
  const { sockets = {}, freeSockets = {} } = agent ?? {};
  const ownPool = Object.keys(sockets).find((name) => socket && sockets[name]?.includes(socket));
  if (ownPool !== undefined) return freeSockets[ownPool] ?? [];
  // An agent forgets a socket once that has closed. Then we know only the start of its pool's name.
  const start = `${host}:${portOf(request)}:`;
  return Object.entries(freeSockets).flatMap(([name, idle = []]) => (name.startsWith(start) ? idle : []));
}
