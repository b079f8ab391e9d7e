import type { AxiosError, AxiosInstance, CancelToken } from 'axios';
import { hasFailed, settle, type Outcome } from '../core/attempt-result.js';
import type { CancelScope, Signal } from '../core/cancel-scope.js';
import type { Dispose } from '../core/time.js';
import type { RetryState } from '../core/types.js';
import { andThen, asRecord, getProperty, isObject, noop } from '../core/values.js';
import { keepAbortLinked } from '../http/abort.js';
import type { HttpCall, HttpResult, RequestPlan } from '../http/call.js';
import { readHeader } from '../http/headers.js';
import { askIdempotent, readKey } from '../http/idempotency.js';
import { isStream } from '../http/streams.js';
import type { WriteAttempt } from '../http/superseded.js';
import { cloneNodeForm, watchHttp2, type Http2Watch } from '../node/index.js';
import type { AccountGuard } from './account-guard.js';
import { axiosTimeoutError, obeysSignal, openAttemptScope, outcomeByTimeout } from './cancellation.js';
import { afterInterceptors, resultOf, type AttemptInfo, type ResponseHead } from './classify.js';
import {
  asFlat,
  configHoldersOf,
  flatten,
  fullUrlOf,
  hasDefaultTransform,
  responseOf,
  targetOf,
} from './config.js';
import { fetchAdapterSettings } from './fetch-adapter.js';
import type { HandOver } from './hand-over.js';
import { skipsInterceptorsOnThrow } from './internals/assumptions.js';
import { send } from './internals/send.js';
import type { SavedRequest } from './snapshot/saved-request.js';
import type { Config } from './types.js';
import {
  applicable,
  editable,
  runOn,
  runRequestInterceptors,
  withKey,
  type UserInterceptors,
} from './user-interceptors.js';

/** What the attempts of one call share. */
export interface AxiosCallContext {
  readonly instance: AxiosInstance;
  readonly interceptors: UserInterceptors;
  readonly saved: SavedRequest;
  /** The caller's own. */
  readonly signal: Signal | undefined;
  readonly cancelToken: CancelToken | undefined;
  /** The URL for which each `runWhen` was first asked. */
  readonly firstUrl: string;
  /** The first idempotency key that was sent, or the empty string. */
  key: string;
  /** Set for a write. */
  readonly accountGuard: AccountGuard | undefined;
  /** Set if the loop started before the first attempt. */
  handOver: HandOver | undefined;
  /** The outcome of the attempt that the adapter has. After an abort, it has axios's own error. */
  inFlight: Promise<Outcome> | undefined;
  /** The last attempt's scope. It stays open through the wait, since a signal that an interceptor set can end that too. */
  attemptScope: CancelScope | undefined;
}

/**
 * One attempt through axios. `prepare` makes the config to send, and `noteOutcome` and `classify` take what came of it.
 * In between, axios's own chain sends most first attempts. `sendAndClassify` sends all the rest.
 */
export class AxiosAttempt implements AttemptInfo {
  config: Config;
  readonly state: RetryState;
  /** What is to be sent: `config`, with settings that interceptors and the caller never see. */
  outgoing: Config | undefined;
  /** axios's own chain can send it, and will tell us in time how it ended. */
  suitsOwnChain = false;
  adapter: unknown;
  isUnsent = true;
  hasInterceptorTimedOut = false;
  declaredIdempotent: boolean | undefined;
  madeBody: unknown;
  canResendBody: (() => boolean) | undefined;

  /** The `Authorization` header of a write, before the per-attempt interceptors. */
  private readonly authorization: string;
  /** It can be cancelled, and its adapter may go on all the same. */
  private mayIgnoreSignal = false;
  /** Why it couldn't be prepared. */
  private failure: Outcome = {};
  private scope: CancelScope | undefined;
  private stopTimeout: Dispose = noop;
  private timeoutError: AxiosError | undefined;
  private http2: Http2Watch | undefined;
  /** The body as it was before axios's transforms. */
  private body: unknown;
  /** If a transform throws, as `JSON.parse` does on an error page, axios loses the response. This is what it was. */
  private lostResponse: ResponseHead | undefined;
  /** Shared with the scope's listener, which outlives the attempt and must not keep it in memory. */
  private readonly phase = { isHandlingResponse: false };

  constructor(
    private readonly call: HttpCall,
    private readonly context: AxiosCallContext,
    private readonly plan?: RequestPlan,
  ) {
    const { saved } = context;
    // An interceptor may abort its last signal when it makes the next, which must not end the call.
    context.attemptScope?.close();
    this.state = call.record.state;
    this.config = withKey(saved.copyForAttempt(), context.key);
    this.config.retryState = this.state;
    plan?.edit?.(this.config);
    this.authorization = context.accountGuard ? readHeader(this.config.headers, 'authorization') : '';
  }

