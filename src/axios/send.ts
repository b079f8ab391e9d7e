// The middle of an attempt: from the config that the interceptors have finished with, to the adapter's outcome.
import type { Outcome } from '../core/outcome.js';
import { timeoutError, type Scope } from '../core/scope.js';
import { isFunction, shapeOf } from '../core/values.js';
import { assertUnsent } from '../http/body/single-use.js';
import { isStream } from '../http/body/streams.js';
import { askIdempotent, readKey } from '../http/idempotency.js';
import type { HttpCall, HttpRequest } from '../http/layer.js';
import { outlive } from '../http/outlive.js';
import type { AttemptBody } from './body.js';
import { followInterceptor } from './cancel.js';
import { configHoldersOf, flatten, responseOf } from './config.js';
import type { CallContext } from './context.js';
import { watchFetch } from './fetch-watch.js';
import { acceptPartial, guardRedirects, watchResponse } from './overrides.js';
import type { Overrides, ResponseHead } from './overrides.js';
import { sealQuery } from './query.js';
import type { Config } from './types.js';

/** A request that left for the adapter, and how that ended. */
export interface Sending {
  readonly outcome: Outcome;
  /** The adapter and the body as they were before dispatching changed them on the config. */
  readonly adapter: unknown;
  readonly data: unknown;
  readonly declaredIdempotent: boolean | undefined;
  /** The response, in case a transform has thrown and axios has lost it. */
  readonly response: ResponseHead | undefined;
  /** Set if the adapter was given this scope's signal. */
  readonly scope: Scope | undefined;
  readonly body: AttemptBody;
}

export interface Ready {
  readonly context: CallContext;
  readonly call: HttpCall;
  readonly request: HttpRequest;
  readonly config: Config;
  readonly body: AttemptBody;
}

/** axios's own adapters, which are chosen by name, end at once on a signal. Anything else may not. */
const obeysSignal = ({ adapter, env }: Config) => ![adapter, env?.fetch].flat().some(isFunction);

export async function send(ready: Ready): Promise<Sending> {
  const { context, call, request, config, body } = ready;
  const { dispatcher, history, state, saved } = context;
  call.scope.throwIfCancelled();
  const declaredIdempotent = askIdempotent(call.policy, () => config);
  const bodyOverrides = body.seal(config);
  const { adapter } = config;
  const data: unknown = config.data;
  if (call.policy.body) assertUnsent(data, (history.streams ??= new WeakSet()));
  history.key ||= readKey(config.headers);

  let response: ResponseHead | undefined;
  const scope = openScope(ready);
  // Watching takes time, so it is only for a retry on the fetch adapter, a token's 401 and a stream.
  const needsWatching =
    history.usedFetch === true || request.credential !== undefined || config.responseType === 'stream';
  const overrides: Overrides = {
    ...bodyOverrides,
    ...sealQuery(saved.params, config),
    ...watchResponse(config, (head) => (response = head)),
    ...(request.credential && guardRedirects(config, request.credential)),
    ...(request.headers?.range !== undefined && acceptPartial(config)),
    ...(needsWatching && watchFetch(config)),
    ...(scope && { signal: scope.signal }),
  };
  const outgoing = Object.keys(overrides).length > 0 ? Object.assign(flatten(config), overrides) : config;
  const mayHang = Boolean(outgoing.signal ?? outgoing.cancelToken) && !obeysSignal(config);

  const { timeout = Infinity } = request;
  const stopTimer = scope?.clock.after(timeout, () => {
    scope.cancel({ reason: 'timeout', error: timeoutError(timeout) });
  });
  if (stopTimer) scope?.onClose(stopTimer);
  const outcome = await dispatcher.send(outgoing, { mayHang });
  stopTimer?.();
  history.isHandlingAnswer = true;

  showAsSent(config, outcome, outgoing, state);
  body.recordSent(config.data);
  const stream = shapeOf<'data'>(responseOf(outcome)).data;
  if (scope && isStream(stream)) {
    for (const signal of new Set([saved.settings.signal, config.signal])) outlive(stream, scope, signal);
  }
  return { outcome, adapter, data, declaredIdempotent, response, scope, body };
}

/** A scope whose signal the adapter gets, unless the caller's own signal and token are all that can cancel it. */
function openScope({ context, call, request, config }: Ready): Scope | undefined {
  const own = context.saved.settings;
  const { signal, cancelToken } = config;
  const hasOthers = signal !== own.signal || cancelToken !== own.cancelToken;
  if (!hasOthers && call.policy.deadline === Infinity && request.timeout === undefined) return undefined;

  const scope = call.scope.child();
  scope.onCancel((cancellation) => {
    // A response interceptor may abort the request's controller just to tidy up. The answer has come, and stands.
    if (cancellation.reason !== 'timeout' && !context.history.isHandlingAnswer)
      call.scope.cancel(cancellation);
  });
  followInterceptor(scope, {
    signal: signal === own.signal ? undefined : signal,
    cancelToken: cancelToken === own.cancelToken ? undefined : cancelToken,
  });
  context.history.scope = scope;
  return scope;
}

/**
 * Points the response and the error at the config that the interceptors know, with the body and headers as they
 * were sent. axios has dispatched a copy if we made one, or if an interceptor returned an ordinary object.
 */
function showAsSent(config: Config, outcome: Outcome, outgoing: Config, state: unknown): void {
  const holders = configHoldersOf(outcome, state);
  const dispatched = holders[0]?.config ?? outgoing;
  if (dispatched === config) return;
  Object.assign(config, { data: dispatched.data as unknown, headers: dispatched.headers });
  for (const holder of holders) Reflect.set(holder, 'config', config);
}
