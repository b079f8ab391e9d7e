import type { AxiosResponse } from 'axios';
import { watchFetch } from '../../axios/fetch-adapter.js';
import type { Config } from '../../axios/types.js';
import { stopWith } from '../../core/attempt-result.js';
import type { CancelScope } from '../../core/cancel-scope.js';
import { addCause } from '../../core/errors.js';
import { assertFunction, callback, readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { getProperty, noop, tryOrUndefined } from '../../core/values.js';
import type { IsSameUser } from '../../http/account-guard.js';
import type { HttpCall, NewCall, OutgoingRequest, PendingRequest, Send } from '../../http/call.js';
import { UNAUTHORIZED } from '../../http/idempotency.js';
import { redirectedUrlOf } from '../../http/redirects.js';
import type { HttpResult } from '../../http/result.js';
import type { RetryRecord } from '../../http/retry-record.js';
import type { AddOn } from '../../http/types.js';
import { addOn, markExempt, notify, ORDER, withCheck, type Middleware } from '../shared/middleware.js';
import { bufferAndClose, withProtectedBody } from '../shared/response-body.js';
import { Bearer, tokenIn } from './bearer.js';
import { CallSession } from './call-session.js';
import { type Credentials } from './credentials.js';
import type { RefreshAuthOptions, Settings } from './options.js';
import { originsFor, originsRule, urlsOf, type Origins } from './origins.js';
import { Refreshes } from './refreshes.js';
import { isAnonymous, tenantsDiffer } from './user.js';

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

/** Starts to read whose call it is, if it may go to our server. Any error comes up again when it is about to be sent. */
function readEarly(session: CallSession, origins: Origins, url: string, scope: CancelScope): void {
  if (tryOrUndefined(() => origins.mayInclude(url))) session.readFirst(scope).catch(noop);
}

function middlewareFor(call: HttpCall, session: CallSession, bearer: Bearer): Middleware[] {
  const { refreshes } = session;
  const { settings, reader } = refreshes;
  const origins = originsFor(settings, call);
  let isNextReplay = false;
  /** Where the last attempt went, after the per-attempt interceptors. */
  let sentTo: string[] = [];

  const isFirstAttempt = () => call.record.attempts === 0 && call.retriesUsed === 0;

  // A per-call interceptor may have added this add-on, or changed the URL. The user is then read now, before any queue.
  readEarly(session, origins, call.target().url, call.scope);

  function watch({ target, request, overrides }: OutgoingRequest): undefined {
    sentTo = urlsOf(call, target, request);
    // axios's fetch adapter shows where a 401 came from only through a fetch of ours. An axios call's request is its config.
    if (call.entryPoint.name === 'axios') Object.assign(overrides, watchFetch(request as Config));
  }

  /** We check `account` ourselves. Without it, only a token that our own refresh left is known to be the same user's. */
  const isSameUser: IsSameUser = (last, next) =>
    settings.account ? !tenantsDiffer(last, next) : refreshes.hasReplaced(tokenIn(last), tokenIn(next));

  function checkAccount(pending: PendingRequest, next: Send): Promise<HttpResult> {
    if (!settings.account || !origins.mayInclude(pending.target.url)) return next(pending);
    const isFirst = isFirstAttempt();
    return next(withCheck(pending, () => session.checkAccount(call, isFirst)));
  }

  async function authorize(pending: PendingRequest, next: Send): Promise<HttpResult> {
    const isReplay = isNextReplay;
    isNextReplay = false;
    const isOurs = origins.mayInclude(pending.target.url);
    const sent = isOurs ? await session.forAttempt(call, isFirstAttempt()) : undefined;
    const watched = withCheck(sent ? { ...pending, isSameUser } : pending, watch);
    let result = await next(settings.token ? bearer.addTo(watched, sent?.token, origins, call) : watched);
    if (result.status === undefined || result.wasRecovered) return result;

    if (!sent || ![...sentTo, redirectedUrlOf(result.lastHop) ?? result.target.url].every(origins.includes)) {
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
    call.write?.hold(true);
    // The refresh may need the very socket that this response holds.
    const result = withProtectedBody(await bufferAndClose(refused, call, MAX_BUFFERED));
    const { credentials, cause } = await session.renew(call, sent, result.rawResponse ?? result.response);
    if (!credentials) {
      explain(result, cause);
      return result;
    }
    // The loop won't replay an upload that is used up. So we never learn if the refresh helped, and each would start another.
    if (result.canResendBody && !(await call.scope.race(result.canResendBody())))
      refreshes.startCoolDown(credentials);
    isNextReplay = true;
    // An answer that `expired` accepts is like a 401: the write wasn't applied, unless it was redirected first.
    const wasNotApplied = result.wasNotApplied === true || result.wasNotRedirected?.();
    // The classification is final, so that `shouldRetry` isn't asked about it.
    return { ...result, kind: 'transient', isFinal: true, next: { action: 'replay' }, wasNotApplied };
  }

  /** A replay that is refused too is final. */
  async function endReplay(sent: Credentials, result: HttpResult): Promise<HttpResult> {
    refreshes.startCoolDown(sent);
    // A call with no token and no account may have waited for the refresh of another user, which says nothing of its own session.
    const isOwnSession = !isAnonymous(sent) || session.ownRefresh !== undefined;
    if (settings.onRefused && isOwnSession && !(await reader.isAnotherSignedIn(session.user, call.scope))) {
      call.scope.throwIfCancelled();
      notify(settings.onRefused, { response: result.rawResponse ?? result.response });
    }
    return { ...result, next: stopWith('not-retryable') };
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
  /** By the call's record, which the calls that resume a download share. `null` marks the refresh's own request. */
  const sessions = new WeakMap<RetryRecord, CallSession | null>();

  function sessionOf({ record, signal }: Pick<NewCall, 'record' | 'signal'>): CallSession | undefined {
    // An interceptor may replace the refresh's signal, or set it. So the request is recognised both before and after the interceptors.
    if (signal && refreshes.signals.has(signal)) {
      markExempt(record);
      sessions.set(record, null);
    }
    if (!sessions.has(record)) sessions.set(record, new CallSession(refreshes));
    return sessions.get(record) ?? undefined;
  }

  function onCallMade(start: NewCall): void {
    const session = sessionOf(start);
    // `token()` or `account()` may be making this very call. Asking them again would never end.
    if (session && !refreshes.reader.isAsking)
      readEarly(session, originsFor(settings, start), start.url, start.scope);
  }

  const base = addOn('refreshAuth', (call) => {
    const session = sessionOf(call);
    return session ? middlewareFor(call, session, bearer) : [];
  });
  return Object.assign(base, { onCallMade });
}
