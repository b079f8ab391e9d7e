// The third step of an attempt: from what axios gave to what the interceptors and the caller should see.
import axios from 'axios';
import { hasFailed, type Outcome } from '../../core/attempt-result.js';
import { asRecord, getProperty, isObject } from '../../core/values.js';
import { keepAbortLinked } from '../../http/abort.js';
import { isStream } from '../../http/streams.js';
import { leaveBadConnection } from '../../node/index.js';
import type { AxiosCall } from '../call.js';
import { timeoutErrorOf } from '../cancellation.js';
import { configHoldersOf, responseOf } from '../config.js';
import type { Prepared } from './prepare.js';

export interface Received {
  readonly prepared: Prepared;
  readonly outcome: Outcome;
  /** The server's response, even if a transform has thrown and axios has lost it. */
  readonly response: unknown;
  /** A copy of it, if there are per-attempt interceptors that may edit it in place. */
  readonly rawResponse: object | undefined;
  /** What we read from it, which is as it came. */
  readonly head: Readonly<Partial<Record<'status' | 'headers' | 'data' | 'request', unknown>>>;
  readonly canResendBody: () => boolean;
}

export function receive(call: AxiosCall, prepared: Prepared, dispatched: Outcome): Received {
  const { context } = call;
  const { attemptScope, transforms } = prepared;
  const { config, state } = prepared.draft;
  attemptScope?.stopTimeout();
  // It is kept only if the call was cancelled, so that the caller gets axios's own cancel error.
  context.inFlight = call.scope.cancellation && Promise.resolve(dispatched);
  // axios has transformed the body in the config that it dispatched, unless it made a copy, which its outcome then has.
  const sent = configHoldersOf(dispatched, state)[0]?.config ?? prepared.outgoing;
  const outcome = correctOutcome(prepared, dispatched);

  // The response and the error get the config that the interceptors know, with the body and headers as they were sent.
  const sentBody: unknown = sent.data;
  Reflect.set(config, 'data', sentBody);
  Reflect.set(config, 'headers', sent.headers);
  for (const holder of configHoldersOf(outcome, state)) Reflect.set(holder, 'config', config);

  const response = responseOf(outcome) ?? transforms?.response();
  const rawResponse =
    context.interceptors.response.length > 0 && isObject(response) ? { ...response } : undefined;
  const head: Received['head'] = asRecord(rawResponse ?? response);
  leaveBadConnection(head, call.policy.retries);
  if (attemptScope && isStream(head.data)) {
    for (const signal of [call.signal, config.signal]) keepAbortLinked(head.data, attemptScope.scope, signal);
  }
  return {
    prepared,
    outcome,
    response,
    head,
    rawResponse,
    canResendBody: context.saved.noteSent(prepared.body, sentBody),
  };
}

/** axios takes the signal that we abort at our timeout for a cancel, and a truncated HTTP/2 body for a success. */
function correctOutcome({ draft, attemptScope, http2, transforms }: Prepared, dispatched: Outcome): Outcome {
  const truncationError = http2?.errorFor(dispatched.value ?? transforms?.response());
  if (truncationError) return { error: truncationError };
  const error = timeoutErrorOf(attemptScope);
  if (!axios.isAxiosError(error) || !hasFailed(dispatched) || responseOf(dispatched)) return dispatched;
  return {
    error: Object.assign(error, {
      config: draft.config,
      request: getProperty(dispatched.error, 'request'),
    }),
  };
}
