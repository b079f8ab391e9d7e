import { badValue } from '../../core/options.js';
import { settle } from '../../core/outcome.js';
import { Scope } from '../../core/scope.js';
import { Clock, SECOND } from '../../core/time.js';
import { isHeaderText } from '../../http/headers.js';
import { markUrgent } from '../urgent.js';
import type { RefreshAuthOptions } from '../public-types.js';

/** After a refresh, a 401 starts no other for this long. Otherwise a 401 that persists would cause a stream of them. */
const COOL_DOWN = 5 * SECOND;

/** The config of an earlier call may be sent again, somewhere else, with the token that it had then. */
const HEADERS_REMEMBERED = 4;

/** The user's token, and the one refresh that all calls share. */
export class Session {
  /** How many refreshes have succeeded. */
  generation = 0;
  private readonly clock = new Clock();
  private readonly signals = new WeakSet();
  private refreshing: Promise<boolean> | undefined;
  private recentHeaders: string[] = [];
  private lastEndedAt = -Infinity;

  constructor(private readonly settings: RefreshAuthOptions & { timeout: number }) {}

  async readToken(): Promise<string | undefined> {
    const given: unknown = (await this.settings.token()) ?? '';
    // A token from a file or a form often has a line break at its end.
    const token = typeof given === 'string' ? given.trim() : given;
    if (token === '') return undefined;
    if (isHeaderText(token)) return token;
    throw badValue('token()', 'a string of printable ASCII, or undefined', token);
  }

  get isBusy(): boolean {
    return this.refreshing !== undefined;
  }

  /** The `Authorization` header for a token. */
  headerFor(token: string | undefined): string | undefined {
    if (token === undefined) return undefined;
    const header = `Bearer ${token}`;
    if (!this.hasSent(header))
      this.recentHeaders = [header, ...this.recentHeaders].slice(0, HEADERS_REMEMBERED);
    return header;
  }

  hasSent(header: string): boolean {
    return this.recentHeaders.includes(header);
  }

  /** Whether a request with this signal is part of a refresh. */
  isRefreshing(signal: object | undefined): boolean {
    return signal !== undefined && this.signals.has(signal);
  }

  /** Joins or starts a refresh of the token that was refused. It tells if that succeeds, or is missing if none may start. */
  refresh(refused: string | undefined): Promise<boolean> | undefined {
    if (this.clock.now() - this.lastEndedAt < COOL_DOWN) return undefined;
    return (this.refreshing ??= this.runRefresh(refused));
  }

  /** It has a scope of its own, so that one caller's abort doesn't cancel it for the others. */
  private async runRefresh(refused: string | undefined): Promise<boolean> {
    const { refresh, lock, timeout } = this.settings;
    const scope = new Scope(this.clock).child(timeout);
    const signal = markUrgent(scope.signal);
    this.signals.add(signal);
    const runInLock = async () => {
      // Another tab or process may have refreshed while we waited for the lock.
      if ((await this.readToken()) !== refused) return;
      scope.throwIfCancelled();
      // At the timeout the lock is given back, even if the refresh hangs on.
      await scope.race(refresh({ signal }));
    };

    const outcome = await settle(() => scope.race(lock ? lock(runInLock) : refresh({ signal })));
    scope.close();
    this.refreshing = undefined;
    this.lastEndedAt = this.clock.now();
    if ('error' in outcome) return false;
    this.generation += 1;
    return true;
  }
}
