import { ignore } from '../core/cutoff.js';
import { onAbort } from '../core/listen.js';
import { badValue, defaults, duration, field, isFunction, readOptions } from '../core/options.js';
import type { Outcome, Report } from '../core/report.js';
import { after, now } from '../core/time.js';
import type { CommonOptions, NetworkOptions, RetryEvent } from '../core/types.js';
import { judgeThrown } from '../function/retry.js';
import {
  assertFunction,
  functionRules,
  runOperation,
  timeoutError,
  type AttemptContext,
  type FunctionOptions,
  type FunctionPolicy,
} from '../function/task.js';

/** What `reconnectWebSocket` needs of a socket: the browser's, or that of `ws`. */
export interface WebSocketLike {
  readonly readyState: number;
  addEventListener(type: 'open' | 'close' | 'error', listener: (event: unknown) => void): void;
  removeEventListener(type: 'open' | 'close' | 'error', listener: (event: unknown) => void): void;
  close(code?: number): void;
}

/** How a connection closed. An error named `WebSocketCloseError` has the same two properties. */
export interface WebSocketClose {
  /** The close code; 1006 if there was no closing handshake. */
  readonly code: number;
  /** The text that the peer gave, if any. */
  readonly reason: string;
}

/** The options of `reconnectWebSocket`. */
export interface WebSocketOptions
  extends
    CommonOptions<RetryEvent<WebSocketClose>, WebSocketClose>,
    Pick<NetworkOptions, 'waitForOnline'>,
    Pick<FunctionOptions, 'signal'> {
  /**
   * The time allowed for each handshake.
   * @default 30_000
   */
  timeout?: number | undefined;
  /**
   * A connection that stays up this long resets the count of retries, and with it the backoff.
   * @default 5000
   */
  minUptime?: number | undefined;
}

const [OPEN, CLOSED] = [1, 3];
const [NORMAL, NO_CODE, ABNORMAL, BAD_CERTIFICATE] = [1000, 1005, 1006, 1015];
const TRANSIENT_CODES = [1001, ABNORMAL, 1011, 1012, 1013, 1014];

/** How one connection went. */
interface Ending extends WebSocketClose {
  /** Undefined if the handshake failed. */
  uptime: number | undefined;
  cause: unknown;
}

/** Follows a socket until it closes. An abort, or a handshake that takes too long, closes it. */
function watch(socket: WebSocketLike, signal: AbortSignal, timeout: number): Promise<Ending> {
  return new Promise((resolve) => {
    let opened: number | undefined;
    let cause: unknown;
    const end = (code: unknown, reason?: unknown) => {
      stopTimer();
      stopWatching();
      for (const [type, listener] of listeners) socket.removeEventListener(type, listener);
      if (socket.readyState !== CLOSED) {
        // `ws` answers a close during the handshake with an `error` event, which would end the process unheard.
        socket.addEventListener('error', ignore);
        socket.close(NORMAL);
      }
      const uptime = opened === undefined ? undefined : now() - opened;
      resolve({ code: Number(code), reason: typeof reason === 'string' ? reason : '', uptime, cause });
    };
    const onOpen = () => {
      opened = now();
      stopTimer();
    };
    const onClose = (event: unknown) => {
      end(field(event, 'code') ?? NO_CODE, field(event, 'reason'));
    };
    // A `close` event follows.
    const onError = (event: unknown) => (cause = field(event, 'error'));
    const listeners = [
      ['open', onOpen],
      ['close', onClose],
      ['error', onError],
    ] as const;

    for (const [type, listener] of listeners) socket.addEventListener(type, listener);
    const stopWatching = onAbort(signal, end.bind(undefined, NORMAL));
    const stopTimer = after(timeout, () => {
      cause = timeoutError(timeout);
      end(ABNORMAL);
    });
    if (signal.aborted || socket.readyState === CLOSED) end(ABNORMAL);
    else if (socket.readyState === OPEN) onOpen();
  });
}

function judge({ code, reason, uptime, cause }: Ending, minUptime: number): Report {
  const stayedUp = uptime !== undefined && uptime >= minUptime;
  // A socket that the application closes during the handshake also gives 1006, which can't be told from a refusal.
  if (code === NORMAL || code === NO_CODE)
    return { outcome: { result: { code, reason } }, verdict: 'success', stayedUp };
  const transient = uptime === undefined ? code !== BAD_CERTIFICATE : TRANSIENT_CODES.includes(code);
  const message = `WebSocket ${uptime === undefined ? 'failed to connect' : 'closed'} with code ${code}`;
  const error = Object.assign(new Error(message, { cause }), { name: 'WebSocketCloseError', code, reason });
  return { outcome: { error }, verdict: transient ? 'transient' : 'permanent', code: String(code), stayedUp };
}

/**
 * Keeps a WebSocket connected: calls `open` for a socket, and again after a failed handshake or a transient
 * close. It resolves on a normal close and rejects when it gives up. `signal` closes the socket.
 * @example
 * await reconnectWebSocket(() => Object.assign(new WebSocket(url), { onmessage }), { signal });
 */
export async function reconnectWebSocket(
  open: (context: AttemptContext) => WebSocketLike | PromiseLike<WebSocketLike>,
  options?: WebSocketOptions,
): Promise<WebSocketClose> {
  assertFunction('open', open);
  const {
    timeout = 30_000,
    minUptime,
    ...policy
  } = readOptions<FunctionPolicy & { minUptime: number }>({ ...defaults, minUptime: 5000 }, options, {
    ...functionRules,
    waitForOnline: duration,
    minUptime: duration,
  });
  const run = async (context: AttemptContext) => {
    const opening = open(context);
    // A socket that is handed over at once is watched at once, so that none of its events is missed.
    const socket = isFunction(field(opening, 'then')) ? await opening : (opening as WebSocketLike);
    if (!isFunction(field(socket, 'addEventListener'))) throw badValue('open()', 'a WebSocket', socket);
    return watch(socket, context.signal, timeout);
  };
  const judgeOutcome = (outcome: Outcome) =>
    // `run` resolves with nothing but an ending.
    'error' in outcome
      ? judgeThrown(outcome.error, policy.statusCodes)
      : judge(outcome.result as Ending, minUptime);
  // A success is judged to be a close.
  return runOperation({ run, judge: judgeOutcome }, policy) as Promise<WebSocketClose>;
}
