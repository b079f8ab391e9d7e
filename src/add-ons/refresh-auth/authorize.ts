// Sending one attempt with credentials.
import { watchFetch } from '../../axios/fetch-adapter.js';
import type { Config } from '../../axios/types.js';
import { andThen } from '../../core/values.js';
import type { HttpCall, OutgoingRequest, PendingRequest, Send, UserRequest } from '../../http/call.js';
import { redirectedUrlOf } from '../../http/redirects.js';
import type { HttpResult } from '../../http/result.js';
import { withEdit } from '../shared/middleware.js';
import { absoluteOriginOf, pageOrigin } from '../shared/url-keys.js';
import { tokenIn, type Bearer } from './bearer.js';
import { originsFor, urlsOf } from './origins.js';
import type { Refreshes } from './refreshes.js';
import { claimsDiffer, type User } from './user.js';

/** What the calls of one add-on share. */
export interface Shared {
  readonly refreshes: Refreshes;
  readonly bearer: Bearer;
}

/**
 * Sends an attempt with the credentials that `read` gives, if it goes to one of the allowed origins. `sent` is those
 * credentials, unless it went to another server, or another server answered.
 */
export async function sendAuthorized<Sent extends User>(
  { refreshes, bearer }: Shared,
  call: HttpCall,
  read: () => Promise<Sent>,
  pending: PendingRequest,
  next: Send,
): Promise<{ result: HttpResult; sent: Sent | undefined }> {
  const { settings } = refreshes;
  let origins = originsFor(settings, call);
  // The cast keeps the compiler from taking it for always undefined.
  let sent = undefined as Sent | undefined;
  /** Where the attempt went, after the per-attempt interceptors. */
  let urls: string[] = [];

  async function readCredentials(): Promise<void> {
    sent = await read();
    origins = originsFor(settings, call, sent.origins);
  }

  function addToken(request: UserRequest, target = pending.target): void {
    const isAllowed = settings.token && urlsOf(call, target, request).every(origins.mayInclude);
    if (isAllowed) bearer.addTo(request, sent?.token);
  }

  /** An interceptor may have set `baseURL`. If that has brought the request to our server, it gets its token only now. */
  function check(outgoing: OutgoingRequest): Promise<void> | undefined {
    const { target, request, overrides } = outgoing;
    urls = urlsOf(call, target, request);
    const isLate = !sent && urls.every(origins.includes);
    const adding = isLate ? readCredentials().then(() => addToken(request, target)) : undefined;
    return andThen(adding, () => {
      if (settings.token) bearer.keepWithin(origins, sent?.token, outgoing, call);
      // axios's fetch adapter shows where a 401 came from only through a fetch of ours. An axios call's request is its config.
      if (call.entryPoint.name === 'axios') Object.assign(overrides, watchFetch(request as Config));
      // The other checks come last, since they may queue the attempt, and a write must have its token by then.
      return pending.check?.(outgoing);
    });
  }

  /**
   * We check `account` ourselves, though a user's id doesn't show a switch of tenant. Without `account`, only a token that our
   * own refresh left is known to be the same user's.
   */
  function isSameUser(last: string, newer: string): boolean {
    const hasAccount = settings.account !== undefined;
    if (!sent || claimsDiffer(last, newer, { tenantsOnly: hasAccount })) return false;
    return hasAccount || refreshes.hasReplaced(tokenIn(last), tokenIn(newer));
  }

  if (origins.mayInclude(pending.target.url)) await readCredentials();
  const result = await next({ ...(sent ? withEdit(pending, addToken) : pending), check, isSameUser });

  const redirected = redirectedUrlOf(result.lastHop);
  // CapacitorHttp sends every GET through a URL on the page's own origin, which then looks like a redirect.
  const isAnsweredByUs =
    !redirected || origins.includes(redirected) || absoluteOriginOf(redirected) === pageOrigin();
  return { result, sent: isAnsweredByUs && urls.every(origins.includes) ? sent : undefined };
}
