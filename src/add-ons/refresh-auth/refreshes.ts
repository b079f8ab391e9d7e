// What the calls of one add-on share: single-flight refreshes, cool-downs, and reports to `onFailure`.
import { hasFailed, settle } from '../../core/attempt-result.js';
import { CancelScope, settleWithin } from '../../core/cancel-scope.js';
import { namedError } from '../../core/errors.js';
import { waitSkipper } from '../../core/sleep.js';
import { Clock, SECOND } from '../../core/time.js';
import { isPage } from '../../http/page.js';
import { ExpiringMap, LruMap } from '../shared/caches.js';
import { markExempt, notify } from '../shared/middleware.js';
import { CredentialsReader, type Timestamp } from './credentials.js';
import { refreshUnderLock } from './lock.js';
import type { Settings } from './options.js';
import { accountsDiffer, isSameAccount, NOBODY, type User } from './user.js';

/** How long a refresh is remembered after its end, for late 401s and for copies of its session. */
const MEMORY = 60 * SECOND;
/** Without it, a 401 that no token can fix would cause a stream of refreshes. */
const COOL_DOWN = 5 * SECOND;
/** A hook's own request may cause a refresh, which calls the hook again. With no pause at all, that would never end. */
const MAX_SKIPPED_PAUSES = 100;
/** How long after its timeout we take a refresh's own timer for lost. */
const TIMER_MARGIN = 50;

export class Refresh {
  /** Resolves when it has ended, however it ended. */
  done: Promise<void> | undefined = undefined;
  endedAt: Timestamp | undefined = undefined;
  /** This one included; 0 if it succeeded. */
  failuresInARow = 0;
  error: unknown = undefined;
  /** The credentials that it left, if it succeeded. */
  renewed: User | undefined = undefined;

  constructor(
    readonly user: User,
    readonly startedAt: Timestamp,
    readonly timesOutAt: number,
    /** Where other calls find it. */
    readonly keys: readonly string[],
  ) {}
}

const keyOf = ({ token, account = '' }: User) => (token ? `token ${token}` : `account ${account}`);

export class Refreshes {
  /** The signals that `refresh` was given. A request that has one is part of a refresh. */
  readonly signals = new WeakSet();
  /** Set while `refresh` is on the stack. An async one counts only until its first `await`. */
  credentialsBeingRenewed: User | undefined;
  readonly reader: CredentialsReader;
  private readonly clock = new Clock();
  /** A refresh whose timer is lost never ends, so it is forgotten in time all the same. */
  private readonly running = new ExpiringMap<string, Refresh>(({ timesOutAt }) =>
    this.isPast(timesOutAt + MEMORY),
  );
  private readonly ended = new ExpiringMap<string, Refresh>(({ endedAt }) =>
    this.isPast((endedAt?.time ?? 0) + MEMORY),
  );
  /** When each cool-down began. */
  private readonly coolDowns = new ExpiringMap<string, number>((time) => this.isPast(time + COOL_DOWN));
  /** The time of the last report to `onFailure`, by account. */
  private readonly reports = new ExpiringMap<string, number>((time) => this.isPast(time + MEMORY));
  /** The users whose last refresh left a token that was due already, as it is when the device's clock is wrong. */
  private readonly dueOnArrival = new LruMap<string, true>();
  private skippedPauses = 0;

  constructor(readonly settings: Settings) {
    this.reader = new CredentialsReader(settings, this.clock);
  }

  /** The last refresh of these credentials. */
  find(user: User): Refresh | undefined {
    return this.get(keyOf(user));
  }

  /** The last refresh that may be this user's, whatever token it began with. It may have cleared or replaced that token. */
  findByAccount(user: User): Refresh | undefined {
    return this.get(this.accountKeyOf(user));
  }

  /** What `findByAccount` gives, if that is still running. */
  findRunningByAccount(user: User): Refresh | undefined {
    return this.running.get(this.accountKeyOf(user));
  }

