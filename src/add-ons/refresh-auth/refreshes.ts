// The refreshes of one add-on, for all its users: those under way, and those that ended lately.
import { hasFailed, settle } from '../../core/attempt-result.js';
import { CancelScope, settleWithin } from '../../core/cancel-scope.js';
import { Clock, SECOND } from '../../core/time.js';
import { markExempt, notify } from '../shared/middleware.js';
import { accountsDiffer, readIdentity, type Identity, type Settings } from './identity.js';

/** How long after its end a refresh is remembered, for the sake of answers that come late. */
const MEMORY = 60 * SECOND;
/** How long after its timeout we take a refresh's own timer for lost. */
const TIMER_GRACE = 50;

/** Two moments can have the same time, but never the same order. */
export interface Moment {
  readonly time: number;
  readonly order: number;
}

/** Calls share a refresh if they have the same token, or have no token and the same account. */
export type Credentials = Pick<Identity, 'token' | 'account'>;

const keyOf = ({ token, account = '' }: Credentials) => (token ? `token ${token}` : `account ${account}`);

export interface Refresh {
  readonly old: Credentials;
  readonly timesOutAt: number;
  /** Resolves when it has ended, however it ended. */
  done?: Promise<void>;
  endedAt?: Moment;
  /** This one included; 0 if it succeeded. */
  failuresInARow: number;
  error?: unknown;
  /** What `token()` gave after it. */
  newToken?: string | undefined;
  /** The server has taken the new credentials from some call. */
  wasAccepted: boolean;
  /** It has refused them from a call that had waited for them. */
  wasReplayRefused: boolean;
}

export class Refreshes {
  private readonly clock = new Clock();
  private order = 0;
  /**
   * Each refresh stands under the credentials that it renews, where late refusals find it. If it succeeds, it also stands
   * under the new ones, for its cool-down, until those are refreshed in turn. The oldest come first.
   */
  private readonly latest = new Map<string, Refresh>();
  private readonly running = new Set<Refresh>();
  private readonly signals = new WeakSet();

  constructor(private readonly settings: Settings) {}

  now(): Moment {
    this.order += 1;
    return { time: this.clock.now(), order: this.order };
  }

  latestFor(credentials: Credentials): Refresh | undefined {
    return this.latest.get(keyOf(credentials));
  }

  /** The refreshes under way, but for those that are known to be for another account. */
  runningFor(account: string | undefined): Refresh[] {
    return [...this.running].filter(({ old }) => !accountsDiffer(old.account, account));
  }

  /** Whether a request with this signal is part of a refresh. */
  ownsSignal(signal: object | undefined): boolean {
    return signal !== undefined && this.signals.has(signal);
  }

  /** It runs in the async context of the call that starts it. That call's abort doesn't end it for the others. */
  start(old: Credentials, response: unknown): Refresh {
    const refresh: Refresh = {
      old,
      timesOutAt: this.clock.now() + this.settings.timeout,
      failuresInARow: this.latestFor(old)?.failuresInARow ?? 0,
      wasAccepted: false,
      wasReplayRefused: false,
    };
    this.remember(old, refresh);
    this.running.add(refresh);
    refresh.done = this.run(refresh, response);
    return refresh;
  }

  /**
   * Waits for a refresh to end. In a Cloudflare Worker, its promises and its timer die with the request that started
   * it. So each call keeps time for itself, and forgets a refresh that has not ended when it should have.
   */
  async waitFor(refresh: Refresh, call: CancelScope): Promise<void> {
    await settleWithin(
      call,
      Math.max(0, refresh.timesOutAt - this.clock.now()) + TIMER_GRACE,
      () => refresh.done,
    );
    if (!refresh.endedAt) this.forget(keyOf(refresh.old), refresh);
  }

  private async run(refresh: Refresh, response: unknown): Promise<void> {
    const scope = new CancelScope(this.clock).child(this.settings.timeout);
    const outcome = await settle(async () => {
      await scope.race(this.callRefresh(refresh.old, response, scope));
      // If `token()` fails, each call finds that out for itself.
      const renewed = await readIdentity(this.settings, scope).catch(() => undefined);
      refresh.newToken = renewed?.token;
      if (renewed && !this.latestFor(renewed)) this.remember(renewed, refresh);
    });
    scope.close();
    this.running.delete(refresh);
    refresh.endedAt = this.now();
    refresh.error = outcome.error;
    refresh.failuresInARow = hasFailed(outcome) ? refresh.failuresInARow + 1 : 0;
    if (hasFailed(outcome)) void this.reportFailure(refresh, response);
  }

  private callRefresh(old: Credentials, response: unknown, scope: CancelScope): unknown {
    const { settings } = this;
    const signal = markExempt(scope.signal);
    this.signals.add(signal);
    if (!settings.lock) return settings.refresh({ signal, response });

    return settings.lock(async () => {
      // While we waited for the lock, another tab or process may have refreshed, or signed in or out.
      const { token, account, isSignedOut } = await readIdentity(settings, scope);
      const hasOtherToken = token !== undefined && token !== old.token;
      if (hasOtherToken || accountsDiffer(account, old.account) || (isSignedOut && old.account)) return;
      scope.throwIfCancelled();
      // At the timeout the lock is given back, even if the refresh hangs on.
      await scope.race(settings.refresh({ signal, response }));
    });
  }

  /** `onFailure` may sign the user out, so it must not hear of a refresh for someone who has since left. */
  private async reportFailure({ old, error }: Refresh, response: unknown): Promise<void> {
    const { settings } = this;
    if (!settings.onFailure) return;
    const current = await readIdentity(settings, new CancelScope()).catch(() => undefined);
    // That includes a visitor whose refresh had no account, and who has signed in since.
    const isOtherSignedIn = current?.account !== undefined && current.account !== old.account;
    if (!isOtherSignedIn) notify(settings.onFailure, { error, response });
  }

  private remember(credentials: Credentials, refresh: Refresh): void {
    for (const [key, oldest] of this.latest) {
      if (this.clock.now() - (oldest.endedAt?.time ?? oldest.timesOutAt) < MEMORY) break;
      this.forget(key, oldest);
    }
    this.latest.delete(keyOf(credentials));
    this.latest.set(keyOf(credentials), refresh);
  }

  private forget(key: string, refresh: Refresh): void {
    this.running.delete(refresh);
    if (this.latest.get(key) === refresh) this.latest.delete(key);
  }
}
