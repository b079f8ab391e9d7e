// Telling from a token whose it is.
import { asRecord, tryOrUndefined } from '../core/values.js';

/** The claims that name a user, the most telling first. Most applications' own tokens have no `sub`. */
const USER_CLAIMS = ['sub', 'userId', 'user_id', 'id', '_id'] as const;

/** The issuer and the user of a JWT, if it names one. It isn't verified, since it only tells our own users' tokens apart. */
export function accountInJwt(token = ''): string | undefined {
  const [, payload = ''] = token.split('.');
  const base64 = payload.replace(/-/g, '+').replace(/_/g, '/');
  const claims = asRecord<string>(base64 && tryOrUndefined((): unknown => JSON.parse(atob(base64))));
  const user = USER_CLAIMS.map((name) => claims[name]).find(
    (value) => typeof value === 'string' || typeof value === 'number',
  );
  return user === undefined ? undefined : JSON.stringify([claims.iss, String(user)]);
}
