import type { AxiosResponse } from 'axios';
import { watchFetch } from '../../axios/fetch-adapter.js';
import type { Config } from '../../axios/types.js';
import type { RetryRecord } from '../../core/call.js';
import { assertFunction, callback, readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import type { HttpCall, OutgoingRequest, RequestPlan } from '../../http/call.js';
import type { AddOn } from '../../http/types.js';
import { addOn, withCheck, type Middleware } from '../shared/middleware.js';
import { axiosInstanceOf } from '../shared/transport.js';
import { AuthLayers } from './auth-layers.js';
import { Bearer } from './bearer.js';
import { CallCredentials } from './call-credentials.js';
import type { Settings } from './identity.js';
import type { Owner } from './next-step.js';
import type { RefreshAuthOptions } from './options.js';
import { originsFor, originsRule } from './origins.js';
import { Refreshes } from './refreshes.js';

const rules = {
  refresh: callback,
  token: callback,
  expired: callback,
  account: callback,
  onFailure: callback,
  origins: originsRule,
  lock: callback,
  timeout: timeLimit,
};

/** axios's fetch adapter shows where a refusal came from only through a fetch of ours. */
function watchAdapter({ request, overrides }: OutgoingRequest): undefined {
  // It is used only for an axios call, whose request is its config.
  Object.assign(overrides, watchFetch(request as Config));
}

/**
 * When the server says that a session has expired, it refreshes the session, once for all the calls that are waiting,
 * and sends the request again. With `token`, it also gives each attempt a bearer token.
 * @example
 * attachRetry(api, { use: [refreshAuth({ token: () => session.token, refresh: () => session.renew() })] });
 */
export function refreshAuth<Response = AxiosResponse>(options: RefreshAuthOptions<Response>): AddOn {
  // `refresh` has no default, and is checked next.
  const settings = readOptions({ timeout: 30 * SECOND } as Settings, options, rules);
  assertFunction('refresh', settings.refresh);
  const refreshes = new Refreshes(settings);
  const bearer = new Bearer();
  /** By the call's record, which the calls that resume a download share with the one that began it. */
  const owners = new WeakMap<RetryRecord, Owner>();

  function middlewareFor(call: HttpCall): Middleware[] {
    if (refreshes.ownsSignal(call.signal)) return [];
    const owner = owners.get(call.record) ?? { account: undefined, token: undefined };
    owners.set(call.record, owner);
    const origins = originsFor(settings, call);
    const withToken = (plan: RequestPlan, token: string | undefined) => {
      const watched = axiosInstanceOf(call) ? withCheck(plan, watchAdapter) : plan;
      return settings.token ? bearer.addTo(watched, token, origins, call) : watched;
    };
    const credentials = new CallCredentials(call, owner, settings, refreshes);
    return new AuthLayers(call, settings, origins, credentials, withToken).middlewares;
  }

  return addOn('refreshAuth', middlewareFor);
}