  /**
   * On a server each request may have its own copy of a session, and a refresh updates only one of them. If the others
   * refreshed too, they would use a spent refresh token, for which an issuer may revoke the grant. So they use the new
   * token. Visitors may share a guest token, so that takes an account which is known to be the refresh's own.
   */
  newestTokenFor(user: User): string | undefined {
    let { token } = user;
    for (const refresh of isPage() ? [] : this.refreshesSince(token)) {
      if (
        !refresh.renewed?.token ||
        !isSameAccount(user, refresh.user) ||
        !isSameAccount(user, refresh.renewed)
      )
        break;
      token = refresh.renewed.token;
    }
    return token;
  }

  /** Whether our own refreshes have replaced one token with another. One that is running may have stored its token already. */
  hasReplaced(token: string, newer: string): boolean {
    return this.refreshesSince(token).some(({ endedAt, renewed }) => !endedAt || renewed?.token === newer);
  }

  /** Whether to believe an `expiresAt()` that says that these credentials are due. Otherwise we wait for a 401. */
  trustsExpiry(user: User): boolean {
    return this.lacksToken(user) || !this.dueOnArrival.get(this.accountKeyOf(user));
  }

  /** Whether a refresh has ended long enough ago for `expiresAt()` to cause another. */
  mayBeRepeated({ endedAt, failuresInARow, user }: Refresh): boolean {
    if (!endedAt) return false;
    // A call with no token can't go at all after a failure, so it tries again sooner.
    const pause = failuresInARow > 0 && this.lacksToken(user) ? SECOND : COOL_DOWN;
    return this.isPast(endedAt.time + pause) || (failuresInARow > 0 && this.skipsPause());
  }

  /** Whether `skipRetryWaits` lifts a pause between refreshes. Each yes is counted. */
  skipsPause(): boolean {
    if (!waitSkipper() || this.skippedPauses >= MAX_SKIPPED_PAUSES) return false;
    this.skippedPauses += 1;
    return true;
  }

  lacksToken({ token }: User): boolean {
    return this.settings.token !== undefined && token === undefined;
  }

  startCoolDown(user: User): void {
    this.coolDowns.set(keyOf(user), this.clock.now());
  }

  isCoolingDown(user: User): boolean {
    return this.coolDowns.get(keyOf(user)) !== undefined && !this.skipsPause();
  }

  /**
   * Starts a refresh for a call's `user`, whose `current` credentials may have lost their token. It runs in the async context
   * of that call, whose abort doesn't end it for the others.
   */
  start(user: User, current: User, response: unknown): Refresh {
    const timesOutAt = this.clock.now() + this.settings.timeout;
    const refresh = new Refresh(user, this.reader.now(), timesOutAt, [keyOf(user), this.accountKeyOf(user)]);
    refresh.failuresInARow = this.find(user)?.failuresInARow ?? 0;
    for (const key of refresh.keys) this.running.set(key, refresh);
    refresh.done = this.run(refresh, current, response);
    return refresh;
  }

  /**
   * In a Cloudflare Worker, a refresh's promises and its timer die with the request that started it. So each call keeps
   * time for itself, and forgets a refresh that has not ended when it should have.
   */
  async waitFor(refresh: Refresh, scope: CancelScope): Promise<void> {
    const timeLeft = Math.max(0, refresh.timesOutAt - this.clock.now());
    await settleWithin(scope, timeLeft + TIMER_MARGIN, () => refresh.done);
    this.removeFromRunning(refresh);
  }

  /** Many calls meet one failure, and so may a request to sign out that `onFailure` makes. One report is enough. */
  reportTokenFailure(user: User, error: unknown, readAt: Timestamp): void {
    const lastReport = this.reports.get(user.account ?? '') ?? -Infinity;
    if (readAt.time < lastReport + SECOND) return;
    // Without `account`, we could tell who is signed in only by asking the `token()` that has just failed.
    void this.report(user, error, undefined, this.settings.account !== undefined);
  }