  /**
   * Runs the per-attempt request interceptors and the add-ons' checks, and sets `outgoing` unless one of them throws.
   * Without us a request may leave in the tick in which it is made, so it returns a promise only if it has to wait.
   */
  prepare(): Promise<void> | undefined {
    const fail = (error: unknown) => void (this.failure = { error });
    try {
      return andThen(this.runRequestInterceptors(), (returned) => this.takeConfig(returned))?.catch(fail);
    } catch (error) {
      fail(error);
      return undefined;
    }
  }

  /** Does all that follows `prepare`, whose result is `preparing`. */
  async sendAndClassify(preparing: Promise<void> | undefined): Promise<HttpResult> {
    if (preparing) await preparing;
    const { outgoing, context, scope, mayIgnoreSignal } = this;
    if (!outgoing) return this.classify(this.failure);
    if (!this.suitsOwnChain) context.handOver?.decline();
    const sending = context.handOver?.accept(outgoing) ?? send(context.instance, outgoing);
    context.inFlight = sending;
    return this.classify(
      this.noteOutcome(await (scope && mayIgnoreSignal ? outcomeByTimeout(sending, scope) : sending)),
    );
  }

  /** Takes what axios gave for `outgoing`, and returns it as the interceptors and the caller should see it. */
  noteOutcome(dispatched: Outcome): Outcome {
    const { call, context, config, scope, timeoutError } = this;
    this.stopTimeout();
    this.phase.isHandlingResponse = true;
    this.hasInterceptorTimedOut = scope?.cancellation?.reason === 'timeout' && !timeoutError;
    // It is kept only if the call was cancelled, so that the caller gets axios's own cancel error.
    context.inFlight = call.scope.cancellation && Promise.resolve(dispatched);

    let outcome = dispatched;
    const truncationError = this.http2?.errorFor(outcome.value ?? this.lostResponse);
    if (truncationError) outcome = { error: truncationError };
    // axios takes the signal that we abort at the timeout for a cancel.
    if (timeoutError && hasFailed(outcome) && !responseOf(outcome)) {
      outcome = { error: Object.assign(timeoutError, { request: getProperty(outcome.error, 'request') }) };
    }

    // The response and the error get the config that the interceptors know, with the body and headers as they were sent.
    const sent = configHoldersOf(dispatched, this.state)[0]?.config ?? this.outgoing;
    const transformed: unknown = sent?.data;
    Reflect.set(config, 'data', transformed);
    Reflect.set(config, 'headers', sent?.headers);
    for (const holder of configHoldersOf(outcome, this.state)) Reflect.set(holder, 'config', config);
    this.canResendBody = context.saved.noteSent(this.body, transformed);

    const stream = scope && getProperty(responseOf(outcome), 'data');
    if (scope && isStream(stream)) {
      for (const signal of [call.signal, config.signal]) keepAbortLinked(stream, scope, signal);
    }
    return outcome;
  }

  /** Classifies an outcome, and then runs the per-attempt response interceptors, which may edit it in place. */
  async classify(outcome: Outcome): Promise<HttpResult> {
    const { call, context } = this;
    const response = this.isUnsent ? undefined : (responseOf(outcome) ?? this.lostResponse);
    let result = resultOf(call, context.instance, this, outcome, response);
    if (context.interceptors.response.length > 0) {
      const rawResponse = isObject(response) ? { ...response } : undefined;
      // `shouldRetryResult` is promised the raw response.
      const isPolled = call.policy.shouldRetryResult && outcome.value;
      result = { ...result, rawResponse, outcome: isPolled ? { value: rawResponse } : outcome };
      result = afterInterceptors(result, this, outcome, await this.runResponseInterceptors(outcome));
    }
    this.phase.isHandlingResponse = false;
    return result;
  }

  /** `classify`, for a success whose interceptors have run already. `rawResponse` is its response as it was before them. */
  classifySuccess(outcome: Outcome, rawResponse: ResponseHead, delivered: Outcome): HttpResult {
    const result = resultOf(this.call, this.context.instance, this, outcome, outcome.value, rawResponse);
    this.phase.isHandlingResponse = false;
    return afterInterceptors(result, this, outcome, delivered);
  }

  runResponseInterceptors(outcome: Outcome): Promise<Outcome> {
    return settle(() => runOn(this.context.interceptors.response, outcome));
  }

  private runRequestInterceptors(): unknown {
    const { config } = this;
    const { interceptors, firstUrl, key } = this.context;
    const { request, accepted, hasPerCall, isSynchronous } = interceptors;
    // Each `runWhen` was asked when the call was made. It is asked again if an add-on has changed the URL, and for a retry.
    // But axios asks before any interceptor has run, so a retry that per-call interceptors have edited keeps the old answer.
    const isRetry = this.call.record.attempts > 1;
    const asksAgain =
      (isRetry && !hasPerCall) || (this.plan !== undefined && targetOf(config).url !== firstUrl);
    const handlers = asksAgain ? applicable(request, config) : accepted;
    return runRequestInterceptors(handlers, config, { key, mayBeSynchronous: isSynchronous });
  }

