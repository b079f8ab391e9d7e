// The first step of an attempt: from the saved request to the config that axios is to dispatch.
import type { RetryState } from '../../core/types.js';
import { andThen, isObject, isPromiseLike } from '../../core/values.js';
import { authorizationOf } from '../../http/account-guard.js';
import type { PendingRequest } from '../../http/call.js';
import { askIdempotent, readKey } from '../../http/idempotency.js';
import { isRead } from '../../http/methods.js';
import { cloneNodeForm, watchHttp2, type Http2Watch } from '../../node/index.js';
import type { AxiosCall } from '../call.js';
import { obeysSignal, openAttemptScope, timeoutErrorOf, type AttemptScope } from '../cancellation.js';
import { asFlat, flatten, targetOf } from '../config.js';
import { fetchAdapterSettings } from '../fetch-adapter.js';
import type { Config } from '../types.js';
import { applicable, editable, runRequestInterceptors, withKey } from '../user-interceptors.js';
import { watchTransforms, type TransformWatch } from './transforms.js';

/** What every attempt has, whether or not it comes to be sent. */
interface Draft {
  /** The attempt's own copy of the request, which the per-attempt interceptors edit. */
  readonly config: Config;
  /** The `retryState` on that config, by which we know this attempt's response or error from another request's. */
  readonly state: RetryState;
  /** What `body()` made for it, which the caller can't close. */
  readonly madeBody: unknown;
  /** The `Authorization` header as the caller or `onRetry` set it. */
  readonly authorization: string;
}

/** An attempt that is ready to be sent. */
export interface Prepared {
  readonly isUnsent: false;
  readonly draft: Draft;
  /** What axios dispatches: the draft's config, with settings that interceptors and the caller never see. */
  readonly outgoing: Config;
  /** The adapter as it is now. axios-mock-adapter deletes it from the config. */
  readonly adapter: unknown;
  /** The body as it is now, before axios's transforms. */
  readonly body: unknown;
  readonly declaredIdempotent: boolean | undefined;
  readonly attemptScope: AttemptScope | undefined;
  /** A signal that an interceptor set ran out while the attempt was queueing, so axios won't send it. */
  readonly hasTimedOut: boolean;
  /** It can be cancelled, and its adapter may go on all the same. */
  readonly mayIgnoreSignal: boolean;
  readonly transforms: TransformWatch | undefined;
  readonly http2: Http2Watch | undefined;
}

/** An attempt that an interceptor, an add-on or one of our own checks has stopped by throwing. */
export interface Unsent {
  readonly isUnsent: true;
  readonly draft: Draft;
  readonly error: unknown;
}

/** Without us a request may leave in the tick in which it is made, so this is a promise only if it has to wait. */
export type Preparing = Prepared | Unsent | Promise<Prepared | Unsent>;

/** Copies the saved request, and runs the per-attempt request interceptors and then the add-ons' checks on the copy. */
export function prepare(call: AxiosCall, pending?: PendingRequest): Preparing {
  const { context, policy } = call;
  const { state } = call.record;
  // An interceptor may abort its last signal when it makes the next, which must not end the call.
  context.attemptScope?.close();
  const config = withKey(context.saved.copyForAttempt(), context.key);
  config.retryState = state;
  const authorization = isRead(config.method ?? 'get') ? '' : authorizationOf(config);
  pending?.edit?.(config);
  if (!policy.body)
    return runInterceptors(call, { config, state, madeBody: undefined, authorization }, pending);

  return call.makeBody().then((madeBody) => {
    config.data = madeBody;
    return runInterceptors(call, { config, state, madeBody, authorization }, pending);
  });
}

/** What a step gives, or `Unsent` if it throws or rejects. */
function orUnsent(draft: Draft, step: () => Preparing): Preparing {
  const unsent = (error: unknown): Unsent => ({ isUnsent: true, draft, error });
  try {
    const preparing = step();
    return isPromiseLike(preparing) ? preparing.catch(unsent) : preparing;
  } catch (error) {
    return unsent(error);
  }
}

function runInterceptors(call: AxiosCall, draft: Draft, pending: PendingRequest | undefined): Preparing {
  const { config } = draft;
  const { interceptors, firstUrl, key } = call.context;
  const { request, accepted, hasPerCall, isSynchronous } = interceptors;
  // Each `runWhen` was asked when the call was made. It is asked again if an add-on has changed the URL, and for a retry.
  // But axios asks before any interceptor has run, so a retry that per-call interceptors have edited keeps the old answer.
  const isRetry = call.record.attempts > 1;
  const asksAgain = (isRetry && !hasPerCall) || (pending !== undefined && targetOf(config).url !== firstUrl);

  return orUnsent(draft, () => {
    const handlers = asksAgain ? applicable(request, config) : accepted;
    const running = runRequestInterceptors(handlers, config, { key, mayBeSynchronous: isSynchronous });
    return andThen(running, (returned) => runChecks(call, { ...draft, config: editable(returned) }, pending));
  });
}

function runChecks(call: AxiosCall, draft: Draft, pending: PendingRequest | undefined): Preparing {
  const { config } = draft;
  const overrides = {};
  config.retryState = draft.state;
  return orUnsent(draft, () => {
    const outgoing = { target: targetOf(config), request: config, overrides };
    const checking = call.checkOutgoing(outgoing, draft.authorization, pending);
    if (!checking) return makeOutgoing(call, draft, pending && overrides);
    // A first attempt that has to wait must not see what the caller does to its objects meanwhile.
    const restore = call.record.attempts === 1 ? call.context.saved.keepDuringWait(config) : undefined;
    return checking.then(() => {
      restore?.();
      return makeOutgoing(call, draft, overrides);
    });
  });
}

/** Settles the body, and adds the settings that we and the add-ons need. From here on, the attempt's `timeout` runs. */
function makeOutgoing(call: AxiosCall, draft: Draft, addOnSettings: object | undefined): Prepared {
  const { context, policy, record } = call;
  const { config } = draft;
  const declaredIdempotent = askIdempotent(policy, () => config);
  const bodySettings = context.saved.settleParts(config);
  context.key ||= readKey(config.headers);

  const flat = asFlat(config);
  const attemptScope = openAttemptScope(call, context.cancelToken, flat);
  context.attemptScope = attemptScope?.scope;
  const http2 = watchHttp2(flat, record);
  const transforms = watchTransforms(flat);
  const outgoing = withSettings(flat, [
    transforms?.settings,
    fetchAdapterSettings(flat, record.attempts > 1),
    attemptScope && { signal: attemptScope.scope.signal },
    addOnSettings,
    bodySettings,
    http2?.settings,
  ]);
  return {
    isUnsent: false,
    draft,
    outgoing,
    adapter: flat.adapter,
    // Sending uses up even a `form-data` form that can be cloned, so a clone is what we later ask about.
    body: cloneNodeForm(config.data) ?? config.data,
    declaredIdempotent,
    attemptScope,
    hasTimedOut: timeoutErrorOf(attemptScope) !== undefined,
    mayIgnoreSignal: Boolean(outgoing.signal ?? flat.cancelToken) && !obeysSignal(flat),
    transforms,
    http2,
  };
}

/** A copy of a config with more settings. Copying takes time, so with none to add, it gives the config itself. */
function withSettings(config: Config, settings: unknown[]): Config {
  if (!settings.some(isObject)) return config;
  const copy = flatten(config);
  Object.assign(copy, ...settings);
  return copy;
}
