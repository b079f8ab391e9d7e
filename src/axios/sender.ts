// The middle of an attempt: from the config that the interceptors have finished with, to the adapter's outcome.
import type { Outcome } from '../core/attempt-result.js';
import type { CancelScope } from '../core/cancel-scope.js';
import { getProperty, isFunction } from '../core/values.js';
import { keepAbortLinked } from '../http/abort.js';
import type { HttpCall } from '../http/call.js';
import { isStream } from '../http/streams.js';
import { guardHttp2 } from '../node/index.js';
import { followAttemptSignal, followToken } from './cancel.js';
import type { Ended } from './classify.js';
import { configHoldersOf, flatten, responseOf } from './config.js';
import type { Dispatcher } from './dispatcher.js';
import { fetchSettings } from './fetch-adapter.js';
import { watchResponse, type Overrides, type ResponseHead } from './overrides.js';
import type { Config } from './types.js';

/** axios's own adapters, which are chosen by name, end at once on a signal. Anything else may not. */
const obeysSignal = ({ adapter, env }: Config) => ![adapter, env?.fetch].flat().some(isFunction);

/** Sends the attempts of one call, and ties each of them to whatever can cancel it. */
export class Sender {
  /** The outcome of the attempt that the adapter has, while it has one. */
  inFlight: Promise<Outcome> | undefined;
  /** An answer has come, and the per-attempt response interceptors haven't finished with it. */
  isHandlingAnswer = false;
  private readonly dispatcher: Dispatcher;
  private readonly callersToken: Config['cancelToken'];
  /** The last attempt's scope. It stays open through the wait, since a signal that an interceptor set can end that too. */
  private scope: CancelScope | undefined;

  constructor(dispatcher: Dispatcher, callersToken: Config['cancelToken']) {
    this.dispatcher = dispatcher;
    this.callersToken = callersToken;
  }

  /** Cancels a scope on the caller's token. When that scope closes, so does that of the last attempt. */
  follow(scope: CancelScope): void {
    if (this.callersToken) followToken(scope, this.callersToken);
    scope.onClose(() => this.forgetLastAttempt());
  }

  forgetLastAttempt(): void {
    this.scope?.close();
  }

  async send(
    call: HttpCall,
    config: Config,
    overrides: Overrides,
  ): Promise<Omit<Ended, 'canResendBody' | 'isUnsent'>> {
    const outgoing = flatten(config);
    const { adapter, signal, cancelToken } = outgoing;
    const scope = this.openScope(call, outgoing);
    const mayHang = Boolean(scope ?? signal ?? cancelToken) && !obeysSignal(outgoing);
    let lostResponse: ResponseHead | undefined;
    Object.assign(
      outgoing,
      watchResponse(outgoing, (head) => (lostResponse = head)),
      fetchSettings(outgoing, call.state),
      scope && { signal: scope.signal },
      overrides,
    );

    const stopTimer = scope?.startTimeout(call.policy.timeout ?? Infinity);
    this.inFlight = guardHttp2(outgoing, call.state, (final) => this.dispatcher.send(final, mayHang));
    const outcome = await this.inFlight;
    this.inFlight = undefined;
    this.isHandlingAnswer = true;
    stopTimer?.();

    // The response and the error get the config that the interceptors know, with the body and headers as they were sent.
    const holders = configHoldersOf(outcome, call.state);
    const dispatched = holders[0]?.config ?? outgoing;
    Object.assign(config, { data: dispatched.data as unknown, headers: dispatched.headers });
    for (const holder of holders) Reflect.set(holder, 'config', config);

    const stream = getProperty(responseOf(outcome), 'data');
    if (scope && isStream(stream))
      for (const each of [call.signal, signal]) keepAbortLinked(stream, scope, each);
    return { config, outcome, adapter, lostResponse, hasTimedOut: scope?.cancellation?.reason === 'timeout' };
  }

  /** A scope whose signal the adapter gets, unless the caller's own signal and token are all that can cancel it. */
  private openScope(call: HttpCall, { signal, cancelToken }: Config): CancelScope | undefined {
    const { deadline, timeout } = call.policy;
    const hasOtherSignal = signal !== call.signal;
    const hasOtherToken = cancelToken !== this.callersToken;
    const hasTimeLimit = deadline < Infinity || timeout !== undefined;
    if (!hasOtherSignal && !hasOtherToken && !hasTimeLimit) return undefined;

    const scope = call.scope.child();
    this.scope = scope;
    scope.onCancel((cancellation) => {
      // A response interceptor may abort the request's controller just to tidy up. The answer has come, and stands.
      if (cancellation.reason !== 'timeout' && !this.isHandlingAnswer) call.scope.cancel(cancellation);
    });
    if (signal && hasOtherSignal) followAttemptSignal(scope, signal);
    if (cancelToken && hasOtherToken) followToken(scope, cancelToken);
    return scope;
  }
}