  private async report(user: User, error: unknown, response: unknown, checksAccount: boolean): Promise<void> {
    const { settings, reader } = this;
    if (!settings.onFailure) return;
    this.reports.set(user.account ?? '', this.clock.now());
    if (checksAccount && (await reader.isAnotherSignedIn(user, new CancelScope()))) return;
    notify(settings.onFailure, { error, response });
  }

  private async run(refresh: Refresh, current: User, response: unknown): Promise<void> {
    const { settings, reader } = this;
    const scope = new CancelScope(this.clock);
    const advice = 'If it makes a request on this client after an await, pass that request the signal';
    scope.startTimeout(settings.timeout, () =>
      namedError('TimeoutError', `refresh() took over ${settings.timeout} ms. ${advice}`),
    );
    const outcome = await settle(() => scope.race(this.callRefresh(refresh.user, current, response, scope)));
    // If the credentials can't be read, each call finds that out for itself.
    if (!hasFailed(outcome)) refresh.renewed = await reader.read(scope).catch(() => undefined);
    if (refresh.renewed && settings.expiresAt) await this.noteExpiry(refresh.renewed, scope);
    scope.close();
    refresh.endedAt = reader.now();
    refresh.failuresInARow = hasFailed(outcome) ? refresh.failuresInARow + 1 : 0;
    refresh.error = outcome.error;
    this.removeFromRunning(refresh);
    for (const key of refresh.keys) this.ended.set(key, refresh);
    if (hasFailed(outcome)) void this.report(refresh.user, outcome.error, response, true);
  }

  private async noteExpiry(renewed: User, scope: CancelScope): Promise<void> {
    const isDue = await this.reader.isDue(scope).catch(() => false);
    if (isDue) this.dueOnArrival.use(this.accountKeyOf(renewed), () => true);
    else this.dueOnArrival.delete(this.accountKeyOf(renewed));
  }

  private callRefresh(user: User, atStart: User, response: unknown, scope: CancelScope): unknown {
    const { settings, reader } = this;
    const signal = markExempt(scope.signal);
    this.signals.add(signal);
    const refresh = (current: User) => {
      this.credentialsBeingRenewed = current;
      try {
        return settings.refresh({ signal, response });
      } finally {
        this.credentialsBeingRenewed = undefined;
      }
    };
    if (!settings.lock) return refresh(atStart);

    return refreshUnderLock(settings.lock, settings, async () => {
      // While we waited for the lock, another tab or process may have refreshed, or signed in or out.
      const current = await reader.read(scope);
      const hasOtherToken = current.token !== undefined && current.token !== user.token;
      if (hasOtherToken || accountsDiffer(user, current) || reader.hasSignedOut(user, current)) return false;
      scope.throwIfCancelled();
      // At the timeout the lock is given back, even if the refresh hangs on.
      await scope.race(refresh(current));
      return true;
    });
  }

  /** The last refresh of a token, then that of the token which it left, and so on. */
  private refreshesSince(first: string | undefined): Refresh[] {
    const chain: Refresh[] = [];
    for (let token = first; token;) {
      const refresh = this.find({ ...NOBODY, token });
      // Only a later refresh counts, so that a token which comes back makes no cycle.
      if (!refresh || refresh.startedAt.sequence <= (chain[chain.length - 1]?.startedAt.sequence ?? 0)) break;
      chain.push(refresh);
      token = refresh.renewed?.token;
    }
    return chain;
  }

  private isPast(time: number): boolean {
    return time <= this.clock.now();
  }

  private get(key: string): Refresh | undefined {
    return this.running.get(key) ?? this.ended.get(key);
  }

  private accountKeyOf({ account = '' }: User): string {
    return this.settings.account && !isPage() ? `latest ${account}` : 'latest';
  }

  private removeFromRunning(refresh: Refresh): void {
    for (const key of refresh.keys) if (this.running.get(key) === refresh) this.running.delete(key);
  }
}
