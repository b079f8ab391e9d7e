// Telling from a JWT whose it is. It isn't verified, since it only tells our own users' tokens apart.
//
// No one claim will do: many applications give everyone the same `sub`, and name the user beside it. Nor can we compare all
// the claims, since issuers change some with every token. So we pick them by name, at any depth.
import { isObject, tryOrUndefined } from '../core/values.js';

// These match a claim's path, which is the names that lead to it, in lower case and without punctuation, joined by dots.
// So `userId` and `user_id` are `userid`, and `user: { id }` is `user.id`. Clerk's `o.id` is an organisation.
const USER_CLAIMS = [
  /(^|\.)(sub|[ou]id|upn|login|e?mail(address)?|nameid(entifier)?|uniquename|customerid)$/,
  /(user|account|member)\.?(id|uuid|name)?$/,
  // Any deeper `id` may be that of a role or a session.
  /^(data\.)?id$/,
];
const TENANT_CLAIM =
  /(^|\.)(tid|o\.id)$|(tenant|org|organi[sz]ation|workspace|company|team)\.?(id|code|slug)?$/;

/** The claims of a token that name its issuer, its tenant or its user, by their paths. */
export type Identity = ReadonlyMap<string, string>;

export const isTenantClaim = (path: string): boolean => TENANT_CLAIM.test(path);
export const isUserClaim = (path: string): boolean => USER_CLAIMS.some((claim) => claim.test(path));

/** The identity in a token or an `Authorization` header; `undefined` unless that is a JWT which names a user or a tenant. */
export function identityIn(token = ''): Identity | undefined {
  const identity = new Map<string, string>();
  function collect(value: unknown, path: string): void {
    if (isObject(value) && !Array.isArray(value)) {
      for (const [name, member] of Object.entries(value)) {
        // A name may have a namespace, as in `custom:tenant` or a URL.
        const plainName = name.replace(/^.*[:/]|[\W_]/g, '').toLowerCase();
        collect(member, path ? `${path}.${plainName}` : plainName);
      }
    } else if (typeof value === 'string' || typeof value === 'number') {
      if (path === 'iss' || isUserClaim(path) || isTenantClaim(path)) identity.set(path, String(value));
    }
  }
  const [, payload] = token.split('.');
  if (payload)
    tryOrUndefined(() => collect(JSON.parse(atob(payload.replace(/-/g, '+').replace(/_/g, '/'))), ''));
  return [...identity.keys()].some((path) => path !== 'iss') ? identity : undefined;
}

/** Whether a later token says the same as an earlier one. It may name its user by fewer claims, but not its tenant. */
export const isSameIdentity = (earlier: Identity, later: Identity): boolean =>
  [...later.keys(), ...[...earlier.keys()].filter(isTenantClaim)].every(
    (path) => earlier.get(path) === later.get(path),
  );
