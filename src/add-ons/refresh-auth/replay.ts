// The middleware of one call: it sends each attempt with credentials, and turns a 401 into a replay.
import { stopWith } from '../../core/attempt-result.js';
import { addCause } from '../../core/errors.js';
import { lineFor, writeLog } from '../../core/log.js';
import { getProperty } from '../../core/values.js';
import type { HttpCall, PendingRequest, Send } from '../../http/call.js';
import { UNAUTHORIZED } from '../../http/idempotency.js';
import type { HttpResult } from '../../http/result.js';
import { notify, ORDER, withCheck, type Middleware } from '../shared/middleware.js';
import { bufferAndClose, withProtectedBody } from '../shared/response-body.js';
import { sendAuthorized, type Shared } from './authorize.js';
import type { CallSession } from './call-session.js';
import type { Credentials } from './credentials.js';
import { isAnonymous } from './user.js';

/** The most that is kept of a 401's streamed body, while its call waits for a refresh. */
const MAX_BUFFERED = 1024 * 1024;

const OTHER_ORIGIN = "refreshAuth ignores this 401, since its server isn't among origins";

/** Gives an attempt's error a cause. An interceptor may have put an error of its own in that one's place. */
function explain({ outcome, delivered }: HttpResult, cause: unknown): void {
  addCause(outcome.error, cause);
  if (!getProperty(delivered?.error, 'cause')) addCause(delivered?.error, cause);
}

export function replayMiddleware(shared: Shared, call: HttpCall, session: CallSession): Middleware[] {
  const { refreshes } = shared;
  const { settings, reader } = refreshes;
  let isNextReplay = false;
  /** Set once the current attempt has its credentials. */
  let checkAccount: (() => Promise<void>) | undefined;

  async function send(pending: PendingRequest, next: Send): Promise<HttpResult> {
    const isReplay = isNextReplay;
    const isFirst = call.record.attempts === 0 && call.retriesUsed === 0;
    isNextReplay = false;
    checkAccount = undefined;
    function read(): Promise<Credentials> {
      checkAccount = settings.account && (() => session.checkAccount(call, isFirst));
      return session.forAttempt(call, isFirst);
    }

    const { result, sent } = await sendAuthorized(shared, call, read, pending, next);
    if (result.status === undefined || result.wasRecovered) return result;
    if (!sent) return result.status === UNAUTHORIZED ? ignore(result) : result;
    try {
      const readable = settings.expired ? withProtectedBody(result) : result;
      if (!(await isExpired(readable))) return readable;
      // If the deadline comes meanwhile, this is its cause.
      call.lastResult = readable;
      return await (isReplay ? endReplay(sent, withProtectedBody(readable)) : askForReplay(sent, readable));
    } catch (error) {
      result.release?.();
      throw error;
    }
  }

  function isExpired({ status, rawResponse, response }: HttpResult): unknown {
    return settings.expired
      ? call.scope.race(settings.expired(rawResponse ?? response))
      : status === UNAUTHORIZED;
  }

  /** A missing origin is easy to overlook, so a 401 from elsewhere says why nothing was refreshed. */
  function ignore(result: HttpResult): HttpResult {
    explain(result, new Error(OTHER_ORIGIN));
    // The line names the URL of the call's last result.
    call.lastResult = result;
    writeLog(call, () => lineFor(call, result, OTHER_ORIGIN));
    return result;
  }

  /** Asks the loop for a replay if the credentials can be renewed. Otherwise the 401 stands. */
  async function askForReplay(sent: Credentials, refused: HttpResult): Promise<HttpResult> {
    call.write?.hold({ wasTurnedAway: true });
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
    // A call with no token and no account may have waited for another user's refresh, which says nothing of its own session.
    const isOwnSession = !isAnonymous(sent) || session.ownRefresh !== undefined;
    if (settings.onRefused && isOwnSession && !(await reader.isAnotherSignedIn(session.user, call.scope))) {
      call.scope.throwIfCancelled();
      notify(settings.onRefused, { response: result.rawResponse ?? result.response });
    }
    return { ...result, next: stopWith('not-retryable') };
  }

  return [
    { order: ORDER.credentials, send },
    // `rateLimit` may hold an attempt once more when it counts it, so the account is checked after that.
    { order: ORDER.accountCheck, send: (pending, next) => next(withCheck(pending, () => checkAccount?.())) },
  ];
}
