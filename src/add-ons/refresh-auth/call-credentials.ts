import { addCause } from '../../core/errors.js';
import type { HttpCall } from '../../http/call.js';
import { pageOrigin } from '../shared/url-keys.js';
import { accountsDiffer, readAccount, readIdentity, type Settings } from './identity.js';
import { maySend, nextStep, type Owner, type Reading } from './next-step.js';
import type { Refresh, Refreshes } from './refreshes.js';

/** How an effort to renew a call's credentials ended. */
export interface Renewal {
  /** The credentials to send, if there are any. */
  readonly renewed?: Reading;
  /** The last refresh that the call waited for. */
  readonly awaited?: Refresh | undefined;
  /** The error of a refresh that failed. */
  readonly cause?: unknown;
}

/** The credentials of one call. It belongs to the account that made it, and never goes with those of another. */
export class CallCredentials {
  constructor(
    private readonly call: HttpCall,
    private readonly owner: Owner,
    private readonly settings: Settings,
    private readonly refreshes: Refreshes,
  ) {}

  /** Notes whose call it is, before any queue or slow `token()` can give another account time to sign in. */
  async readFirst(): Promise<Reading> {
    const { settings, owner, call } = this;
    if (settings.account) owner.account ??= await readAccount(settings, call.scope);
    return await this.read();
  }

  /** The credentials for an attempt. It throws if the call can't have its own. */
  async forAttempt(known: Reading | undefined): Promise<Reading> {
    const current = known ?? (await this.read());
    if (maySend(this.owner, current)) return current;
    const { renewed, cause } = await this.renew(current, undefined);
    if (renewed) return renewed;
    throw this.accountChanged(cause);
  }

  /** A cookie is picked up only when the request leaves, which may be well after `forAttempt`. */
  async checkAccount(): Promise<void> {
    const { settings, owner, call } = this;
    const account = await readAccount(settings, call.scope);
    owner.account ??= account;
    if (account === owner.account) return;
    // A refresh may clear the account for a moment.
    if (account === undefined && this.refreshes.runningFor(owner.account).length > 0) return;
    throw this.accountChanged(undefined);
  }

  noteAccepted(sent: Reading): void {
    const refresh = this.refreshes.latestFor(sent);
    if (refresh?.endedAt && refresh.endedAt.order < sent.at.order) refresh.wasAccepted = true;
  }

  /** Finds credentials to take the place of those that were refused, by waiting for a refresh or starting one. */
  async renew(refused: Reading, response: unknown): Promise<Renewal> {
    const { owner, refreshes, call } = this;
    let current = await this.read();
    if (this.mayBeCleared(current)) {
      await Promise.all(
        refreshes.runningFor(owner.account).map((each) => refreshes.waitFor(each, call.scope)),
      );
      current = await this.read();
    }

    let awaited: Refresh | undefined;
    let hasRefreshed = false;
    for (;;) {
      const refresh = refreshes.latestFor(owner);
      const step = nextStep({ owner, refused, current, refresh, hasRefreshed });
      if (step === 'send') return { renewed: current, awaited };
      if (step === 'share-failure')
        return hasRefreshed || this.isIdentified() ? { cause: refresh?.error } : {};
      if (step === 'stop') return {};

      hasRefreshed ||= step === 'refresh';
      awaited = step === 'wait' && refresh ? refresh : refreshes.start({ ...owner }, response);
      await refreshes.waitFor(awaited, call.scope);
      current = await this.read();
    }
  }

  /**
   * On a server, calls that have neither their token nor an account may be of different users. One user's error can
   * hold that user's secrets, so it must not reach the others.
   */
  private isIdentified(): boolean {
    const { token, account } = this.owner;
    return (token ?? account) !== undefined || !this.settings.token || pageOrigin() !== '';
  }

  /** Whether something is missing that a refresh under way may have cleared, and will put back. */
  private mayBeCleared({ token, account, isSignedOut }: Reading): boolean {
    if (accountsDiffer(this.owner.account, account)) return false;
    return isSignedOut || (this.settings.token !== undefined && token === undefined);
  }

  /** Reads the current credentials, and notes on the owner the first account and the latest token. */
  private async read(): Promise<Reading> {
    const { owner } = this;
    const at = this.refreshes.now();
    const identity = await readIdentity(this.settings, this.call.scope);
    owner.account ??= identity.account;
    if (!accountsDiffer(owner.account, identity.account)) owner.token = identity.token ?? owner.token;
    return { at, ...identity };
  }

  private accountChanged(cause: unknown): Error {
    const message = 'The account that made this call is no longer signed in';
    const error = this.call.createError('ERR_ACCOUNT_CHANGED', message);
    addCause(error, cause);
    return error;
  }
}
