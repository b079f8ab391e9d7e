// `failover`. `endpoint.ts` keeps each base URL's health for all calls, and `selector.ts` chooses among them for one call.
import { ignoresBaseUrl } from '../../axios/config.js';
import type { Config } from '../../axios/types.js';
import { stopReasonOf } from '../../core/attempt-result.js';
import { backoffBefore, retriesLeft } from '../../core/backoff.js';
import { badValue } from '../../core/options.js';
import { Clock } from '../../core/time.js';
import type { HttpCall, PendingRequest, Send, UserRequest } from '../../http/call.js';
import type { HttpResult } from '../../http/result.js';
import { askIdempotent } from '../../http/idempotency.js';
import { isRead, isSafeMethod } from '../../http/methods.js';
import type { AddOn } from '../../http/types.js';
import { publicUrlOf } from '../../http/url.js';
import { healthMiddleware, type Health } from '../shared/health.js';
import { addOn, ORDER, withEdit, type Middleware, type MiddlewareAddOn } from '../shared/middleware.js';
import { Endpoint } from './endpoint.js';
import { EndpointSelector } from './selector.js';

/** Points a config at `url`, which lies under `baseUrl`. A relative `url` of its own stays as it is, where it can. */
function moveConfig(config: Config, baseUrl: string, url: string): void {
  const path =
    typeof config.url === 'string' && !ignoresBaseUrl(config) ? config.url.replace(/^\/+/, '') : '';
  if (path && url.endsWith(`/${path}`) && url.length - path.length > baseUrl.length) {
    config.baseURL = url.slice(0, -path.length - 1);
  } else {
    config.baseURL = baseUrl;
    // axios would put a slash before a bare query, and would take what follows two slashes for a host.
    const rest = url.slice(baseUrl.length);
    config.url = rest.startsWith('?') || rest.startsWith('//') ? url : rest;
  }
}

/** The same attempt, to `rest` under another base URL. */
function movedRequest(
  pending: PendingRequest,
  call: HttpCall,
  baseUrl: string,
  rest: string,
): PendingRequest {
  const url = baseUrl + rest;
  const move = (request: UserRequest) => {
    // The request of a call through axios is a config.
    if (call.entryPoint.name === 'axios') moveConfig(request as Config, baseUrl, url);
    else request.url = url;
  };
  return withEdit({ ...pending, target: { method: pending.target.method, url } }, move);
}

/** Whether a request could be sent to another endpoint, however this attempt ends. */
function canFailOver(call: HttpCall): boolean {
  const { policy } = call;
  const { method } = call.target();
  const isSafe =
    askIdempotent(policy, () => call.request()) ?? (isRead(method) && isSafeMethod(policy, method));
  return isSafe && call.hasReplayableBody();
}

/** Another host may not know the write's idempotency key, so only `idempotent: true` lets it move. */
const mayHaveWritten = ({ target, wasNotApplied, declaredIdempotent }: HttpResult) =>
  !isRead(target.method) && !wasNotApplied && declaredIdempotent !== true;

/** The endpoint that a URL is under, and the rest of the URL. Of two that fit, the longer one counts. */
function locate(
  endpoints: readonly Endpoint[],
  url: string,
): { endpoint: Endpoint; rest: string } | undefined {
  const matches = endpoints.flatMap((endpoint) => {
    const rest = endpoint.restOf(url);
    return rest === undefined ? [] : [{ endpoint, rest }];
  });
  return matches.sort((one, other) => one.rest.length - other.rest.length)[0];
}

/** The URL that a resource has on the first endpoint. Writes to it have one order, whichever endpoints they go to. */
function underFirstEndpoint(endpoints: readonly Endpoint[], url: string): string {
  const match = locate(endpoints, url);
  return match ? `${endpoints[0]?.url}${match.rest}` : url;
}

/** Whether an attempt says nothing against its endpoint: it is a poll, an expired token, or an error of the application's. */
function staysOnEndpoint(result: HttpResult): boolean {
  const { kind, status = 0, next, isUnsent } = result;
  if (isUnsent) return stopReasonOf(result) !== 'circuit-open';
  return next?.action === 'replay' || (kind === 'success' && status < 400);
}

/** Sends each attempt of one call to the endpoint that its selector chooses, and tells the loop how to go on. */
class FailoverState {
  private readonly selector: EndpointSelector;
  /** The count of retries when the current round began. */
  private round = 0;
  private isListed = false;

