import { assertFunction, defaults, duration, readOptions } from '../core/options.js';
import type { Outcome, Report } from '../core/report.js';
import type { CommonOptions, NetworkOptions, RetryEvent } from '../core/types.js';
import { judgeThrown } from '../function/retry.js';
import {
  functionRules,
  runOperation,
  type AttemptContext,
  type FunctionOptions,
  type FunctionPolicy,
} from '../function/task.js';
import { ABNORMAL, NORMAL, watch, type Ending, type WebSocketClose, type WebSocketLike } from './watch.js';

/** A failed handshake or an abnormal close. What `open` itself throws has neither `code` nor `reason`. */
export type WebSocketError = Error & Partial<WebSocketClose>;

/** The options of `reconnectWebSocket`. */
export interface WebSocketOptions
  extends
    CommonOptions<RetryEvent<WebSocketClose, WebSocketError>, WebSocketClose>,
    Pick<NetworkOptions, 'waitForOnline'>,
    Pick<FunctionOptions, 'signal'> {
  /**
   * The time allowed for each `open()` and its handshake.
   * @default 30_000
   */
  timeout?: number | undefined;
  /**
   * A connection that stays up this long resets the count of retries, and with it the backoff.
   * @default 5000
   */
  minUptime?: number | undefined;
}

const NO_CODE = 1005;
const BAD_CERTIFICATE = 1015;
const TRANSIENT_CODES = [1001, ABNORMAL, 1011, 1012, 1013, 1014];

function judge({ code, reason, uptime, cause }: Ending, minUptime: number): Report {
  const stayedUp = uptime !== undefined && uptime >= minUptime;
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
  const run = (context: AttemptContext) => watch(open(context), context.signal, timeout);
  const judgeOutcome = (outcome: Outcome) =>
    // `run` resolves with nothing but an ending.
    'error' in outcome
      ? judgeThrown(outcome.error, policy.statusCodes)
      : judge(outcome.result as Ending, minUptime);
  // A success is judged to be a close.
  return runOperation({ run, judge: judgeOutcome }, policy) as Promise<WebSocketClose>;
}
