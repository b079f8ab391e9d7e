import { settleWithin, type CancelScope } from '../../core/cancel-scope.js';
import { addCause } from '../../core/errors.js';
import { setUpError } from '../../core/options.js';
import { isOffline } from '../../core/sleep.js';
import { SECOND } from '../../core/time.js';
import { noop } from '../../core/values.js';
import type { HttpCall, NewCall } from '../../http/call.js';
import { isPage } from '../../http/page.js';
import type { Credentials, CredentialsReader, Timestamp } from './credentials.js';
import type { Refresh, Refreshes } from './refreshes.js';
import { accountsDiffer, isAnonymous, NOBODY, type User } from './user.js';

/**
 * How long a call that has credentials waits for a refresh before their expiry. They may still work. And the call may be one
 * that `refresh` has made after an `await`, with no signal, which must not wait for its own refresh until that times out.
 */
const MAX_WAIT_BEFORE_EXPIRY = 5 * SECOND;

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
  /** The first answers to "whose call is it?". They are asked for before another user has time to sign in. */
  private firstAccount: Promise<User> | undefined;
  private firstCredentials: Promise<Credentials> | undefined;
  /** Per-call interceptors have run since `firstCredentials` was read, and may have renewed the token. */
  private isFirstReadOld = false;
  /** The application's function that made this call, if one of those that we ask did. */
  private readonly madeBy: string | undefined;
  private hasTokenOfOtherCopy = false;

  constructor(private readonly refreshes: Refreshes) {
    this.reader = refreshes.reader;
    this.madeBy = this.reader.asking;
  }

  /**
   * In the tick of the call, asks the functions that answer at once. An async one may fetch its answer through this client, with an
   * interceptor that opts that request out. No interceptor has run yet, so asking now would make that request ask again, without end.
   */
  readWhenMade({ scope, entryPoint }: NewCall): void {
    const { asyncGetters } = this.reader;
    if (this.madeBy || asyncGetters.has('account')) return;
    void this.readFirstAccount(scope);
    if (asyncGetters.has('token')) return;
    void this.readFirstCredentials(scope);
    this.isFirstReadOld = entryPoint.name === 'axios' && entryPoint.hasPerCallInterceptors;
  }

  /** After the per-call interceptors, asks whatever hasn't been asked yet. */
  readBeforeQueue(scope: CancelScope): void {
    if (this.madeBy) return;
    void this.readFirstAccount(scope);
    void this.readFirstCredentials(scope);
  }

  /** The credentials for an attempt. It throws if the call can't have its own. */
  async forAttempt(call: HttpCall, isFirst: boolean): Promise<Credentials> {
    const { scope } = call;
    if (this.madeBy) {
      throw setUpError(
        `${this.madeBy}() made a request that needs its answer; give that request retry: { use: [] }`,
      );
    }
    // An async `token()` may wait for the refresh that is running. Older writes wait for that too, and must go first.
    if (this.reader.asyncGetters.has('token') && this.refreshes.findRunningByAccount(this.user))
      call.write?.hold();
    // The call belongs to whoever was signed in when it was made.
    const [account, first] = await Promise.all([
      this.readFirstAccount(scope),
      this.readFirstCredentials(scope),
    ]);
    if (isAnonymous(this.user)) this.user = account;
    if (this.user.token === undefined) this.updateUser(first);

    const isUnqueuedFirstAttempt = isFirst && !call.hasQueued;
    const canReuseFirstRead = isUnqueuedFirstAttempt && !this.isFirstReadOld;
    let current = this.resolveCredentials(canReuseFirstRead ? first : await this.reader.read(scope));
    if (this.refreshes.settings.expiresAt && (await this.reader.isDue(scope)))
      current = await this.refreshBeforeExpiry(call, first.readAt);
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
    const current = await this.reader.readAccount(call.scope);
    const { account } = current;
    this.updateUser(current);
    if (account === this.user.account) return;
    // A refresh may clear the account for a moment.
    const maySendSignedOut = (isFirst && !call.hasQueued) || this.refreshes.findRunningByAccount(this.user);
    if (account !== undefined || !maySendSignedOut) throw accountChanged(call);
  }

  /** Looks for credentials to replace `sent`. The call takes the first step that applies, and starts again after a wait. */
  async renew(call: HttpCall, sent: Credentials, response: unknown): Promise<Renewal> {
    const { refreshes, reader } = this;
    this.ownRefresh = undefined;
    for (let hasWaited = false; ; hasWaited = true) {
      const current = this.resolveCredentials(await reader.read(call.scope));
      const { user } = this;

      // 1. Another account is signed in.
      if (accountsDiffer(user, current)) return stop();

      // 2. A refresh of these credentials is running, or may have left newer ones than we have read.
      const refresh = refreshes.find(user);
      // 3. The call has no token, perhaps because a refresh has cleared it.
      const latest = current.token === undefined && !hasWaited ? refreshes.findByAccount(user) : undefined;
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
      if (refresh && this.sharesFailure(refresh, sent)) return stop(this.causeFrom(refresh));

      // 6. A refresh would be useless, or would spend a refresh token twice.
      const mayRefresh = !this.ownRefresh && !reader.hasSignedOut(user, current) && !this.hasTokenOfOtherCopy;
      if (!mayRefresh || refreshes.isCoolingDown(user)) return stop();

      // 7. Start the refresh that other calls will share.
      this.ownRefresh = refreshes.start(user, current, response);
      await refreshes.waitFor(this.ownRefresh, call.scope);
    }
  }

  /** Shares a refresh of credentials that are due, and gives those that the call has after it. */
  private async refreshBeforeExpiry(call: HttpCall, madeAt: Timestamp): Promise<Credentials> {
    const { refreshes, reader } = this;
    // The session may have been renewed or ended since it was last read, so both it and its expiry are read again.
    const due = this.resolveCredentials(await reader.read(call.scope));
    const isPausing = call.policy.waitForOnline > call.timeOffline && isOffline();
    const mayRefresh =
      this.maySend(due) && !this.hasTokenOfOtherCopy && !isPausing && refreshes.trustsExpiry(due);
    const refresh =
      mayRefresh && (await reader.isDue(call.scope)) ? this.findOrStartRefresh(due, madeAt) : undefined;

    if (refresh && !refresh.endedAt) {
      call.write?.hold();
      const maxWait = refreshes.lacksToken(due) ? Infinity : MAX_WAIT_BEFORE_EXPIRY;
      await settleWithin(call.scope, maxWait, (scope) => refreshes.waitFor(refresh, scope));
    }
    if (refresh?.endedAt && refresh.failuresInARow > 0 && refreshes.lacksToken(due))
      throw this.causeFrom(refresh);
    return this.resolveCredentials(await reader.read(call.scope));
  }

  /** The refresh that credentials which are due should wait for, or that has just been tried for them. */
  private findOrStartRefresh(due: User, madeAt: Timestamp): Refresh | undefined {
    const { refreshes } = this;
    const last = refreshes.find(due);
    if (last && !refreshes.mayBeRepeated(last)) return last;

    const running = refreshes.findRunningByAccount(due);
    if (running && !accountsDiffer(running.user, due)) {
      // It may have cleared the token.
      if (due.token === undefined) return running;
      // Or it may have stored this one, and be making this very call, as for the user's profile. A refresh for this call
      // would ask for the profile again, and so on without end.
      if (running.startedAt.sequence < madeAt.sequence) return undefined;
    }
    return (this.ownRefresh = refreshes.start(this.user, due, undefined));
  }

  /** Any error comes up when the attempt awaits these two, and must not count as unhandled before that. */
  private readFirstAccount(scope: CancelScope): Promise<User> {
    this.firstAccount ??= this.reader.readAccount(scope);
    this.firstAccount.catch(noop);
    return this.firstAccount;
  }

  private readFirstCredentials(scope: CancelScope): Promise<Credentials> {
    this.firstCredentials ??= this.reader.read(scope);
    this.firstCredentials.catch(noop);
    return this.firstCredentials;
  }

  /** Whether the call was sent before a failed refresh ended, or within a second of the second failure in a row. */
  private sharesFailure(refresh: Refresh, sent: Credentials): boolean {
    const { failuresInARow, endedAt } = refresh;
    if (failuresInARow === 0 || !endedAt) return false;
    if (!hasEndedBefore(refresh, sent)) return true;
    return failuresInARow > 1 && sent.readAt.time - endedAt.time < SECOND && !this.refreshes.skipsPause();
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
    const origins = user.origins?.length ? user.origins : seen.origins;
    this.user = { account, identity, origins, token: seen.token ?? user.token };
  }
}

const hasEndedBefore = ({ endedAt }: Refresh, { readAt }: Credentials) =>
  endedAt !== undefined && endedAt.sequence < readAt.sequence;

const accountChanged = (call: HttpCall) =>
  call.createError('ERR_ACCOUNT_CHANGED', 'The account that made this call is no longer signed in');
