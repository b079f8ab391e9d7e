import axios from 'axios';
import { settle, unwrap, type Target } from '../core/attempt-result.js';
import type { Cancellation, CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { isObject, isPromiseLike } from '../core/values.js';
import { errorWithinTick } from '../http/abort.js';
import { HttpCall, type HttpPolicy, type HttpResult, type RequestPlan } from '../http/call.js';
import { askIdempotent, newKey, readKey } from '../http/idempotency.js';
import { isAxiosCancel } from '../http/network-errors.js';
import { cloneNodeForm } from '../node/index.js';
import { afterInterceptors, resultOf, type Ended } from './classify.js';
import { targetOf } from './config.js';
import type { Dispatcher } from './dispatcher.js';
import {
  applicable,
  editable,
  runAsync,
  runRequestInterceptors,
  withKey,
  type Interceptors,
} from './interceptors.js';
import type { Overrides } from './overrides.js';
import { SavedRequest } from './saved-request.js';
import { Sender } from './sender.js';
import type { Config } from './types.js';

/** One call through an axios instance. */
export class AxiosCall extends HttpCall {
  readonly signal: Signal | undefined;
  readonly saved: SavedRequest;
  private readonly sender: Sender;
  private readonly firstUrl: string;
  /** The first idempotency key that was sent. */
  private key = '';

  constructor(
    policy: HttpPolicy,
    scope: CancelScope,
    config: Config,
    private readonly interceptors: Interceptors,
    readonly dispatcher: Dispatcher,
  ) {
    super(policy, scope);
    this.signal = config.signal;
    this.sender = new Sender(dispatcher, config.cancelToken);
    // A per-call interceptor may match a response to its request by an object that it put on the config.
    this.saved = new SavedRequest(config, interceptors.hasPerCall);
    this.saved.settings.retryState = this.state;

    const { method, url } = this.target();
    this.firstUrl = url;
    withKey(this.saved.settings, newKey(policy, method, config.headers));
  }

  target(): Target {
    return targetOf(this.saved.settings);
  }

  request(): Config {
    return this.saved.forHooks();
  }

  override eventConfig(): Config {
    return this.saved.forHooks();
  }

  override acceptEdits(): void {
    this.saved.acceptEdits();
  }

  hasReplayableBody(): boolean {
    return this.saved.isReplayable();
  }

  override followCaller(scope: CancelScope): void {
    super.followCaller(scope);
    this.sender.follow(scope);
  }

  createError(code: string, message: string): Error {
    return new axios.AxiosError(message, code, this.configForError());
  }

  /** axios's usual error for a call that was cancelled, or its timeout error for one that met the deadline. */
  override async cancelError({ reason, error }: Cancellation): Promise<unknown> {
    if (reason !== 'aborted') return this.createError('ETIMEDOUT', readError(error).message);
    const { inFlight } = this.sender;
    const ownError = inFlight && (await errorWithinTick(inFlight));
    // A cancel token's reason is axios's error already.
    return (
      [ownError, error].find(isAxiosCancel) ??
      Object.assign(new axios.CanceledError(), { config: this.configForError() })
    );
  }

  /** Takes a copy of the request through the per-attempt request interceptors, the adapter and the response ones. */
  protected async attempt(plan: RequestPlan): Promise<HttpResult> {
    const { saved, policy, interceptors } = this;
    // An interceptor may abort its last signal when it makes the next, which must not end the call.
    this.sender.forgetLastAttempt();
    let config = withKey(saved.copyForAttempt(), this.key);
    plan.edit?.(config);
    const madeBody = policy.body && (config.data = await this.makeBody());

    let ended: Ended;
    try {
      // Nothing is awaited that needn't be, so that the request leaves in the same tick as it would without us.
      const intercepted = this.intercept(config);
      config = editable(isPromiseLike(intercepted) ? await intercepted : intercepted);
      config.retryState = this.state;
      ended = await this.send(plan, config);
    } catch (error) {
      ended = { config, outcome: { error }, isUnsent: true, canResendBody: () => saved.isReplayable() };
    }

    // It is judged before the response interceptors run, since they may edit it in place.
    let result = resultOf(this, this.dispatcher.instance, ended, madeBody);
    if (interceptors.response.length > 0) {
      const { outcome } = ended;
      const rawResponse = isObject(result.response) ? { ...result.response } : undefined;
      // `shouldRetryResult` is promised the raw response.
      const isPolled = policy.shouldRetryResult && outcome.value;
      result = { ...result, rawResponse, outcome: isPolled ? { value: rawResponse } : outcome };
      const delivered = await settle(() =>
        runAsync(interceptors.response, Promise.resolve(outcome).then(unwrap)),
      );
      result = afterInterceptors(this, result, outcome, delivered);
    }
    this.sender.isHandlingAnswer = false;
    return result;
  }

  private intercept(config: Config): unknown {
    const { request, accepted, hasPerCall, isSynchronous } = this.interceptors;
    // Each `runWhen` was asked when the call began, and is asked again for a retry or for another URL. But the edits of
    // per-call interceptors must not change its answer, so after those only another URL counts.
    const asksAgain = targetOf(config).url !== this.firstUrl || (this.state.attempts > 1 && !hasPerCall);
    const handlers = asksAgain ? applicable(request, config) : accepted;
    return runRequestInterceptors(handlers, config, { key: this.key, mayBeSynchronous: isSynchronous });
  }

  /** Sends the config that the interceptors returned. */
  private async send(plan: RequestPlan, config: Config): Promise<Ended> {
    const { saved, policy } = this;
    const overrides: Overrides = {};
    const checking = plan.check?.({ target: targetOf(config), request: config, overrides });
    if (checking) await checking;
    this.scope.throwIfCancelled();
    const declaredIdempotent = askIdempotent(policy, () => config);
    saved.finish(config);
    this.key ||= readKey(config.headers);

    // Sending uses up even a `form-data` form that can be copied, so a copy of that is what gets judged.
    const body: unknown = cloneNodeForm(config.data) ?? config.data;
    const ended = await this.sender.send(this, config, Object.assign(overrides, saved.overridesFor(config)));
    // The config now has the body as axios transformed it.
    return {
      declaredIdempotent,
      canResendBody: saved.noteSent(body, config.data),
      isUnsent: false,
      ...ended,
    };
  }

  /** The request, fit to be sent again as a new call. That call has this one's idempotency key. */
  private configForError(): Config {
    return withKey({ ...this.saved.forHooks() }, this.key);
  }
}
