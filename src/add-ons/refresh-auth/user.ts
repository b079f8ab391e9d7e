// Telling users apart: by the application's `account()`, or else by the claims of their JWTs.
import { identityIn, isSameIdentity, isTenantClaim, isUserClaim, type Identity } from '../../http/jwt.js';

export interface User {
  readonly token: string | undefined;
  /** `undefined` if nobody is signed in, or if we can't tell who is. */
  readonly account: string | undefined;
  /** The claims that `account` was made from, if it was. */
  readonly identity: Identity | undefined;
  /** What the option `origins` said just before the token was read. */
  readonly origins: readonly string[] | undefined;
}

export const NOBODY: User = { token: undefined, account: undefined, identity: undefined, origins: undefined };

export function userInJwt(token: string | undefined): User {
  const identity = identityIn(token);
  return { ...NOBODY, token, identity, account: identity && JSON.stringify([...identity].sort()) };
}

/** Whether a user has no token and no account. */
export const isAnonymous = ({ token, account }: User): boolean =>
  token === undefined && account === undefined;

const sharedClaims = (one: Identity, other: Identity) => [...one.keys()].filter((path) => other.has(path));

/** Someone who picks another server is another user there, even under the same name. */
const hasLeftServer = (earlier: readonly string[] = [], later: readonly string[] = []) =>
  later.length > 0 && earlier.some((origin) => !later.includes(origin));

/** Whether a user and a later one are known to be different ones. If we can't tell, both this and `isSameAccount` are false. */
export function accountsDiffer(one: User, other: User): boolean {
  if (hasLeftServer(one.origins, other.origins)) return true;
  if (one.account === undefined || other.account === undefined) return false;
  if (!one.identity || !other.identity) return one.account !== other.account;
  const shared = sharedClaims(one.identity, other.identity);
  // Tokens that share no claim but their issuer name their users in different ways.
  if (shared.every((path) => path === 'iss')) return true;
  // Beside another claim that names the user, `id` may be the token's own. So it stops only a write, in `claimsDiffer`.
  const withoutId = shared.filter((path) => path !== 'id');
  const compared = withoutId.some(isUserClaim) ? withoutId : shared;
  return compared.some((path) => one.identity?.get(path) !== other.identity?.get(path));
}

/** Whether a later user is known to be the same as an earlier one. */
export function isSameAccount(earlier: User, later: User): boolean {
  if (earlier.identity && later.identity) return isSameIdentity(earlier.identity, later.identity);
  return earlier.account !== undefined && earlier.account === later.account;
}

/** Whether two tokens are JWTs for different tenants. Unless `tenantsOnly`, any other claim that both have counts too. */
export function claimsDiffer(
  token: string,
  otherToken: string,
  { tenantsOnly }: { tenantsOnly: boolean },
): boolean {
  const [one, other] = [identityIn(token), identityIn(otherToken)];
  if (!one || !other) return false;
  const tenantClaims = [...one.keys(), ...other.keys()].filter(isTenantClaim);
  const compared = tenantsOnly ? tenantClaims : [...tenantClaims, ...sharedClaims(one, other)];
  return compared.some((path) => one.get(path) !== other.get(path));
}
