// A Kubernetes Service, a network load balancer and nginx's `stream` choose a server for each connection. A kept-alive
// socket would take every retry, and every later call, to the same bad server. So we close a connection that gave a 5xx.
import { SECOND } from '../core/time.js';
import { closeIdleSocket, nodeRequestOf, type Agent, type Socket } from './request.js';

/** The statuses that say that this server is in trouble, where another may not be. */
export const isServerFailure = (status: unknown): boolean => [500, 502, 503, 504].includes(Number(status));

/** In a total outage every connection is bad, and a TLS handshake for each request would add to the server's load. */
const MAX_CLOSED_PER_SECOND = 10;

/** When each agent last closed some of its connections, the oldest first. */
const closingTimes = new WeakMap<Agent, number[]>();
const condemned = new WeakSet<Socket>();

function mayClose(agent: Agent): boolean {
  const now = performance.now();
  // A test may have set the clock back, so a time in the future counts as long past.
  const recent = (closingTimes.get(agent) ?? []).filter((time) => time <= now && now - time < SECOND);
  if (recent.length >= MAX_CLOSED_PER_SECOND) return false;
  closingTimes.set(agent, [...recent, now]);
  return true;
}

/** Keeps the connection of a response from being used again, if that is a 5xx from axios's http adapter. */
export function leaveBadConnection(
  response: { readonly status?: unknown; readonly request?: unknown },
  retries: number,
): void {
  if (retries === 0 || !isServerFailure(response.status)) return;
  const request = nodeRequestOf(response.request);
  const { agent, socket } = request ?? {};
  // An agent with no `freeSockets`, such as `tunnel`, isn't built on Node's. It would hand a closed socket to a queued request.
  if (!agent?.freeSockets || !socket?.writable || condemned.has(socket)) return;
  // Under a limit for all hosts together, the idle sockets of another host could take our place and keep it.
  if (Number.isFinite(agent.maxTotalSockets)) return;
  // These two schemes sign in the connection itself, so a new one would have to sign in again.
  if (/^\s*(ntlm|negotiate)\b/i.test(String(request?.getHeader?.('authorization'))) || !mayClose(agent))
    return;

  condemned.add(socket);
  const isFree = Object.values(agent.freeSockets).some((idle) => idle?.includes(socket));
  if (isFree) closeIdleSocket(socket);
  // Its body is still being read, or the agent has given it to a request that was queueing. Our listener goes before the
  // agent's own, which then passes over a socket that is closed.
  else socket.prependOnceListener?.('free', () => socket.destroy());
}