  constructor(
    private readonly endpoints: readonly Endpoint[],
    private readonly call: HttpCall,
  ) {
    this.selector = new EndpointSelector(endpoints, call, () => canFailOver(call));
  }

  async send(pending: PendingRequest, next: Send): Promise<HttpResult> {
    const { selector, endpoints, call } = this;
    const match = locate(endpoints, pending.target.url);
    this.isListed = match !== undefined;
    if (!match) return next(pending);
    const listed = { ...pending, canonicalUrl: (url: string) => underFirstEndpoint(endpoints, url) };

    if (this.round !== call.retriesUsed) selector.beginRound();
    this.round = call.retriesUsed;
    // A call that resumes a download begins with the result of the interrupted attempt, and goes on where that was.
    if (!selector.current && call.lastResult?.target) {
      selector.current = locate(endpoints, call.lastResult.target.url)?.endpoint;
      selector.staysForNextAttempt = true;
    }

    for (;;) {
      const endpoint = selector.peek() ?? selector.current ?? match.endpoint;
      selector.moveTo(endpoint);
      const result = await next(movedRequest(listed, call, endpoint.url, match.rest));
      if (stopReasonOf(result) === 'circuit-open') endpoint.markCircuitOpen();
      selector.isPinned ||= mayHaveWritten(result);
      selector.staysForNextAttempt = staysOnEndpoint(result);
      if (selector.isPinned || selector.staysForNextAttempt) return result;
      selector.noteRetryAfter(result.retryAfter);
      // An open circuit sent nothing, so we go to the next endpoint without telling the loop.
      if (!result.isUnsent || !selector.peek()) return this.withNextStep(result, endpoint);
    }
  }

  record(health: Health): void {
    if (this.isListed) this.selector.current?.record(health);
  }

  /** Tells the loop how to go on, if it finds the failure transient: at once if the round isn't over. */
  private withNextStep(result: HttpResult, endpoint: Endpoint): HttpResult {
    const { selector, endpoints, call } = this;
    const { next, isRateLimited } = result;
    const stopReason = stopReasonOf(result);
    if (next?.action === 'wait') endpoint.markCoolDown(next.delay);
    // A circuit or a rate limit ends the call for one endpoint only. Any other reason to end it holds for them all.
    if (stopReason && stopReason !== 'circuit-open' && stopReason !== 'retries-exhausted') return result;
    if (endpoints.every(({ hasOpenCircuit }) => hasOpenCircuit)) return result;

    const isOutOfRetries = retriesLeft(call) === 0 || stopReason === 'retries-exhausted';
    // A backup is for outages and not for extra quota. So we wait out the preferred endpoint's 429 while we can.
    if (isRateLimited && selector.isFirstOfRound && !isOutOfRetries && this.canWaitOut(result, endpoint))
      return result;

    const other = selector.peek();
    if (other) return { ...result, next: { action: 'move', endpoint: publicUrlOf(other.url) } };
    return isOutOfRetries ? result : { ...result, next: undefined, retryAfter: selector.waitForRound() };
  }

  private canWaitOut(result: HttpResult, endpoint: Endpoint): boolean {
    const { call } = this;
    if (this.selector.asksTooLongAWait(endpoint)) return false;
    if (call.scope.remaining === Infinity) return true;
    const { next } = result;
    const longestWait =
      next?.action === 'wait' ? next.delay : backoffBefore(call.retriesUsed + 1, call, result, 1);
    return longestWait < call.scope.remaining;
  }
}

function middlewareFor(endpoints: readonly Endpoint[], call: HttpCall): Middleware[] {
  const state = new FailoverState(endpoints, call);
  return [
    { order: ORDER.failover, send: (pending, next) => state.send(pending, next) },
    healthMiddleware(call, (health) => state.record(health)),
  ];
}

/**
 * Sends a call to another base URL when one fails, and remembers which are down. The list is in order of preference.
 * @example attachRetry(api, { use: [failover(['https://eu.example.com/v1', 'https://us.example.com/v1'])] });
 */
export function failover(baseURLs: readonly (string | URL)[]): AddOn {
  if (!Array.isArray(baseURLs) || baseURLs.length === 0)
    throw badValue('baseURLs', 'an array of URLs', baseURLs);
  const clock = new Clock();
  const endpoints = baseURLs.map((url) => new Endpoint(url, clock));

  const mirroring: MiddlewareAddOn = {
    ...addOn('failover', (call) => middlewareFor(endpoints, call)),
    mirrors: endpoints.map(({ origin }) => origin),
  };
  return mirroring;
}
