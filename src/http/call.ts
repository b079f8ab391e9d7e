// What the two HTTP entry points have in common, and all that an add-on can do with them.
import { releaseResult, type AttemptResult, type Outcome, type Target } from '../core/attempt-result.js';
import { Call } from '../core/call.js';
import type { Cancellation, CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { runCall } from '../core/loop.js';
import type { Policy } from '../core/policy.js';
import type { RetryErrorCode, StopReason } from '../core/types.js';
import { assertUnsent } from './body.js';
import { RetryRecord } from './retry-record.js';
import type { PageWrite } from './superseded.js';
import type { AddOn } from './types.js';
import { MAX_LABEL_LENGTH, publicUrlOf } from './url.js';

/** A request as the user's own functions know it: an axios config, or the `FetchRequestInfo` of `wrapFetch`. */
export interface UserRequest {
  url?: string | undefined;
  headers: object;
}

/** An attempt that the per-attempt interceptors have finished with. */
export interface OutgoingRequest {
  readonly target: Target;
  readonly request: UserRequest;
  /** Settings for axios's adapter or for fetch, which interceptors and the caller never see. */
  readonly overrides: Record<string, unknown>;
}

/** What the next attempt is to be. An add-on that wants more of it passes on a new plan. */
export interface RequestPlan {
  readonly target: Target;
  /** Edits the attempt's own copy of the request, before the per-attempt interceptors see it. */
  readonly edit: ((request: UserRequest) => void) | undefined;
  /** Runs just before sending. It may delay the attempt by returning a promise, or stop it by throwing. */
  readonly check: ((outgoing: OutgoingRequest) => Promise<void> | undefined) | undefined;
}

/** The result of an HTTP attempt always says where the request really went. */
export type HttpResult = AttemptResult & { readonly target: Target };

export type Send = (plan: RequestPlan) => Promise<HttpResult>;

/** What is known of a call in the tick in which it is made. With axios, no interceptor has run yet. */
export interface CallStart {
  /** The call will have this record and this scope. */
  readonly record: RetryRecord;
  readonly scope: CancelScope;
  readonly signal: Signal | undefined;
  readonly policy: HttpPolicy;
  readonly url: string;
  /** The `baseURL` in an axios instance's defaults. */
  readonly baseUrl: string | undefined;
}

/** An add-on, as a call knows it. The code that combines add-ons is bundled with them, so any one can apply them all. */
export interface SendWrapper extends AddOn {
  applyAddOns(send: Send, call: HttpCall): Send;
  /** Hears of each call in the tick in which it is made. It must not throw. */
  readonly onCallMade?: (start: CallStart) => void;
  /** It stops a call whose user has changed, so a token that differs from the last attempt's is no sign of that. */
  readonly checksAccount?: boolean;
}

/** The options of an HTTP call, checked and with the defaults filled in. */
export interface HttpPolicy extends Policy {
  readonly statusCodes: readonly number[];
  readonly methods: readonly string[];
  readonly idempotent?: boolean | ((request: unknown) => unknown);
  readonly idempotencyKey?: boolean | (() => string);
  readonly use: readonly SendWrapper[];
  readonly body?: () => unknown;
  /** The time allowed for each attempt. */
  readonly timeout?: number;
}

export abstract class HttpCall extends Call<HttpPolicy> {
  /** The caller's own signal. */
  abstract readonly signal: Signal | undefined;
  /** Set for a write in a page, which a newer one can supersede. */
  pageWrite: PageWrite | undefined;
  /** The streams that `body()` has made. */
  private sentStreams: WeakSet<object> | undefined;

  constructor(
    policy: HttpPolicy,
    scope: CancelScope,
    readonly record = new RetryRecord(),
  ) {
    super(policy, scope);
  }

  /** Where the request goes, before any add-on or per-attempt interceptor has changed it. */
  abstract override target(): Target;

  /** The request, at the same point. */
  abstract request(): UserRequest;

  /** Whether the body is known to be one that can be sent more than once. */
  abstract hasReplayableBody(): boolean;

  /** An error of the kind that this entry point's callers expect. */
  abstract createError(code: RetryErrorCode | 'ETIMEDOUT' | 'ERR_BAD_RESPONSE', message: string): Error;

  /** A new call for the same request, which goes on with this one's record. */
  abstract fork(policy: HttpPolicy, scope: CancelScope): HttpCall;

  /** Cancels a scope when the caller cancels the call. */
  followCaller(scope: CancelScope): void {
    if (this.signal) scope.follow(this.signal);
  }

  override beforeRetry(): void {
    this.pageWrite?.noteWaiting();
  }

  override startAttempt(): void {
    super.startAttempt();
    this.record.addAttempt();
  }

  override noteRetry(result: AttemptResult, delay: number): void {
    this.record.addRetry(result, delay);
  }

  override noteGiveUp(reason: StopReason): void {
    this.record.setStopReason(reason);
  }

  override cancelError({ reason, error }: Cancellation): unknown {
    return reason === 'superseded' ? this.createError('ERR_SUPERSEDED', readError(error).message) : error;
  }

  override logPrefix(): string {
    const { method, url } = this.lastResult?.target ?? this.target();
    const label = `${method.toUpperCase()} ${publicUrlOf(url)}`;
    return `${label.slice(0, MAX_LABEL_LENGTH)}: `;
  }

  /** Starts the deadline, and lets the caller cancel the call. */
  start(): this {
    this.followCaller(this.scope);
    this.scope.setDeadline(this.policy.deadline);
    return this;
  }

  /** Runs the call in the loop, with each attempt going through its add-ons. The first may be under way already. */
  run(firstAttempt?: Promise<HttpResult>): Promise<Outcome> {
    const sendAttempt: Send = async (plan) => {
      if (!firstAttempt) this.startAttempt();
      const attempt = firstAttempt ?? this.attempt(plan);
      firstAttempt = undefined;
      return await this.scope.race(attempt, releaseResult);
    };
    const send = this.policy.use[0]?.applyAddOns(sendAttempt, this) ?? sendAttempt;
    return runCall(this, () => send({ target: this.target(), edit: undefined, check: undefined }));
  }

  /** Makes one attempt and classifies it. */
  protected abstract attempt(plan: RequestPlan): Promise<HttpResult>;

  /** A body from the `body` option. It throws if that has a stream in it which an earlier attempt has read. */
  protected async makeBody(): Promise<unknown> {
    const body = await this.policy.body?.();
    assertUnsent(body, (this.sentStreams ??= new WeakSet()));
    return body;
  }
}
