// Who is signed in, according to the user's `token` and `account`.
import { unwrap } from '../../core/attempt-result.js';
import { settleWithin, type CancelScope } from '../../core/cancel-scope.js';
import { namedError } from '../../core/errors.js';
import { badValue } from '../../core/options.js';
import { isPromiseLike } from '../../core/values.js';
import { accountInJwt } from '../../http/account.js';
import { isHeaderText } from '../../http/headers.js';
import type { RefreshAuthOptions } from './options.js';

export type Settings = RefreshAuthOptions<unknown> & { readonly timeout: number };

export interface Identity {
  readonly token: string | undefined;
  /** `undefined` if nobody is signed in, or if we can't tell who is. */
  readonly account: string | undefined;
  /** `account()` says that nobody is. */
  readonly isSignedOut: boolean;
}

/** Asks one of the two functions, which has `timeout` to answer. */
async function ask(name: 'token' | 'account', settings: Settings, parent: CancelScope): Promise<unknown> {
  const answer = settings[name]?.();
  if (!isPromiseLike(answer)) return answer;
  const createError = () =>
    namedError('TimeoutError', `${name}() gave no answer within ${settings.timeout} ms`);
  return unwrap(await settleWithin(parent, settings.timeout, () => answer, createError));
}

async function readToken(settings: Settings, scope: CancelScope): Promise<string | undefined> {
  const given = (await ask('token', settings, scope)) ?? '';
  // A token from a file or a form often has a line break at its end.
  const token = typeof given === 'string' ? given.trim() : given;
  if (token === '') return undefined;
  if (isHeaderText(token)) return token;
  throw badValue('token()', 'a string of printable ASCII, or undefined', token);
}

export async function readAccount(settings: Settings, scope: CancelScope): Promise<string | undefined> {
  const account = (await ask('account', settings, scope)) ?? '';
  if (typeof account === 'string' || typeof account === 'number') return String(account) || undefined;
  throw badValue('account()', 'a string, a number or undefined', account);
}

/** The account is read last. If another signs in between the two, its token can't pass for that of the first. */
export async function readIdentity(settings: Settings, scope: CancelScope): Promise<Identity> {
  const token = await readToken(settings, scope);
  if (!settings.account) return { token, account: accountInJwt(token), isSignedOut: false };
  const account = await readAccount(settings, scope);
  return { token, account, isSignedOut: account === undefined };
}

/** Whether two accounts are known to differ. */
export const accountsDiffer = (one: string | undefined, other: string | undefined): boolean =>
  one !== undefined && other !== undefined && one !== other;
