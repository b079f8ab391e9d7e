import type { AttemptResult } from '../core/attempt-result.js';
import { restartCount, type Call } from '../core/call.js';
import { addCause } from '../core/errors.js';
import { assertFunction, duration, readOptions, timeLimit, type Rules } from '../core/options.js';
import { defaults } from '../core/policy.js';
import { classifyThrown } from '../function/classify.js';
import { functionRules, runAttempts, type FunctionPolicy } from '../function/run.js';
import type { AttemptContext } from '../function/types.js';
import { hasPermanentCause } from '../http/network-errors.js';
import { classifyStatus, networkRules, TRANSIENT_STATUSES } from '../http/status.js';
import { ABNORMAL, Connection, NORMAL, type ConnectionResult } from './connection.js';
import type { WebSocketClose, WebSocketLike, WebSocketOptions } from './types.js';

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
  ...networkRules,
  idleTimeout: timeLimit,
  minUptime: duration,
};

const NO_CODE = 1005;
const BAD_CERTIFICATE = 1015;
/** The peer is going away, the connection dropped, or the server had an error, is restarting or is busy. */
const TRANSIENT_CODES = [1001, ABNORMAL, 1011, 1012, 1013, 1014];

function errorFor({ code, reason, uptime, cause, wasIdle, response }: ConnectionResult): Error {
  let message = `WebSocket ${uptime === undefined ? 'failed to connect' : 'closed'} with code ${code}`;
  if (response) message = `WebSocket was refused with status ${response.status}`;
  if (wasIdle) message = 'WebSocket got no message within idleTimeout';
  const status = response && { status: response.status };
  return Object.assign(addCause(new Error(message), cause), {
    name: 'WebSocketCloseError',
    code,
    reason,
    ...status,
  });
}

function classify(ended: ConnectionResult, { statusCodes }: WebSocketPolicy): AttemptResult {
  const { code, reason, uptime, cause, wasIdle, response } = ended;
  if (code === NORMAL || code === NO_CODE) {
    return { outcome: { value: { code, reason } }, kind: 'success', isIdempotent: true };
  }
  const facts = { outcome: { error: errorFor(ended) }, isIdempotent: true };
  if (response) return { ...facts, ...classifyStatus(response.status, response.headers, statusCodes) };
  // The silence was a wait already, so no backoff follows it.
  if (wasIdle) {
    const next = { action: 'wait', delay: 0, isCoolDown: false } as const;
    return { ...facts, kind: 'transient', code: 'TimeoutError', next };
  }
  const isTransient =
    uptime === undefined
      ? code !== BAD_CERTIFICATE && !hasPermanentCause(cause)
      : TRANSIENT_CODES.includes(code);
  return { ...facts, kind: isTransient ? 'transient' : 'permanent', code: String(code) };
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

  async function connect(call: Call): Promise<AttemptResult> {
    const scope = call.scope.child();
    try {
      const opening = open({ attempt: call.attempts, signal: scope.signal });
      const ended = await new Connection(scope, policy).watch(opening);
      if (ended.uptime !== undefined && ended.uptime >= policy.minUptime) restartCount(call);
      return classify(ended, policy);
    } catch (error) {
      call.scope.throwIfCancelled();
      return classifyThrown(error, policy.statusCodes);
    } finally {
      scope.close();
    }
  }

  // The only success of an attempt is a normal close.
  return (await runAttempts(policy, connect)) as WebSocketClose;
}
