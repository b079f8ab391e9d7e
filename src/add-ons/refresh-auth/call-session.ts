import type { CancelScope } from '../../core/cancel-scope.js';
import { addCause } from '../../core/errors.js';
import { SECOND } from '../../core/time.js';
import type { HttpCall } from '../../http/call.js';
import { isPage } from '../../http/page.js';
import type { Credentials, CredentialsReader } from './credentials.js';
import type { Refresh, Refreshes } from './refreshes.js';
import { accountsDiffer, isAnonymous, NOBODY, type User } from './user.js';

/** A call replays with `credentials`. Without them it stops, and `cause` may say why. */
interface Renewal {
  readonly credentials: Credentials | undefined;
  readonly cause: unknown;
}

const replayWith = (credentials: Credentials): Renewal => ({ credentials, cause: undefined });
const stop = (cause?: unknown): Renewal => ({ credentials: undefined, cause });

/** The credentials of one call. It belongs to the account that made it, and is never sent with those of another. */
export class CallSession {
  /** Whose call this is. The account never changes once it is known, and the token is the latest that was seen. */
  user = NOBODY;
  /** The refresh that the call has started since its last 401. */
  ownRefresh: Refresh | undefined;
  private readonly reader: CredentialsReader;
  private firstRead: Promise<[account: User, credentials: Credentials]> | undefined;
  private hasTokenOfOtherCopy = false;
  /** Set if the call was sent with no token and no account. Its retries go without them too, until one gets a 401. */
  private anonymousCredentials: Credentials | undefined;

  constructor(readonly refreshes: Refreshes) {
    this.reader = refreshes.reader;
  }

  /** Reads whose call it is, once. That should happen before an interceptor or a queue gives another user time to sign in. */
  readFirst(scope: CancelScope): Promise<[account: User, credentials: Credentials]> {
    // `read` asks for the account only after the token, which may be slow. So it is asked for at once as well.
    return (this.firstRead ??= Promise.all([this.reader.readAccount(scope), this.reader.read(scope)]));
  }

  /** The credentials for an attempt. It throws if the call can't have its own. */
  async forAttempt(call: HttpCall, isFirst: boolean): Promise<Credentials> {
    if (this.anonymousCredentials) return { ...this.anonymousCredentials, readAt: this.reader.now() };
    // The call belongs to whoever was signed in when it was made.
    const [account, first] = await this.readFirst(call.scope);
    if (isAnonymous(this.user)) this.user = account;
    if (this.user.token === undefined) this.updateUser(first);

    const isUnqueuedFirstAttempt = isFirst && !call.hasQueued;
    const canReuseFirstRead =
      isUnqueuedFirstAttempt && !(call.entryPoint.name === 'axios' && call.entryPoint.hasPerCallInterceptors);
    const current = this.resolveCredentials(canReuseFirstRead ? first : await this.reader.read(call.scope));
    if (this.refreshes.settings.token && isAnonymous(this.user)) this.anonymousCredentials = current;
    if (this.maySend(current)) return current;

    // The user has signed out since. But this may be the request to sign out, so it goes with the credentials that it had.
    const hasSwitched = accountsDiffer(this.user, current) || accountsDiffer(this.user, first);
    if (isUnqueuedFirstAttempt && !hasSwitched) return this.resolveCredentials(first);

    const { credentials, cause } = await this.renew(call, current, undefined);
    if (credentials) return credentials;
    throw addCause(accountChanged(call), cause);
  }

  /** An attempt may wait again after `forAttempt`, and a cookie is picked up only when the request leaves. */
  async checkAccount(call: HttpCall, isFirst: boolean): Promise<void> {
    if (this.anonymousCredentials) return;
    const current = await this.reader.readAccount(call.scope);
    const { account } = current;
    this.updateUser(current);
    if (account === this.user.account) return;
    // A refresh may clear the account for a moment.
    const latest = this.refreshes.findLatest(this.user);
    const maySendSignedOut = (isFirst && !call.hasQueued) || (latest && !latest.endedAt);
    if (account !== undefined || !maySendSignedOut) throw accountChanged(call);
  }

