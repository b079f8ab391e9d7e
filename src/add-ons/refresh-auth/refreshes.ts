// What the calls of one add-on share: single-flight refreshes, cool-downs, and reports to `onFailure`.
import { hasFailed, settle } from '../../core/attempt-result.js';
import { CancelScope, settleWithin } from '../../core/cancel-scope.js';
import { SECOND } from '../../core/time.js';
import { isPage } from '../../http/page.js';
import { ExpiringMap } from '../shared/lru.js';
import { markExempt, notify } from '../shared/middleware.js';
import { accountsDiffer, type CredentialsReader, type Timestamp, type User } from './credentials.js';
import type { Settings } from './options.js';

/** How long a refresh is remembered after its end, for late 401s and for copies of its session. */
const MEMORY = 60 * SECOND;
/** Without it, a 401 that no token can fix would cause a stream of refreshes. */
const COOL_DOWN = 5 * SECOND;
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
    readonly timesOutAt: number,
    /** Where other calls find it. */
    readonly keys: readonly string[],
  ) {}
}

const keyOf = ({ token, account = '' }: User) => (token ? `token ${token}` : `account ${account}`);

export class Refreshes {
  /** The signals that `refresh` was given. A request that has one is part of a refresh. */
  readonly signals = new WeakSet();
  private readonly running: ExpiringMap<Refresh>;
  private readonly ended: ExpiringMap<Refresh>;
  private readonly coolDowns: ExpiringMap<true>;
  /** The time of the last report to `onFailure`, by account. */
  private readonly reports: ExpiringMap<number>;

  constructor(
    readonly settings: Settings,
    readonly reader: CredentialsReader,
  ) {
    this.running = new ExpiringMap(reader.clock, settings.timeout + MEMORY);
    this.ended = new ExpiringMap(reader.clock, MEMORY);
    this.coolDowns = new ExpiringMap(reader.clock, COOL_DOWN);
    this.reports = new ExpiringMap(reader.clock, settings.timeout + SECOND);
  }

  /** The last refresh that renews these credentials, or that left them. */
  find(user: User): Refresh | undefined {
    return this.get(keyOf(user));
  }

  /** The last refresh that may have cleared this user's token, whatever its key. */
  findLatest(user: User): Refresh | undefined {
    return this.get(this.latestKeyOf(user));
  }

  /**
   * On a server each request may have its own copy of a session, and a refresh updates only one of them. If the others
   * refreshed too, they would use a spent refresh token, for which an issuer may revoke the grant. So they borrow the new
   * token. Visitors may share a guest token, so that takes an account which is known to be the refresh's own.
   */
  tokenToBorrow({ token, account }: User, after = 0): string | undefined {
    const refresh = token && account ? this.ended.get(keyOf({ token, account })) : undefined;
    if (!refresh?.endedAt || refresh.endedAt.sequence <= after || isPage()) return undefined;
    const { user, renewed, endedAt } = refresh;
    if (!renewed || account !== user.account || account !== renewed.account) return undefined;
    if (token === renewed.token) return undefined;
    // The new token may have been replaced in its turn.
    return this.tokenToBorrow(renewed, endedAt.sequence) ?? renewed.token;
  }

  startCoolDown(user: User): void {
    this.coolDowns.set(keyOf(user), true);
  }

  isCoolingDown(user: User): boolean {
    return this.coolDowns.get(keyOf(user)) === true;
  }

  /** It runs in the async context of the call that starts it. That call's abort doesn't end it for the others. */
  start(user: User, response: unknown): Refresh {
    const timesOutAt = this.reader.clock.now() + this.settings.timeout;
    const refresh = new Refresh(user, timesOutAt, [keyOf(user), this.latestKeyOf(user)]);
    refresh.failuresInARow = this.find(user)?.failuresInARow ?? 0;
    for (const key of refresh.keys) this.running.set(key, refresh);
    refresh.done = this.run(refresh, response);
    return refresh;
  }

  /**
   * In a Cloudflare Worker, a refresh's promises and its timer die with the request that started it. So each call keeps
   * time for itself, and forgets a refresh that has not ended when it should have.
   */
  async waitFor(refresh: Refresh, scope: CancelScope): Promise<void> {
    const timeLeft = Math.max(0, refresh.timesOutAt - this.reader.clock.now());
    await settleWithin(scope, timeLeft + TIMER_MARGIN, () => refresh.done);
    this.removeFromRunning(refresh);
  }

  /** Many calls meet one failure, and so may a request to sign out that `onFailure` makes. One report is enough. */
  reportTokenFailure(user: User, error: unknown, readAt: Timestamp): void {
    const lastReport = this.reports.get(user.account ?? '') ?? -Infinity;
    // Without `account`, we could tell who is signed in only by asking the `token()` that has just failed.
    if (readAt.time >= lastReport + SECOND)
      void this.report(user, error, undefined, Boolean(this.settings.account));
  }

  private async report(user: User, error: unknown, response: unknown, checksAccount: boolean): Promise<void> {
    const { settings, reader } = this;
    if (!settings.onFailure) return;
    this.reports.set(user.account ?? '', reader.clock.now());
    if (checksAccount && (await reader.isAnotherSignedIn(user, new CancelScope()))) return;
    notify(settings.onFailure, { error, response });
  }

  private async run(refresh: Refresh, response: unknown): Promise<void> {
    const { settings, reader } = this;
    const scope = new CancelScope(reader.clock).child(settings.timeout);
    const outcome = await settle(() => scope.race(this.callRefresh(refresh.user, response, scope)));
    // If the credentials can't be read, each call finds that out for itself.
    const renewed = hasFailed(outcome) ? undefined : await reader.read(scope).catch(() => undefined);
    scope.close();
    refresh.renewed = renewed;
    refresh.endedAt = reader.now();
    refresh.failuresInARow = hasFailed(outcome) ? refresh.failuresInARow + 1 : 0;
    refresh.error = outcome.error;
    this.removeFromRunning(refresh);
    for (const key of refresh.keys) this.ended.set(key, refresh);
    if (renewed?.token) this.ended.set(keyOf(renewed), refresh);
    if (hasFailed(outcome)) void this.report(refresh.user, outcome.error, response, true);
  }

  private callRefresh(user: User, response: unknown, scope: CancelScope): unknown {
    const { settings, reader } = this;
    const signal = markExempt(scope.signal);
    this.signals.add(signal);
    if (!settings.lock) return settings.refresh({ signal, response });

    return settings.lock(async () => {
      // While we waited for the lock, another tab or process may have refreshed, or signed in or out.
      const current = await reader.read(scope);
      const hasOtherToken = current.token !== undefined && current.token !== user.token;
      if (hasOtherToken || accountsDiffer(user, current) || reader.hasSignedOut(user, current)) return;
      scope.throwIfCancelled();
      // At the timeout the lock is given back, even if the refresh hangs on.
      await scope.race(settings.refresh({ signal, response }));
    });
  }

  private get(key: string): Refresh | undefined {
    return this.running.get(key) ?? this.ended.get(key);
  }

  private latestKeyOf({ account = '' }: User): string {
    return this.settings.account && !isPage() ? `latest ${account}` : 'latest';
  }

  private removeFromRunning(refresh: Refresh): void {
    for (const key of refresh.keys) if (this.running.get(key) === refresh) this.running.delete(key);
  }
}
