// Whatever sets the token runs again for each attempt. If another user has signed in during the wait, a retry would place
// the first user's order in the second user's name.
import type { AttemptResult } from '../core/attempt-result.js';
import { asString, getProperty } from '../core/values.js';
import { readHeader } from './headers.js';
import { identityIn, isSameIdentity, isUserClaim, type Identity } from './jwt.js';
import { isPage } from './page.js';

/** The `Authorization` header of an attempt, or the empty string. */
export interface Authorization {
  /** Before the add-ons and the per-attempt interceptors. Only `onRetry` can change this between attempts. */
  readonly given: string;
  /** After them. */
  readonly sent: string;
}

/** An add-on's word that two `Authorization` headers are those of one user. */
export type IsSameUser = (last: string, next: string) => boolean;

/** A header that signs its request is new for each attempt. It is known by its scheme, or by one of its parameters. */
const SIGNATURE = /^[\w-]*(hmac|sig|sharedkey|aws)[\w-]* |[ ,]\w*(signature|mac|response)=/i;

/** The `Authorization` header of a request, or the empty string. axios makes one from `auth`, whose user stands for it here. */
export const authorizationOf = (request: { readonly headers: unknown }): string =>
  asString(getProperty(getProperty(request, 'auth'), 'username')) ||
  readHeader(request.headers, 'authorization');

export const refusesCredentials = ({ status, next }: AttemptResult): boolean =>
  status === 401 || status === 403 || next?.action === 'replay';

/** Compares the credentials of each attempt of a write with those of the attempt before it. */
export class AccountGuard {
  private last: Authorization | undefined;
  /** Whose write this is, by the latest JWT that it was sent with. An attempt with no JWT in between doesn't clear it. */
  private identity: Identity | undefined;

  /** Notes an attempt that is about to be sent, unless that may be another user's. It returns whether it may go. */
  allows(
    next: Authorization,
    lastResult: AttemptResult | undefined,
    isSameUser: IsSameUser | undefined,
  ): boolean {
    const { last } = this;
    // Most writes are never retried, so a token is decoded only once the header has changed.
    if (last && last.sent !== next.sent) {
      this.identity = identityIn(last.sent) ?? this.identity;
      // A header that `onRetry` has set was set on purpose.
      const isDeliberate = next.given !== last.given && next.sent === next.given;
      const wasRefused = lastResult !== undefined && refusesCredentials(lastResult);
      const isExpected = isDeliberate || isSameUser?.(last.sent, next.sent);
      if (!isExpected && this.mayBeOtherUser(last.sent, next.sent, wasRefused)) return false;
    }
    this.last = next;
    return true;
  }

  private mayBeOtherUser(last: string, next: string, wasRefused: boolean): boolean {
    const nextIdentity = identityIn(next);
    if (this.identity && nextIdentity) {
      if (!isSameIdentity(this.identity, nextIdentity)) return true;
      if ([...nextIdentity.keys()].some(isUserClaim)) return false;
    }
    // We can't tell whose these tokens are. A new one is expected after a refusal, and on a server, where it is usually
    // the next key of a pool.
    return last !== '' && !wasRefused && !(SIGNATURE.test(last) && SIGNATURE.test(next)) && isPage();
  }
}