  /** Looks for credentials to replace `sent`. The call takes the first step that applies, and starts again after a wait. */
  async renew(call: HttpCall, sent: Credentials, response: unknown): Promise<Renewal> {
    const { refreshes, reader } = this;
    this.anonymousCredentials = undefined;
    this.ownRefresh = undefined;
    for (let hasWaited = false; ; hasWaited = true) {
      const current = this.resolveCredentials(await reader.read(call.scope));
      const { user } = this;

      // 1. Another account is signed in.
      if (accountsDiffer(user, current)) return stop();

      // 2. A refresh of these credentials is running, or may have left newer ones than we have read.
      const refresh = refreshes.find(user);
      // 3. The call has no token, perhaps because a refresh has cleared it.
      const latest = current.token === undefined && !hasWaited ? refreshes.findLatest(user) : undefined;
      const pending = [refresh, latest].find((each) => each && !hasEndedBefore(each, current));
      if (pending) {
        await refreshes.waitFor(pending, call.scope);
        continue;
      }

      // 4. The credentials have changed, or a refresh has renewed them. If `token()` doesn't give the token that
      // the refresh left, that refresh was another user's.
      const hasChanged = current.token !== sent.token || current.account !== sent.account;
      const renewed = refresh && !hasEndedBefore(refresh, sent) ? refresh.renewed : undefined;
      const isRenewed = renewed !== undefined && renewed.token === current.token;
      if ((hasChanged || isRenewed) && this.maySend(current)) return replayWith(current);
      // They were renewed, but the user has signed out since.
      if (isRenewed) return stop();

      // 5. A refresh has failed, and another would be too soon.
      if (refresh && sharesFailure(refresh, sent)) return stop(this.causeFrom(refresh));

      // 6. A refresh would be useless, or would spend a refresh token twice.
      const mayRefresh = !this.ownRefresh && !reader.hasSignedOut(user, current) && !this.hasTokenOfOtherCopy;
      if (!mayRefresh || refreshes.isCoolingDown(user)) return stop();

      // 7. Start the refresh that other calls will share.
      this.ownRefresh = refreshes.start(user, response);
      await refreshes.waitFor(this.ownRefresh, call.scope);
    }
  }

  /** Whether the credentials are the call's own, and it has neither signed out nor lost its token. */
  private maySend(current: User): boolean {
    const { user } = this;
    const hasLostToken = user.token !== undefined && current.token === undefined;
    return !accountsDiffer(user, current) && !this.reader.hasSignedOut(user, current) && !hasLostToken;
  }

  /** A refresh's error can hold its user's secrets, such as the refresh token. On a server it must not reach another user. */
  private causeFrom(refresh: Refresh): unknown {
    const mayBeAnotherUser = isAnonymous(this.user) || this.user.account !== refresh.user.account;
    if (refresh === this.ownRefresh || !mayBeAnotherUser || isPage()) return refresh.error;
    return new Error("Another call's refresh failed. To tell users apart, refreshAuth needs account");
  }

  /** What the call would send: the token that was read, or a newer one from another copy of its session. If `token()` failed, it reports that and throws. */
  private resolveCredentials(read: Credentials): Credentials {
    if (read.failure) {
      this.refreshes.reportTokenFailure(this.user, read.failure.error, read.readAt);
      throw read.failure.error;
    }
    const credentials = { ...read, token: this.refreshes.newestTokenFor(read) };
    this.hasTokenOfOtherCopy = credentials.token !== read.token;
    this.updateUser(credentials);
    return credentials;
  }

  private updateUser(seen: User): void {
    const { user } = this;
    if (accountsDiffer(user, seen)) return;
    const { account, identity } = user.account === undefined ? seen : user;
    this.user = { account, identity, token: seen.token ?? user.token };
  }
}

const hasEndedBefore = ({ endedAt }: Refresh, { readAt }: Credentials) =>
  endedAt !== undefined && endedAt.sequence < readAt.sequence;

/** Whether a call was sent before a failed refresh ended, or within a second of the second failure in a row. */
function sharesFailure(refresh: Refresh, sent: Credentials): boolean {
  const { failuresInARow, endedAt } = refresh;
  if (failuresInARow === 0 || !endedAt) return false;
  return !hasEndedBefore(refresh, sent) || (failuresInARow > 1 && sent.readAt.time - endedAt.time < SECOND);
}

const accountChanged = (call: HttpCall) =>
  call.createError('ERR_ACCOUNT_CHANGED', 'The account that made this call is no longer signed in');
