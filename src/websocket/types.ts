import type { CommonOptions, NetworkOptions, RetryEvent } from '../core/types.js';
import type { FunctionOptions } from '../function/types.js';

type SocketEvent = 'open' | 'close' | 'error' | 'message';

/** What `reconnectWebSocket` needs of a socket: the browser's, or that of `ws`. */
export interface WebSocketLike {
  readonly readyState: number;
  addEventListener(type: SocketEvent, listener: (event: unknown) => void): void;
  removeEventListener(type: SocketEvent, listener: (event: unknown) => void): void;
  close(code?: number): void;
}

/** How a connection closed. */
export interface WebSocketClose {
  /** The close code; 1006 if there was no closing handshake. */
  readonly code: number;
  /** The text that the peer gave, if any. */
  readonly reason: string;
}

/** A failed handshake or an abnormal close. What `open` itself throws has neither `code` nor `reason`. */
export interface WebSocketError extends Error, Partial<WebSocketClose> {
  /** The HTTP status that the handshake was refused with, if the socket tells. Browsers don't. */
  readonly status?: number;
}

/** What a hook of `reconnectWebSocket` is told. */
export interface WebSocketRetryEvent extends RetryEvent<WebSocketClose, WebSocketError> {
  /** It is missing only for a normal close that `shouldRetryResult` retries. */
  readonly error: WebSocketError;
}

/** The options of `reconnectWebSocket`. */
export interface WebSocketOptions
  extends
    CommonOptions<WebSocketRetryEvent, WebSocketClose>,
    NetworkOptions<WebSocketRetryEvent>,
    Pick<FunctionOptions, 'signal'> {
  /**
   * The milliseconds allowed for each `open()` and its handshake.
   * @default 30_000
   */
  timeout?: number | undefined;
  /**
   * A socket that gets no message for this many milliseconds is abandoned, and replaced at once.
   * @default none
   * @example idleTimeout: 45_000
   */
  idleTimeout?: number | undefined;
  /**
   * A connection that stays up this many milliseconds resets the count of retries, and with it the backoff.
   * @default 5000
   */
  minUptime?: number | undefined;
}
