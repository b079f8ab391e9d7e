import axios, { type AxiosInstance, type AxiosResponse, type CancelToken } from 'axios';
import { hasFailed, unwrap, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import type { Cancellation, CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { errorWithinTick } from '../http/abort.js';
import { HttpCall, type CallStart, type HttpPolicy } from '../http/call.js';
import { isAxiosCancel } from '../http/network-errors.js';
import type { Target } from '../http/result.js';
import { followToken } from './cancellation.js';
import { configHoldersOf, targetOf } from './config.js';
import type { SavedRequest } from './saved-request/saved-request.js';
import type { Config } from './types.js';
import { withKey, type UserInterceptors } from './user-interceptors.js';

/** What the attempts of one request share, even those of a later call that resumes its download. */
interface RequestContext {
  readonly instance: AxiosInstance;
  readonly interceptors: UserInterceptors;
  readonly saved: SavedRequest;
  /** The caller's own. */
  readonly signal: Signal | undefined;
  readonly cancelToken: CancelToken | undefined;
  /** The URL for which each `runWhen` was first asked. */
  readonly firstUrl: string;
  /** The config that the per-call interceptors know, if there are any. */
  readonly perCallConfig: Config | undefined;
  /** The first idempotency key that was sent, or the empty string. */
  key: string;
  /** The outcome of the attempt that the adapter has. After an abort, it has axios's own error. */
  inFlight: Promise<Outcome> | undefined;
  /** The last attempt's scope. It stays open through the wait, since a signal that an interceptor set can end that too. */
  attemptScope: CancelScope | undefined;
}

/** One call through an axios instance. */
export class AxiosCall extends HttpCall {
  readonly signal: Signal | undefined;

  constructor(
    policy: HttpPolicy,
    start: CallStart,
    readonly context: RequestContext,
  ) {
    super(policy, start);
    this.signal = context.signal;
  }

  target(): Target {
    return targetOf(this.context.saved.settings);
  }

  request(): Config {
    return this.context.saved.forHooks(this.record.state);
  }

  override eventFields({ outcome, status }: AttemptResult): object {
    const config = this.request();
    if (hasFailed(outcome)) return { config };
    // axios resolves with nothing but a response.
    const response = outcome.value as AxiosResponse;
    const message = `Request failed with status code ${status}`;
    return {
      config,
      error: new axios.AxiosError(message, 'ERR_BAD_RESPONSE', response.config, response.request, response),
    };
  }

  /** Takes over what `onRetry` has done to the event's config. */
  override noteRetry(result: AttemptResult, delay: number): void {
    this.context.saved.acceptEdits();
    super.noteRetry(result, delay);
  }

  hasReplayableBody(): boolean {
    return this.context.saved.isReplayable();
  }

  override followCaller(scope: CancelScope): void {
    const { context } = this;
    super.followCaller(scope);
    if (context.cancelToken) followToken(scope, context.cancelToken);
    scope.onClose(() => context.attemptScope?.close());
  }

  createError(code: string, message: string): Error {
    return new axios.AxiosError(message, code, this.configForError());
  }

  /** axios's usual error for a call that was aborted, or its timeout error for one that met the deadline. */
  override async cancelError(cancellation: Cancellation): Promise<unknown> {
    const { reason, error } = cancellation;
    if (reason === 'deadline') return this.createError('ETIMEDOUT', readError(error).message);
    if (reason !== 'aborted') return super.cancelError(cancellation);
    const { inFlight } = this.context;
    const ownError = inFlight && (await errorWithinTick(inFlight));
    // A cancel token's reason is axios's error already.
    return (
      [ownError, error].find(isAxiosCancel) ??
      Object.assign(new axios.CanceledError(), { config: this.configForError() })
    );
  }

  /** Ends the call. It returns or throws what the per-call response interceptors, and then the caller, get. */
  deliver(outcome: Outcome): unknown {
    const { perCallConfig } = this.context;
    this.scope.close();
    if (perCallConfig) restoreConfig(perCallConfig, configHoldersOf(outcome, this.record.state));
    return unwrap(outcome);
  }

  fork(policy: HttpPolicy, start: CallStart): AxiosCall {
    return new AxiosCall(policy, start, this.context);
  }

  /** The request, fit to be sent again as a new call. That call has this one's idempotency key. */
  private configForError(): Config {
    return withKey({ ...this.request() }, this.context.key);
  }
}

/** Gives the caller's response or error the config object that the per-call interceptors know, as it was last sent. */
function restoreConfig(known: Config, holders: { config: Config }[]): void {
  const sent = holders[0]?.config;
  if (!sent || !Object.isExtensible(known)) return;
  for (const key in known) if (!(key in sent)) Reflect.deleteProperty(known, key);
  Object.assign(known, sent);
  for (const holder of holders) Reflect.set(holder, 'config', known);
}
