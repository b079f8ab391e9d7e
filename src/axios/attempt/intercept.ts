// The per-attempt response interceptors. The loop decides on what the server really answered, and the caller gets what
// the interceptors made of that.
import { errorOrValue, hasFailed, settle, stopWith, type Outcome } from '../../core/attempt-result.js';
import type { RetryState } from '../../core/types.js';
import { getProperty } from '../../core/values.js';
import { isAxiosCancel } from '../../http/network-errors.js';
import type { HttpResult } from '../../http/result.js';
import type { AxiosCall } from '../call.js';
import { endCallOnAbort, type AttemptScope } from '../cancellation.js';
import { responseOf } from '../config.js';
import { runOn } from '../user-interceptors.js';
import type { Prepared } from './prepare.js';

/** Runs the interceptors on an attempt's outcome. It returns nothing if there are none. */
export function intercept(
  call: AxiosCall,
  outcome: Outcome,
  attemptScope?: AttemptScope,
): Promise<Outcome> | undefined {
  const { response: handlers } = call.context.interceptors;
  if (handlers.length === 0) return undefined;
  // An interceptor may abort the request's controller just to tidy up. The response has come, so that must not end the call.
  attemptScope?.unlink();
  return settle(() => runOn(handlers, outcome));
}

/** Adds to a result what the interceptors make of its `outcome`. They are run now, unless they are `intercepting` already. */
export async function withInterceptors(
  call: AxiosCall,
  raw: HttpResult,
  { draft, attemptScope }: Pick<Prepared, 'draft' | 'attemptScope'>,
  outcome: Outcome,
  intercepting?: Promise<Outcome>,
): Promise<HttpResult> {
  intercepting ??= intercept(call, outcome, attemptScope);
  if (!intercepting) return raw;
  const delivered = await intercepting;
  // From now on an abort ends the call again, which may be about to wait for a retry.
  if (attemptScope && !attemptScope.scope.cancellation) endCallOnAbort(attemptScope.scope, call.scope);
  return afterInterceptors(raw, draft.state, outcome, delivered);
}

function afterInterceptors(
  raw: HttpResult,
  state: RetryState,
  outcome: Outcome,
  delivered: Outcome,
): HttpResult {
  if (errorOrValue(delivered) === errorOrValue(outcome) && hasFailed(delivered) === hasFailed(outcome)) {
    return { ...raw, delivered };
  }
  // Interceptors that deliver anything else may have sent the request somewhere themselves.
  const result = { ...raw, delivered, wasNotApplied: false, wasNotRedirected: undefined };

  if (hasFailed(delivered)) {
    const { error } = delivered;
    const config = getProperty(error, 'isAxiosError') && getProperty(error, 'config');
    // The error of another request, which may have been applied, ends the call.
    if (config && getProperty(config, 'retryState') !== state)
      return { ...result, next: stopWith('not-retryable') };
    return hasFailed(outcome) ? result : { ...result, kind: 'permanent', outcome: { ...raw.outcome, error } };
  }

  const status = Number(getProperty(delivered.value, 'status'));
  const hadFailed = hasFailed(outcome) || (raw.status ?? 0) >= 300;
  const isNewResponse = delivered.value !== responseOf(outcome) && status >= 200 && status < 300;
  const wasRecovered = hadFailed && isNewResponse && !isAxiosCancel(outcome.error);
  return wasRecovered ? { ...result, kind: 'success', isFinal: true, wasRecovered } : result;
}