  /** Takes the config that the interceptors returned, runs the add-ons' checks on it, and makes `outgoing`. */
  private takeConfig(returned: unknown): Promise<undefined> | undefined {
    const config = editable(returned);
    const overrides = {};
    config.retryState = this.state;
    this.config = config;
    const checking = this.plan?.check?.({ target: targetOf(config), request: config, overrides });
    return andThen(checking, () => this.makeOutgoing(this.plan && overrides));
  }

  private makeOutgoing(overrides: object | undefined): undefined {
    const { call, context, config } = this;
    call.scope.throwIfCancelled();
    context.accountGuard?.check(call, {
      beforeInterceptors: this.authorization,
      sent: readHeader(config.headers, 'authorization'),
    });
    this.declaredIdempotent = askIdempotent(call.policy, () => config);
    const bodyOverrides = context.saved.finish(config);
    context.key ||= readKey(config.headers);
    // Sending uses up even a `form-data` form that can be cloned, so a clone is what we later ask about.
    this.body = cloneNodeForm(config.data) ?? config.data;

    const flat = asFlat(config);
    const scope = this.openScope(flat);
    this.adapter = flat.adapter;
    const canBeCancelled = Boolean(scope ?? flat.signal ?? flat.cancelToken);
    this.mayIgnoreSignal = canBeCancelled && !obeysSignal(flat);
    // In older axios, a transform that throws in a synchronous chain skips our response interceptor. Nothing would then
    // remove the call's timers, its listeners or its entry in the write log.
    const needsCleanUp = canBeCancelled || Boolean(this.plan ?? call.pageWrite);
    const mayMissCleanUp =
      needsCleanUp &&
      context.interceptors.isSynchronous &&
      skipsInterceptorsOnThrow() &&
      (flat.data !== undefined || !hasDefaultTransform(flat, 'transformRequest'));
    this.suitsOwnChain = !this.mayIgnoreSignal && !mayMissCleanUp;
    this.http2 = watchHttp2(flat, call.record);
    const hidden = [
      this.watchTransforms(),
      fetchAdapterSettings(flat, call.record.attempts > 1),
      scope && { signal: scope.signal },
      overrides,
      bodyOverrides,
      this.http2?.overrides,
    ].filter(isObject);
    // Copying a config takes time, and most attempts have nothing to hide.
    this.outgoing = hidden.length > 0 ? flatten(flat) : flat;
    Object.assign(this.outgoing, ...hidden);
    this.isUnsent = false;
    call.pageWrite?.noteSent(this.asWrite());
  }

  private asWrite(): WriteAttempt {
    const { call, context, config, plan, declaredIdempotent } = this;
    const { method, url } = targetOf(config);
    const withQuery = fullUrlOf(context.instance, config) ?? url;
    // An add-on may have moved the attempt to a mirror, where it writes to the same resource.
    const unmoved = plan ? withQuery.replace(plan.target.url, () => call.target().url) : withQuery;
    return { method, url: unmoved, headers: config.headers, declaredIdempotent };
  }

  private openScope(outgoing: Config): CancelScope | undefined {
    const { call, context, config } = this;
    const scope = openAttemptScope(call, context.cancelToken, outgoing);
    if (!scope) return undefined;
    this.scope = context.attemptScope = scope;
    cancelCallWith(scope, call.scope, this.phase);
    const { timeout = Infinity } = call.policy;
    this.stopTimeout = scope.startTimeout(
      timeout,
      () => (this.timeoutError = axiosTimeoutError(config, timeout)),
    );
    return scope;
  }

  /** Settings that let us see the response before the transforms do, if any of them can throw. */
  private watchTransforms(): object | undefined {
    const { config } = this;
    if (hasDefaultTransform(config, 'transformResponse') && config.responseType !== 'json') return undefined;
    const keep = (response: ResponseHead) => (this.lostResponse = response);
    function watch(this: unknown, data: unknown, headers: unknown, status: unknown) {
      // Newer axios has the whole response on the config while it transforms.
      const { response } = asRecord<'response'>(this);
      keep(isObject(response) ? response : { status, headers, data });
      return data;
    }
    return { transformResponse: [watch, config.transformResponse ?? []].flat() };
  }
}

/** Makes an abort of the attempt end its call. */
function cancelCallWith(
  attempt: CancelScope,
  call: CancelScope,
  phase: { isHandlingResponse: boolean },
): void {
  attempt.onCancel((cancellation) => {
    // A response interceptor may abort the request's controller just to tidy up. The response has come, and stands.
    if (cancellation.reason !== 'timeout' && !phase.isHandlingResponse) call.cancel(cancellation);
  });
}
