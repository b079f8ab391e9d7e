// The `request` on the responses and errors of axios's http adapter, and the sockets behind it.
import { isFunction, noop } from '../core/values.js';

interface Socket {
  readonly encrypted?: boolean;
  /** True from the start until the TLS handshake has been completed. */
  readonly secureConnecting?: boolean;
  readonly bytesRead?: number;
  destroy(): void;
}

/** The parts that we use of Node's `ClientRequest`, or of an HTTP/2 stream. */
export interface NodeRequest {
  readonly method?: string;
  readonly protocol?: string;
  readonly host?: string;
  readonly socket?: Socket | null;
  readonly reusedSocket?: boolean;
  readonly writableFinished?: boolean;
  readonly agent?: { readonly freeSockets?: Readonly<Record<string, readonly Socket[] | undefined>> };
  readonly res?: { readonly responseUrl?: string; readonly rawHeaders?: readonly string[] } | null;
  /** HTTP/2: the connection, until the stream is destroyed. */
  readonly session?: { close(): void };
  /** HTTP/2: the error code that the stream was closed with. */
  readonly rstCode?: number;
  on(event: 'error', listener: () => void): void;

  destroy(): void;
}

/** follow-redirects wraps Node's request. A connection error has the wrapper, and a response has what it wraps. */
interface MaybeWrapped extends Partial<NodeRequest> {
  readonly _redirectable?: MaybeWrapped;
  readonly _redirectCount?: number;
  readonly _currentRequest?: MaybeWrapped;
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

/** After a connection has died or fallen silent, sees to it that the retry doesn't get one just like it. */
export function dropStaleConnections(value: unknown): void {
  const request = nodeRequestOf(value);
  // axios reuses any HTTP/2 session that isn't closed. Closing one lets its other streams finish.
  request?.session?.close();
  if (!request?.reusedSocket) return;
  // A kept-alive socket was dead, so the idle ones beside it probably are. An agent names its pools by host and port.
  const { agent, host } = request;
  const pools = Object.entries(agent?.freeSockets ?? {}).filter(([name]) => name.startsWith(`${host}:`));
  for (const socket of pools.flatMap(([, sockets = []]) => sockets)) socket.destroy();
}
