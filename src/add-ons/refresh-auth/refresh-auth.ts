import { assertFunction, callback, readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import type { Credential, HttpCall, HttpReport, LayerAddOn, Send } from '../../http/layer.js';
import type { AddOn } from '../../http/types.js';
import { absoluteOriginOf } from '../../http/url.js';
import type { RefreshAuthOptions } from '../types.js';
import { allowedOrigins, originsRule } from './origins.js';
import { Session } from './session.js';

const UNAUTHORIZED = 401;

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

const asReplay = (report: HttpReport): HttpReport => ({ ...report, verdict: 'outdated', repeatAtOnce: true });

/** Answers a 401: with a replay if the token has been renewed or can be, and otherwise with the 401 itself. */
async function renew(session: Session, sent: Sent, refused: HttpReport, call: HttpCall): Promise<HttpReport> {
  const { scope } = call;
  call.noteReport(refused);
  const token = await scope.race(session.readToken());
  // While a refresh is under way, the token may have been cleared and not yet replaced.
  const isRenewed = token !== sent.token || session.generation !== sent.generation;
  if (isRenewed && !session.isBusy) return asReplay(refused);

  const refreshing = session.refresh(token);
  if (!refreshing) return refused;
  // The refresh may need the very socket that this response holds.
  const report = (await refused.shelve?.(scope)) ?? refused;
  return (await scope.race(refreshing)) ? asReplay(report) : report;
}

function authLayer(session: Session, options: RefreshAuthOptions, next: Send, call: HttpCall): Send {
  let origins: string[] | undefined;
  const isAllowedAt = (url: string) =>
    (origins ??= allowedOrigins(options.origins, call)).includes(absoluteOriginOf(url));
  const credentialWith = (value: string | undefined): Credential => ({
    value,
    isAllowedAt,
    isOurs: (header) => session.hasSent(header),
  });
  let replaysNext = false;

  return async (request) => {
    const isReplay = replaysNext;
    replaysNext = false;
    if (session.isRefreshing(call.host.signal)) return next(request);
    const { url } = request.target;
    const goesElsewhere = !isAllowedAt(url) && absoluteOriginOf(url) !== '';
    if (goesElsewhere) return next({ ...request, credential: credentialWith(undefined) });

    const { generation } = session;
    const token = await call.scope.race(session.readToken());
    const report = await next({ ...request, credential: credentialWith(session.headerFor(token)) });
    const { status, target, redirectedTo = target.url } = report;
    if (status !== UNAUTHORIZED || !isAllowedAt(target.url) || !isAllowedAt(redirectedTo)) return report;
    if (isReplay) return { ...report, stopReason: 'not-retryable' };

    try {
      const answer = await renew(session, { token, generation }, report, call);
      replaysNext = answer.verdict === 'outdated';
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

  const addOn: LayerAddOn = {
    name: 'refreshAuth',
    stage: 'credentials',
    layer: (next, call) => authLayer(session, settings, next, call),
  };
  return addOn;
}
