// Who is signed in, according to the application's `token`, `account` and `expiresAt`.
import { unwrap, type Outcome } from '../../core/attempt-result.js';
import { settleWithin, type CancelScope } from '../../core/cancel-scope.js';
import { namedError } from '../../core/errors.js';
import { badValue } from '../../core/options.js';
import type { Clock } from '../../core/time.js';
import { isPromiseLike } from '../../core/values.js';
import { isHeaderText } from '../../http/headers.js';
import { isDue } from './expiry.js';
import type { Settings } from './options.js';
import { listedOrigins } from './origins.js';
import { accountsDiffer, NOBODY, userInJwt, type User } from './user.js';

/** Two events can have the same time, so the sequence number says which came first. */
export interface Timestamp {
  readonly time: number;
  readonly sequence: number;
}

export interface Credentials extends User {
  /** When we began to read them. */
  readonly readAt: Timestamp;
  /** Set if `token()` failed. */
  readonly failure: Outcome | undefined;
}

type Getter = 'token' | 'account' | 'expiresAt';

export class CredentialsReader {
  /** The function that is on the stack, if any is. An async one counts only until its first `await`. */
  asking: Getter | undefined;
  /** The functions that have ever answered with a promise. */
  readonly asyncGetters = new Set<Getter>();
  private sequence = 0;

  constructor(
    private readonly settings: Settings,
    private readonly clock: Clock,
  ) {}

  now(): Timestamp {
    this.sequence += 1;
    return { time: this.clock.now(), sequence: this.sequence };
  }

  /** The account is read last. If another signs in between the two, its token can't pass for that of the first. */
  async read(scope: CancelScope): Promise<Credentials> {
    const readAt = this.now();
    const origins = listedOrigins(this.settings);
    let failure: Outcome | undefined;
    const token = await this.readToken(scope).catch((error: unknown) => void (failure = { error }));
    scope.throwIfCancelled();
    const user = this.settings.account ? { ...(await this.readAccount(scope)), token } : userInJwt(token);
    return { ...user, readAt, origins, failure };
  }

  /** The user according to `account()` alone, with no token. */
  async readAccount(scope: CancelScope): Promise<User> {
    const account = (await this.ask('account', scope)) ?? '';
    if (typeof account === 'string' || typeof account === 'number')
      return { ...NOBODY, account: String(account) || undefined };
    throw badValue('account()', 'a string, a number or undefined', account);
  }

  /** Whether `expiresAt()` says that it is time for a refresh. */
  async isDue(scope: CancelScope): Promise<boolean> {
    return isDue(await this.ask('expiresAt', scope));
  }

  /** Only `account()` can say so. A token may be missing just because it has expired. */
  hasSignedOut(user: User, current: User): boolean {
    return this.settings.account !== undefined && user.account !== undefined && current.account === undefined;
  }

  /** A hook may sign the user out, so it must not hear of someone who has left. That includes a visitor who has signed in. */
  async isAnotherSignedIn(user: User, scope: CancelScope): Promise<boolean> {
    const reading = this.settings.account ? this.readAccount(scope) : this.readToken(scope).then(userInJwt);
    const current = await reading.catch(() => NOBODY);
    return current.account !== undefined && (user.account === undefined || accountsDiffer(user, current));
  }

  async readToken(scope: CancelScope): Promise<string | undefined> {
    const given = await this.ask('token', scope);
    // A token from a file or a form often has a line break at its end.
    const token = typeof given === 'string' ? given.trim() : (given ?? '');
    if (token === '') return undefined;
    if (isHeaderText(token)) return token;
    throw badValue('token()', 'a string of printable ASCII, or undefined', token);
  }

  /** Calls one of the application's functions. If it is async, it has `timeout` to answer. */
  private ask(name: Getter, scope: CancelScope): unknown {
    let answer: unknown;
    this.asking = name;
    try {
      answer = this.settings[name]?.();
    } finally {
      this.asking = undefined;
    }
    if (!isPromiseLike(answer)) return answer;
    this.asyncGetters.add(name);
    const { timeout } = this.settings;
    const createError = () => namedError('TimeoutError', `${name}() gave no answer within ${timeout} ms`);
    return settleWithin(scope, timeout, () => answer, createError).then(unwrap);
  }
}
