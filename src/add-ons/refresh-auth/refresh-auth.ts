import type { AxiosResponse } from 'axios';
import { watchFetch } from '../../axios/fetch-adapter.js';
import type { Config } from '../../axios/types.js';
import { addCause } from '../../core/errors.js';
import { assertFunction, callback, readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { getProperty, noop, tryOrUndefined } from '../../core/values.js';
import type { CallStart, HttpCall, HttpResult, OutgoingRequest, RequestPlan, Send } from '../../http/call.js';
import { UNAUTHORIZED } from '../../http/idempotency.js';
import type { RetryRecord } from '../../http/retry-record.js';
import type { AddOn } from '../../http/types.js';
import { addOn, notify, ORDER, withCheck, type Middleware } from '../shared/middleware.js';
import { bufferAndClose, withProtectedBody } from '../shared/response-body.js';
import { axiosInstanceOf, redirectOf } from '../shared/transport.js';
import { Bearer } from './bearer.js';
import { CallSession } from './call-session.js';
import { isNameless, type Credentials } from './credentials.js';
import type { RefreshAuthOptions, Settings } from './options.js';
import { originsFor, originsRule, urlsOf } from './origins.js';
import { Refreshes } from './refreshes.js';

const rules = {
  refresh: callback,
  token: callback,
  expired: callback,
  account: callback,
  onFailure: callback,
  onRefused: callback,
  origins: originsRule,
  lock: callback,
  timeout: timeLimit,
};

/** The most that is kept of a 401's streamed body, while its call waits for a refresh. */
const MAX_BUFFERED = 1024 * 1024;

/** Gives an attempt's error a cause. An interceptor may have put an error of its own in that one's place. */
function explain({ outcome, delivered }: HttpResult, cause: unknown): void {
  addCause(outcome.error, cause);
  if (!getProperty(delivered?.error, 'cause')) addCause(delivered?.error, cause);
}

function middlewareFor(call: HttpCall, session: CallSession, bearer: Bearer): Middleware[] {
  const { refreshes } = session;
  const { settings, reader } = refreshes;
  const origins = originsFor(settings, call);
  let isNextReplay = false;
  /** Where the last attempt went, after the per-attempt interceptors. */
  let sentTo: string[] = [];

  const isFirstAttempt = () => call.record.attempts === 0 && call.retriesUsed === 0;

  // If the token couldn't be read when the call was made, it is read before any queue. `authorize` throws for bad origins.
  if (tryOrUndefined(() => origins.mayInclude(call.target().url))) session.readFirst(call.scope).catch(noop);

  function watch({ target, request, overrides }: OutgoingRequest): undefined {
    sentTo = urlsOf(call, target, request);
    // axios's fetch adapter shows where a 401 came from only through a fetch of ours. An axios call's request is its config.
    if (axiosInstanceOf(call)) Object.assign(overrides, watchFetch(request as Config));
  }

  function checkAccount(plan: RequestPlan, next: Send): Promise<HttpResult> {
    if (!settings.account || !origins.mayInclude(plan.target.url)) return next(plan);
    const isFirst = isFirstAttempt();
    return next(withCheck(plan, () => session.checkAccount(call, isFirst)));
  }

  async function authorize(plan: RequestPlan, next: Send): Promise<HttpResult> {
    const isReplay = isNextReplay;
    isNextReplay = false;
    const isOurs = origins.mayInclude(plan.target.url);
    const sent = isOurs ? await session.forAttempt(call, isFirstAttempt()) : undefined;
    const watched = withCheck(plan, watch);
    let result = await next(settings.token ? bearer.addTo(watched, sent?.token, origins, call) : watched);
    if (result.status === undefined || result.wasRecovered) return result;

    if (!sent || ![...sentTo, redirectOf(result) ?? result.target.url].every(origins.includes)) {
      if (settings.token && result.status === UNAUTHORIZED) {
        explain(result, new Error("No token was sent, since this server isn't among refreshAuth's origins"));
      }
      return result;
    }
    try {
      if (settings.expired) result = withProtectedBody(result);
      const isExpired = settings.expired
        ? await call.scope.race(settings.expired(result.rawResponse ?? result.response))
        : result.status === UNAUTHORIZED;
      if (!isExpired) return result;
      // If the deadline comes meanwhile, this is its cause.
      call.lastResult = result;
      return await (isReplay ? endReplay(sent, withProtectedBody(result)) : askForReplay(sent, result));
    } catch (error) {
      result.release?.();
      throw error;
    }
  }

  /** Asks the loop for a replay if the credentials can be renewed. Otherwise the 401 stands. */
  async function askForReplay(sent: Credentials, refused: HttpResult): Promise<HttpResult> {
    // The refresh may need the very socket that this response holds.
    const result = withProtectedBody(await bufferAndClose(refused, call, MAX_BUFFERED));
    const { credentials, cause } = await session.renew(call, sent, result.rawResponse ?? result.response);
    if (!credentials) {
      explain(result, cause);
      return result;
    }
    isNextReplay = true;
    // `expired` says that the server did nothing else, so its answer is evidence wherever a 401 is.
    const wasNotApplied = result.wasNotApplied === true || result.wasNotRedirected?.();
    // The classification is final, so that `shouldRetry` isn't asked about it.
    return { ...result, kind: 'transient', isFinal: true, remedy: 'new-credentials', wasNotApplied };
  }

  /** A replay that is refused too is final. */
  async function endReplay(sent: Credentials, result: HttpResult): Promise<HttpResult> {
    refreshes.startCoolDown(sent);
    // A nameless call may have waited for the refresh of another user, which says nothing of its own session.
    const isOwnSession = !isNameless(sent) || session.ownRefresh !== undefined;
    if (settings.onRefused && isOwnSession && !(await reader.isAnotherSignedIn(session.user, call.scope))) {
      call.scope.throwIfCancelled();
      notify(settings.onRefused, { response: result.rawResponse ?? result.response });
    }
    return { ...result, stopReason: 'not-retryable' };
  }

  return [
    { order: ORDER.credentials, send: authorize },
    // `rateLimit` may hold an attempt once more when it counts it, so the account is checked after that.
    { order: ORDER.accountCheck, send: checkAccount },
  ];
}

/**
 * When the server says that a session has expired, it refreshes the session, once for all the calls that are waiting,
 * and sends the request again. With `token`, it also gives each attempt a bearer token.
 * @example
 * attachRetry(api, { use: [refreshAuth({ token: () => session.token, refresh: () => session.renew() })] });
 */
export function refreshAuth<Response = AxiosResponse>(options: RefreshAuthOptions<Response>): AddOn {
  // `refresh` has no default, and is checked next.
  const settings = readOptions({ timeout: 30 * SECOND } as Settings, options, rules);
  assertFunction('refresh', settings.refresh);
  const refreshes = new Refreshes(settings);
  const bearer = new Bearer();
  /** By the call's record, which the calls that resume a download share with the one that began it. */
  const sessions = new WeakMap<RetryRecord, CallSession>();

  /** The request that renews the session has none. */
  function sessionOf({ record, scope, signal }: CallStart): CallSession | undefined {
    if (signal && refreshes.signals.has(signal)) return undefined;
    const session = sessions.get(record) ?? new CallSession(refreshes, scope);
    sessions.set(record, session);
    return session;
  }

  const base = addOn('refreshAuth', (call) => {
    const session = sessionOf(call);
    return session ? middlewareFor(call, session, bearer) : [];
  });
  return Object.assign(base, { onCallMade: sessionOf, checksAccount: true });
}
