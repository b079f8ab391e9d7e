// What the two HTTP entry points have in common, and all that an add-on can do with them.
import { releaseResult, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import { Call, restartCount } from '../core/call.js';
import type { Cancellation, CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { runCall } from '../core/loop.js';
import type { Policy } from '../core/policy.js';
import type { RetryErrorCode, StopReason } from '../core/types.js';
import { assertUnsent } from './body.js';
import type { HttpResult, Target } from './result.js';
import type { RetryRecord } from './retry-record.js';
import type { PageWrite } from './superseded.js';
import type { AddOn } from './types.js';
import { publicUrlOf } from './url.js';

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

/** The next attempt, before it has been made. An add-on that wants more of it passes on a new one. */
export interface PendingRequest {
  readonly target: Target;
  /** Edits the attempt's own copy of the request, before the per-attempt interceptors see it. */
  readonly edit: ((request: UserRequest) => void) | undefined;
  /** Runs just before sending. It may delay the attempt by returning a promise, or stop it by throwing. */
  readonly check: ((outgoing: OutgoingRequest) => Promise<void> | undefined) | undefined;
}

export type Send = (pending: PendingRequest) => Promise<HttpResult>;

/** Makes one attempt of a call, and classifies it. */
export type SendAttempt<Kind> = (call: Kind, pending: PendingRequest) => Promise<HttpResult>;

/** Which entry point a call is of, and what add-ons need to know of that one. */
export type EntryPoint =
  | {
      readonly name: 'axios';
      /** The `baseURL` in the instance's defaults. */
      readonly baseUrl: string | undefined;
      /** If so, time may pass between the making of the call and its first attempt. */
      readonly hasPerCallInterceptors: boolean;
    }
  | { readonly name: 'fetch'; readonly init: RequestInit };

/** What a call has from the tick in which it is made. With axios, no interceptor has run by then. */
export interface CallStart {
  readonly entryPoint: EntryPoint;
  readonly record: RetryRecord;
  readonly scope: CancelScope;
}

/** A call in that tick, as the add-ons hear of it. Per-call interceptors may yet change these three. */
export interface NewCall extends CallStart {
  readonly policy: HttpPolicy;
  readonly signal: Signal | undefined;
  readonly url: string;
}

export function tellAddOns(call: NewCall): void {
  for (const addOn of call.policy.use) addOn.onCallMade?.(call);
}

/** An add-on, as a call knows it. The code that combines add-ons is bundled with them, so any one can apply them all. */
export interface SendWrapper extends AddOn {
  applyAddOns(send: Send, call: HttpCall): Send;
  /** Hears of each call in the tick in which it is made. It must not throw. */
  readonly onCallMade?: (call: NewCall) => void;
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

export abstract class HttpCall extends Call<HttpPolicy> implements CallStart {
  declare lastResult: HttpResult | undefined;
  readonly entryPoint: EntryPoint;
  readonly record: RetryRecord;
  /** The caller's own signal. */
  abstract readonly signal: Signal | undefined;
  /** Set for a write in a page, which a newer one can supersede. */
  pageWrite: PageWrite | undefined;
  /** The streams that `body()` has made. */
  private sentStreams: WeakSet<object> | undefined;
  /** Set once the call is running. */
  private sendAttempt!: SendAttempt<never>;

  constructor(policy: HttpPolicy, { entryPoint, record, scope }: CallStart) {
    super(policy, scope);
    this.entryPoint = entryPoint;
    this.record = record;
  }

  /** Where the request goes, before any add-on or per-attempt interceptor has changed it. */
  abstract target(): Target;

  /** The request, at the same point. */
  abstract request(): UserRequest;

  /** Whether the body is known to be one that can be sent more than once. */
  abstract hasReplayableBody(): boolean;

  /** An error of the kind that this entry point's callers expect. */
  abstract createError(code: RetryErrorCode | 'ETIMEDOUT' | 'ERR_BAD_RESPONSE', message: string): Error;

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

  override logLabel(): string {
    const { method, url } = this.lastResult?.target ?? this.target();
    return `${method.toUpperCase()} ${publicUrlOf(url)}`;
  }

  /** Without a response, the server has asked for nothing. */
  override mayHaveServerWait({ status }: AttemptResult): boolean {
    return status !== undefined;
  }

  override summaryOf(result: HttpResult, outcome: Outcome): HttpResult {
    return { target: result.target, ...super.summaryOf(result, outcome) };
  }

  /** Starts the deadline, and lets the caller cancel the call. */
  start(): this {
    this.followCaller(this.scope);
    this.scope.setDeadline(this.policy.deadline);
    return this;
  }

  /**
   * Runs the call in the loop (`core/loop.ts`), which uses `sendAttempt` for each attempt, by way of the add-ons.
   * `firstAttempt` is one that is under way already.
   */
  run<Kind extends HttpCall>(
    this: Kind,
    sendAttempt: SendAttempt<Kind>,
    firstAttempt?: HttpResult | Promise<HttpResult>,
  ): Promise<Outcome> {
    this.sendAttempt = sendAttempt;
    const sendNow: Send = async (pending) => {
      if (!firstAttempt) this.startAttempt();
      const attempt = firstAttempt ?? sendAttempt(this, pending);
      firstAttempt = undefined;
      return await this.scope.race(attempt, releaseResult);
    };
    const send = this.policy.use[0]?.applyAddOns(sendNow, this) ?? sendNow;
    return runCall(this, () => send({ target: this.target(), edit: undefined, check: undefined }));
  }

  /** Runs a new call for the same request. It goes on with this one's record, and counts one attempt as made. */
  runAgain(policy: HttpPolicy, scope: CancelScope): Promise<Outcome> {
    const call = this.fork(policy, { entryPoint: this.entryPoint, record: this.record, scope });
    restartCount(call);
    // A fork is of the same class, so the same function can send its attempts.
    return call.start().run(this.sendAttempt as SendAttempt<HttpCall>);
  }

  /** A body from the `body` option. It throws if that has a stream in it which an earlier attempt has read. */
  async makeBody(): Promise<unknown> {
    const body = await this.policy.body?.();
    assertUnsent(body, (this.sentStreams ??= new WeakSet()));
    return body;
  }

  /** A new call for the same request. */
  protected abstract fork(policy: HttpPolicy, start: CallStart): HttpCall;
}
