import { assertFunction, callback, readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import type { HttpCall, HttpReport } from '../../http/call.js';
import { addOn, STAGES, type Layer } from '../layers.js';
import { UNAUTHORIZED } from '../../http/idempotency.js';
import type { AddOn } from '../../http/public-types.js';
import { bufferAndClose } from '../buffer-body.js';
import { absoluteOriginOf } from '../places.js';
import type { RefreshAuthOptions } from '../public-types.js';
import { redirectOf } from '../transport.js';
import { withCredential, type Credential } from './credential.js';
import { allowedOrigins, originsRule } from './origins.js';
import { Session } from './session.js';

const rules = {
  token: callback,
  refresh: callback,
  origins: originsRule,
  lock: callback,
  timeout: timeLimit,
};

/** What an attempt carried. */
interface Sent {
  readonly token: string | undefined;
  readonly generation: number;
}

const asReplay = (report: HttpReport): HttpReport => ({
  ...report,
  verdict: 'transient',
  isFinal: true,
  repeatAtOnce: true,
});

/** Answers a 401: with a replay if the token has been renewed or can be, and otherwise with the 401 itself. */
async function renew(session: Session, sent: Sent, refused: HttpReport, call: HttpCall): Promise<HttpReport> {
  const { scope } = call;
  call.lastReport = refused;
  const token = await scope.race(session.readToken());
  // While a refresh is under way, the token may have been cleared and not yet replaced.
  const isRenewed = token !== sent.token || session.generation !== sent.generation;
  if (isRenewed && !session.isBusy) return asReplay(refused);

  const refreshing = session.refresh(token);
  if (!refreshing) return refused;
  // The refresh may need the very socket that this response holds.
  const report = await bufferAndClose(refused, call);
  return (await scope.race(refreshing)) ? asReplay(report) : report;
}

function authLayer(session: Session, options: RefreshAuthOptions, call: HttpCall): Layer['send'] {
  let origins: string[] | undefined;
  const isAllowedAt = (url: string) =>
    (origins ??= allowedOrigins(options.origins, call)).includes(absoluteOriginOf(url));
  const credentialWith = (value: string | undefined): Credential => ({
    value,
    isAllowedAt,
    isOurs: (header) => session.hasSent(header),
  });
  let replaysNext = false;

  return async (request, next) => {
    const isReplay = replaysNext;
    replaysNext = false;
    if (session.isRefreshing(call.signal)) return next(request);
    const { url } = request.target;
    const goesElsewhere = !isAllowedAt(url) && absoluteOriginOf(url) !== '';
    if (goesElsewhere) return next(withCredential(request, credentialWith(undefined)));

    const { generation } = session;
    const token = await call.scope.race(session.readToken());
    const report = await next(withCredential(request, credentialWith(session.headerFor(token))));
    const { status, target } = report;
    const redirectedTo = redirectOf(report) ?? target.url;
    if (status !== UNAUTHORIZED || !isAllowedAt(target.url) || !isAllowedAt(redirectedTo)) return report;
    if (isReplay) return { ...report, stopReason: 'not-retryable' };

    try {
      const answer = await renew(session, { token, generation }, report, call);
      replaysNext = answer.repeatAtOnce === true;
      return answer;
    } catch (error) {
      report.release?.();
      throw error;
    }
  };
}

/**
 * Gives each attempt a bearer token. On a 401 it refreshes the token, once for all the calls that are waiting, and
 * sends the request again.
 * @example
 * attachRetry(api, { use: [refreshAuth({ token: () => session.token, refresh: () => session.renew() })] });
 */
export function refreshAuth(options: RefreshAuthOptions): AddOn {
  // The two that have no default are checked next.
  const settings = readOptions(
    { timeout: 30 * SECOND } as RefreshAuthOptions & { timeout: number },
    options,
    rules,
  );
  assertFunction('token', settings.token);
  assertFunction('refresh', settings.refresh);
  const session = new Session(settings);

  return addOn('refreshAuth', (call) => [
    { stage: STAGES.credentials, send: authLayer(session, settings, call) },
  ]);
}
