import axios, { type AxiosInstance } from 'axios';
import { awaitReport } from '../core/report.js';
import type { Cancellation, Scope, Signal } from '../core/scope.js';
import type { RetryState } from '../core/types.js';
import { isSingleUse } from '../http/body/single-use.js';
import { newKey, readKey, writeKey } from '../http/idempotency.js';
import type { HttpCall, HttpHost, HttpPolicy, HttpReport, HttpRequest, LayerAddOn } from '../http/layer.js';
import { isUrgent } from '../http/urgent.js';
import { attempt } from './attempt.js';
import { followToken } from './cancel.js';
import { headersOf, targetOf } from './config.js';
import type { CallContext, History } from './context.js';
import type { Dispatcher } from './dispatcher.js';
import type { Interceptors } from './interceptors.js';
import { SavedRequest } from './saved-request.js';
import type { Config } from './types.js';

/** An instance with retries attached. */
export interface Client {
  readonly instance: AxiosInstance;
  readonly policyFor: (retry: unknown) => HttpPolicy;
  readonly sharedRateLimit: LayerAddOn;
}

/** One axios call, as the loop and the layers see it. */
export class AxiosHost implements HttpHost, CallContext {
  readonly state: RetryState = { attempts: 0, history: [] };
  readonly instance: AxiosInstance;
  readonly sharedRateLimit: LayerAddOn;
  readonly saved: SavedRequest;
  readonly history: History;
  readonly isUrgent: boolean;
  readonly signal: Signal | undefined;
  private readonly cancelToken: Config['cancelToken'];

  constructor(
    client: Client,
    policy: HttpPolicy,
    config: Config,
    readonly interceptors: Interceptors,
    readonly dispatcher: Dispatcher,
  ) {
    this.instance = client.instance;
    this.sharedRateLimit = client.sharedRateLimit;
    this.signal = config.signal;
    this.cancelToken = config.cancelToken;
    this.isUrgent = isUrgent(config.signal);
    this.saved = new SavedRequest(config, interceptors.hasPerCall);
    this.history = { firstTarget: targetOf(config), key: '' };

    const key = newKey(policy, config.method ?? 'get', config.headers);
    if (key) writeKey(headersOf(this.saved.forHooks()), key);
  }

  get baseUrl(): string | undefined {
    // It may be a `URL` object, though axios's typings don't say so.
    return this.instance.defaults.baseURL?.toString();
  }

  follow(scope: Scope): void {
    if (this.signal) scope.follow(this.signal);
    if (this.cancelToken) followToken(scope, this.cancelToken);
    scope.onClose(() => this.history.scope?.close());
  }

  nextRequest(): HttpRequest {
    return {
      target: this.state.attempts === 0 ? this.history.firstTarget : targetOf(this.saved.settings),
      forUser: () => this.eventConfig(),
      canResendBody: () => !isSingleUse(this.saved.data.current),
      checks: [],
    };
  }

  send(request: HttpRequest, call: HttpCall): Promise<HttpReport> {
    call.scope.throwIfCancelled();
    call.countAttempt();
    return awaitReport(attempt(this, call, request), call.scope);
  }

  eventConfig(): Config {
    return Object.assign(this.saved.forHooks(), { retryState: this.state });
  }

  acceptEdits(): void {
    this.saved.acceptEdits();
  }

  createError(code: string, message: string): Error {
    return new axios.AxiosError(message, code, this.configForError());
  }

  /** axios's usual error for a call that was cancelled, or its timeout error for one that met the deadline. */
  cancelError({ reason, error }: Cancellation): unknown {
    if (reason !== 'aborted')
      return this.createError('ETIMEDOUT', error instanceof Error ? error.message : '');
    // A cancel token's reason is axios's error already.
    if (axios.isCancel(error)) return error;
    return Object.assign(new axios.CanceledError(), { config: this.configForError() });
  }

  /** The request, fit to be sent again as a new call. That call has this one's idempotency key. */
  private configForError(): Config {
    const config = { ...this.eventConfig() };
    const { key } = this.history;
    if (key && readKey(config.headers) !== key) writeKey(headersOf(config), key);
    return config;
  }
}
