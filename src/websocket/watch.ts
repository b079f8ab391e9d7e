import { ignore } from '../core/cutoff.js';
import { onAbort } from '../core/listen.js';
import { badValue, field, isFunction } from '../core/options.js';
import { after, now } from '../core/time.js';
import { timeoutError } from '../function/task.js';

/** What `reconnectWebSocket` needs of a socket: the browser's, or that of `ws`. */
export interface WebSocketLike {
  readonly readyState: number;
  addEventListener(type: 'open' | 'close' | 'error', listener: (event: unknown) => void): void;
  removeEventListener(type: 'open' | 'close' | 'error', listener: (event: unknown) => void): void;
  close(code?: number): void;
}

/** How a connection closed. */
export interface WebSocketClose {
  /** The close code; 1006 if there was no closing handshake. */
  readonly code: number;
  /** The text that the peer gave, if any. */
  readonly reason: string;
}

/** How one connection went. */
export interface Ending extends WebSocketClose {
  /** Undefined if the handshake failed. */
  uptime: number | undefined;
  cause: unknown;
}

const OPEN = 1;
const CLOSED = 3;
export const NORMAL = 1000;
export const ABNORMAL = 1006;

function close(socket: WebSocketLike): void {
  if (socket.readyState === CLOSED) return;
  // `ws` answers a close during the handshake with an `error` event, which would end the process unheard.
  socket.addEventListener('error', ignore);
  socket.close(NORMAL);
}

/** Follows a socket until it closes. An abort closes it, and so does the timeout if it hasn't opened by then. */
export async function watch(opening: unknown, signal: AbortSignal, timeout: number): Promise<Ending> {
  let socket: WebSocketLike | undefined;
  let opened: number | undefined;
  let cause: unknown;
  let ended = false;
  let end: (event?: unknown) => void = ignore;
  const ending = new Promise((resolve) => (end = resolve));

  const stopWatching = onAbort(signal, end);
  const stopTimer = after(timeout, () => {
    cause = timeoutError(timeout);
    end();
  });
  const onOpen = () => {
    opened = now();
    stopTimer();
  };
  const onError = (event: unknown) => {
    cause = field(event, 'error');
    // After a failed handshake, Node's own WebSocket sends no `close` event.
    if (opened === undefined) end();
  };
  const listeners = [
    ['open', onOpen],
    ['close', end],
    ['error', onError],
  ] as const;
  const adopt = (given: unknown) => {
    if (!isFunction(field(given, 'addEventListener'))) throw badValue('open()', 'a WebSocket', given);
    socket = given as WebSocketLike;
    if (ended) close(socket);
    else for (const [type, listener] of listeners) socket.addEventListener(type, listener);
    if (socket.readyState === OPEN) onOpen();
    if (socket.readyState === CLOSED || signal.aborted) end();
    return ending;
  };

  try {
    // A socket that is handed over at once is adopted at once, so that none of its events is missed.
    const adopted = isFunction(field(opening, 'then'))
      ? Promise.resolve(opening).then(adopt)
      : adopt(opening);
    const event = await Promise.race([adopted, ending]);
    const reason = field(event, 'reason');
    const uptime = opened === undefined ? undefined : now() - opened;
    return {
      code: Number(field(event, 'code') ?? ABNORMAL),
      reason: typeof reason === 'string' ? reason : '',
      uptime,
      cause,
    };
  } finally {
    ended = true;
    stopTimer();
    stopWatching();
    for (const [type, listener] of listeners) socket?.removeEventListener(type, listener);
    if (socket) close(socket);
  }
}
