// `refreshAuth`. This file sorts the calls into ordinary ones (`replay.ts`) and the requests that `refresh` itself makes.
import type { AxiosResponse } from 'axios';
import type { CancelScope } from '../../core/cancel-scope.js';
import { assertFunction, callback, readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { tryOrUndefined } from '../../core/values.js';
import type { HttpCall, NewCall } from '../../http/call.js';
import type { RetryRecord } from '../../http/retry-record.js';
import type { AddOn } from '../../http/types.js';
import { addOn, markExempt, ORDER, type Middleware } from '../shared/middleware.js';
import { splitUrl } from '../shared/url-keys.js';
import { sendAuthorized, type Shared } from './authorize.js';
import { Bearer } from './bearer.js';
import { CallSession } from './call-session.js';
import type { RefreshAuthOptions, Settings } from './options.js';
import { originsFor, originsRule } from './origins.js';
import { Refreshes } from './refreshes.js';
import { replayMiddleware } from './replay.js';
import type { User } from './user.js';

const rules = {
  refresh: callback,
  token: callback,
  expiresAt: callback,
  expired: callback,
  account: callback,
  onFailure: callback,
  onRefused: callback,
  origins: originsRule,
  lock: callback,
  timeout: timeLimit,
};

/** A request that `refresh` makes can't wait for a refresh, since that would be its own. So its 401 just rejects. */
type Role =
  | { readonly name: 'ordinary'; readonly session: CallSession }
  /** It has the refresh's signal, and we leave it alone. */
  | { readonly name: 'refresh-with-signal' }
  /** It was made before `refresh` first awaited, and goes with the token that the application had then. */
  | { readonly name: 'refresh-with-token'; readonly credentials: Promise<User> };

/**
 * When a session has expired, it refreshes the session, once for all the calls that are waiting, and sends the request
 * again. With `token`, it also gives each attempt a bearer token.
 * @example
 * attachRetry(api, { use: [refreshAuth({ token: () => session.token, refresh: () => session.renew() })] });
 */
export function refreshAuth<Response = AxiosResponse>(options: RefreshAuthOptions<Response>): AddOn {
  // `refresh` has no default, and is checked next.
  const settings = readOptions({ timeout: 30 * SECOND } as Settings, options, rules);
  assertFunction('refresh', settings.refresh);
  const refreshes = new Refreshes(settings);
  const shared: Shared = { refreshes, bearer: new Bearer() };
  /** By the call's record, which the calls that resume a download share. */
  const roles = new WeakMap<RetryRecord, Role>();

  function newRole(scope: CancelScope): Role {
    const { reader, credentialsBeingRenewed: old } = refreshes;
    if (!old) return { name: 'ordinary', session: new CallSession(refreshes) };
    // `refresh` may have cleared the token. But an async `token()` can't be asked, since it may wait for this very refresh.
    const reading = reader.asyncGetters.has('token')
      ? Promise.resolve(old.token)
      : reader.readToken(scope).catch(() => undefined);
    return { name: 'refresh-with-token', credentials: reading.then((token) => ({ ...old, token })) };
  }

  /** An interceptor may replace the refresh's signal, or set it. So this is asked both before and after the interceptors. */
  function roleOf({ record, signal, scope }: HttpCall | NewCall): Role {
    const role: Role =
      signal && refreshes.signals.has(signal)
        ? { name: 'refresh-with-signal' }
        : (roles.get(record) ?? newRole(scope));
    roles.set(record, role);
    if (role.name !== 'ordinary') markExempt(record);
    return role;
  }

  /** An interceptor may yet give a relative URL another `baseURL`. Any error comes up again when the attempt is sent. */
  const mayBeOurs = (call: HttpCall | NewCall, url: string) =>
    !splitUrl(url).origin || tryOrUndefined(() => originsFor(settings, call).includes(url));

  function onCallMade(call: NewCall): void {
    const role = roleOf(call);
    if (role.name === 'ordinary' && mayBeOurs(call, call.url)) role.session.readWhenMade(call);
  }

  function middlewareFor(call: HttpCall): Middleware[] {
    const role = roleOf(call);
    if (role.name !== 'ordinary') {
      // The refresh is no action of the user's. Its `POST /session` must not supersede a `DELETE /session` that is waiting for it.
      call.write?.end();
      call.write = undefined;
      return role.name === 'refresh-with-token' ? [oldTokenMiddleware(shared, call, role.credentials)] : [];
    }
    // The per-call interceptors have run. If we don't know yet whose call it is, we must find out before any queue.
    if (mayBeOurs(call, call.target().url)) role.session.readBeforeQueue(call.scope);
    return replayMiddleware(shared, call, role.session);
  }

  return Object.assign(addOn('refreshAuth', middlewareFor), { onCallMade });
}

function oldTokenMiddleware(shared: Shared, call: HttpCall, credentials: Promise<User>): Middleware {
  const read = () => credentials;
  return {
    order: ORDER.credentials,
    send: async (pending, next) => (await sendAuthorized(shared, call, read, pending, next)).result,
  };
}
