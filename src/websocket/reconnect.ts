import { restartCount, type Call } from '../core/call.js';
import { assertFunction, duration, readOptions, timeLimit, type Rules } from '../core/options.js';
import { defaults } from '../core/policy.js';
import type { Report } from '../core/report.js';
import { judgeThrown } from '../function/judge-thrown.js';
import { functionRules, runAttempts, type FunctionPolicy } from '../function/run.js';
import type { AttemptContext } from '../function/public-types.js';
import { judgeStatus, statusCodesRule, TRANSIENT_STATUSES } from '../http/status.js';
import { hasPermanentCause } from '../http/failures.js';
import { ABNORMAL, Connection, NORMAL, type Ending } from './connection.js';
import type { WebSocketClose, WebSocketLike, WebSocketOptions } from './public-types.js';

interface WebSocketPolicy extends FunctionPolicy {
  readonly statusCodes: readonly number[];
  readonly timeout: number;
  readonly idleTimeout: number;
  readonly minUptime: number;
}

const socketDefaults: WebSocketPolicy = {
  ...defaults,
  statusCodes: TRANSIENT_STATUSES,
  timeout: 30_000,
  idleTimeout: Infinity,
  minUptime: 5000,
};

const rules: Rules = {
  ...functionRules,
  statusCodes: statusCodesRule,
  maxRetryAfter: duration,
  waitForOnline: duration,
  idleTimeout: timeLimit,
  minUptime: duration,
};

const NO_CODE = 1005;
const BAD_CERTIFICATE = 1015;
/** The peer is going away, the connection dropped, or the server had an error, is restarting or is busy. */
const TRANSIENT_CODES = [1001, ABNORMAL, 1011, 1012, 1013, 1014];

function errorFor({ code, reason, uptime, cause, wasIdle, refusal }: Ending): Error {
  let message = `WebSocket ${uptime === undefined ? 'failed to connect' : 'closed'} with code ${code}`;
  if (refusal) message = `WebSocket was refused with status ${refusal.status}`;
  if (wasIdle) message = 'WebSocket got no message within idleTimeout';
  const status = refusal && { status: refusal.status };
  return Object.assign(new Error(message, { cause }), {
    name: 'WebSocketCloseError',
    code,
    reason,
    ...status,
  });
}

function judge(ending: Ending, { statusCodes }: WebSocketPolicy): Report {
  const { code, reason, uptime, cause, wasIdle, refusal } = ending;
  if (code === NORMAL || code === NO_CODE) {
    return { outcome: { result: { code, reason } }, verdict: 'success', isIdempotent: true };
  }
  const facts = { outcome: { error: errorFor(ending) }, isIdempotent: true };
  if (refusal) return { ...facts, ...judgeStatus(refusal.status, refusal.headers, statusCodes) };
  // It has waited long enough already.
  if (wasIdle) return { ...facts, verdict: 'transient', code: 'TimeoutError', delay: 0 };
  const isTransient =
    uptime === undefined
      ? code !== BAD_CERTIFICATE && !hasPermanentCause(cause)
      : TRANSIENT_CODES.includes(code);
  return { ...facts, verdict: isTransient ? 'transient' : 'permanent', code: String(code) };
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
  const policy = readOptions(socketDefaults, options, rules);

  async function connect(call: Call): Promise<Report> {
    const scope = call.scope.child();
    try {
      const opening = open({ attempt: call.attempts, signal: scope.signal });
      const ending = await new Connection(scope, policy).watch(opening);
      if (ending.uptime !== undefined && ending.uptime >= policy.minUptime) restartCount(call);
      return judge(ending, policy);
    } catch (error) {
      call.scope.throwIfCancelled();
      return judgeThrown(error, policy.statusCodes);
    } finally {
      scope.close();
    }
  }

  // A success is judged to be a close.
  return (await runAttempts(policy, connect)) as WebSocketClose;
}
