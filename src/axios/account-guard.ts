// An interceptor that sets the token runs again for each attempt. If another user has signed in during the wait, a retry
// would place the first user's order in the second user's name.
import { accountInJwt } from '../http/account.js';
import type { HttpCall } from '../http/call.js';
import { isPage } from '../http/page.js';

/** The `Authorization` header of an attempt, or the empty string, before the per-attempt interceptors and as it is sent. */
export interface Authorization {
  readonly beforeInterceptors: string;
  readonly sent: string;
}

/** Compares the credentials of each attempt of a write with those of the attempt before it. */
export class AccountGuard {
  private last: Authorization | undefined;
  /** The account of the last token that named one. */
  private account: string | undefined;

  /** Notes an attempt that is about to be sent. It throws if that may be another user's. */
  check(call: HttpCall, next: Authorization): void {
    const { last } = this;
    // Most writes are never retried, so a token is decoded only once the header has changed.
    if (last?.sent && last.sent !== next.sent) this.account = accountInJwt(last.sent) ?? this.account;
    if (last && this.mayBeOtherUser(call, last, next)) {
      throw call.createError(
        'ERR_ACCOUNT_CHANGED',
        'The request was not retried, because its Authorization header may now be that of another user',
      );
    }
    this.last = next;
  }

  private mayBeOtherUser(
    { policy, lastResult }: HttpCall,
    last: Authorization,
    next: Authorization,
  ): boolean {
    // Only `onRetry` or an add-on can change the header before the interceptors see it, and they do so on purpose.
    const isDeliberate =
      next.beforeInterceptors !== last.beforeInterceptors && next.sent === next.beforeInterceptors;
    if (next.sent === last.sent || isDeliberate) return false;
    const nextAccount = accountInJwt(next.sent);
    if (this.account && nextAccount) return this.account !== nextAccount;

    // We can't tell whose these tokens are. A new one is expected after a 401 or a 403, and on a server, where it is
    // usually the next key of a pool.
    const wasRefused = lastResult?.status === 401 || lastResult?.status === 403;
    const isCheckedByAddOn = policy.use.some(({ checksAccount }) => checksAccount);
    return /^(bearer|token) /i.test(last.sent) && !wasRefused && !isCheckedByAddOn && isPage();
  }
}
