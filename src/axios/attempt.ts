// One attempt: through the per-attempt request interceptors, to the adapter, and back through the response ones.
import { badValue } from '../core/options.js';
import { settle, unwrap, type Outcome } from '../core/outcome.js';
import { isObject, isPromiseLike } from '../core/values.js';
import { keepAtHome } from '../http/credential.js';
import { writeHeader } from '../http/headers.js';
import { readKey, writeKey } from '../http/idempotency.js';
import type { HttpCall, HttpReport, HttpRequest } from '../http/layer.js';
import { absoluteOriginOf } from '../http/url.js';
import { AttemptBody } from './body.js';
import { flatten, headersOf, moveTo, targetOf } from './config.js';
import type { CallContext } from './context.js';
import { applicable, isSynchronous, runAsync, runSync, type Handler } from './interceptors.js';
import { reportOn } from './report.js';
import { send, type Sending } from './send.js';
import type { Config } from './types.js';

export async function attempt(
  context: CallContext,
  call: HttpCall,
  request: HttpRequest,
): Promise<HttpReport> {
  const { saved, history, state, interceptors } = context;
  // An interceptor may abort its last signal when it makes the next, which must not end the call.
  history.scope?.close();
  let config = saved.forAttempt();
  const body = new AttemptBody(saved.data, config);
  config.retryState = state;
  if (history.key) writeKey(headersOf(config), history.key);
  applyLayers(config, request);
  if (call.policy.body) config.data = await call.policy.body();

  let sending: Sending | undefined;
  let outcome: Outcome;
  try {
    // Nothing is awaited that needn't be, so that the request leaves in the same tick as it would without us.
    const intercepted = runRequestInterceptors(context, request, config);
    config = editable(isPromiseLike(intercepted) ? await intercepted : intercepted);
    config.retryState = state;
    if (request.credential) keepAtHome(request.credential, targetOf(config).url, headersOf(config));
    for (const check of request.checks) {
      const turn = check({ target: targetOf(config), forUser: () => config });
      if (turn) await turn;
    }
    sending = await send({ context, call, request, config, body });
    outcome = sending.outcome;
  } catch (error) {
    outcome = { error };
  }

  // It is judged before the response interceptors run, since they may edit it in place.
  const finishReport = reportOn({ context, call, config, sending, outcome });
  if (interceptors.response.length > 0) {
    const answer = Promise.resolve(outcome).then(unwrap);
    outcome = await settle(() => runAsync(interceptors.response, answer));
  }
  history.isHandlingAnswer = false;
  return finishReport(outcome);
}

/** Makes the changes that add-ons have asked for, so that the interceptors see them. */
function applyLayers(config: Config, { base, target, headers, credential }: HttpRequest): void {
  if (base !== undefined) moveTo(config, base, target.url);
  for (const name in headers) writeHeader(headersOf(config), name, headers[name]);
  // A request that has no origin yet will get one from an interceptor. It is checked again after them.
  if (credential && (credential.isAllowedAt(target.url) || absoluteOriginOf(target.url) === '')) {
    writeHeader(headersOf(config), 'Authorization', credential.value);
    // axios would turn this into an `Authorization` header of its own.
    delete config.auth;
  }
}

function runRequestInterceptors(context: CallContext, request: HttpRequest, config: Config): unknown {
  const { interceptors, history, state } = context;
  // `runWhen` first saw the request before any per-call interceptor had edited it. If there are such
  // interceptors, that answer stands for as long as the request goes to the same place.
  const hasMoved = request.target !== history.firstTarget && request.target.url !== history.firstTarget.url;
  const asksAgain = hasMoved || (state.attempts > 1 && !interceptors.hasPerCall);
  const chosen = asksAgain ? applicable(interceptors.request, config) : interceptors.accepted;
  if (chosen.length === 0) return config;

  // An interceptor that makes a new key must not get it past the next one, which may sign it.
  const { key } = history;
  const restoreKey: Handler = { fulfilled: (edited) => withKey(edited, key), synchronous: true };
  const handlers = key ? chosen.flatMap((handler) => [handler, restoreKey]) : chosen;
  return interceptors.isSynchronous && handlers.every(isSynchronous)
    ? runSync(handlers, config)
    : runAsync(handlers, Promise.resolve(config));
}

function withKey(returned: unknown, key: string): Config {
  const config = editable(returned);
  if (readKey(config.headers) !== key) writeKey(headersOf(config), key);
  return config;
}

/** What an interceptor returned, or a copy if that is frozen. */
function editable(returned: unknown): Config {
  if (!isObject(returned)) throw badValue("A request interceptor's result", 'a config', returned);
  // It is trusted to be a config, as axios trusts it.
  return Object.isExtensible(returned) ? (returned as Config) : flatten(returned);
}
