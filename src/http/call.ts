// What the two HTTP entry points have in common, and all that an add-on can do with them.
import { releaseResult, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import { Call } from '../core/call.js';
import type { Cancellation, CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { runCall } from '../core/loop.js';
import type { Policy } from '../core/policy.js';
import { pauseWhileOffline } from '../core/sleep.js';
import type { RetryErrorCode, StopReason } from '../core/types.js';
import { andThen } from '../core/values.js';
import { watchStreams } from '../node/index.js';
import { AccountGuard, authorizationOf, refusesCredentials, type IsSameUser } from './account-guard.js';
import { assertUnsent, streamsIn } from './body.js';
import { isRead } from './methods.js';
import { isPage } from './page.js';
import type { HttpResult, Target } from './result.js';
import type { RetryRecord } from './retry-record.js';
import type { AddOn } from './types.js';
import { publicUrlOf } from './url.js';
import { warnIfOverruled } from './warning.js';
import type { Write } from './write-order.js';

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
  /** Says that a change of the `Authorization` header is no change of user. */
  readonly isSameUser: IsSameUser | undefined;
  /** If several servers have the same data, it gives one URL for all the copies of a resource. */
  readonly canonicalUrl: ((url: string) => string) | undefined;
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

/** A call in that tick, as the add-ons hear of it. Per-call interceptors may yet change its options, its signal and its URL. */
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
}

/** The options of an HTTP call, checked and with the defaults filled in. */
export interface HttpPolicy extends Policy {
  readonly statusCodes: readonly number[];
  readonly methods: readonly string[];
  readonly idempotent?: boolean | ((request: unknown) => unknown);
  readonly idempotencyKey?: boolean | (() => string);
  readonly ordered?: boolean;
  readonly use: readonly SendWrapper[];
  readonly body?: () => unknown;
  /** The time allowed for each attempt. */
  readonly timeout?: number;
  /** Not an option. It says that the request itself has set a number of retries. */
  readonly hasOwnRetries?: boolean;
}

export abstract class HttpCall extends Call<HttpPolicy> implements CallStart {
  declare lastResult: HttpResult | undefined;
  readonly entryPoint: EntryPoint;
  readonly record: RetryRecord;
  /** The caller's own signal. */
  abstract readonly signal: Signal | undefined;
  /** Set for an ordered write, which a newer one can supersede. */
  write: Write | undefined;
  private accountGuard: AccountGuard | undefined;
  /** Set while we are holding back a body that has streams. */
  throwIfBodyFailed: (() => void) | undefined;
  /** The streams that `body()` has made. */
  private sentStreams: WeakSet<object> | undefined;
  /** Set once the call is running. */
  sendAttempt!: SendAttempt<never>;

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

  /** A new call of the same class, for the same request. */
  abstract fork(policy: HttpPolicy, start: CallStart): HttpCall;

  /** Cancels a scope when the caller cancels the call. */
  followCaller(scope: CancelScope): void {
    if (this.signal) scope.follow(this.signal);
  }

  /**
   * Whether the next attempt must get its token before any queue holds it. A write's first attempt must, or it could
   * go as whoever signs in meanwhile. A retry needn't, since the account guard compares it with the attempt before.
   */
  getsTokenBeforeQueueing(): boolean {
    return (
      this.record.attempts === 0 && !isRead(this.target().method) && (this.write !== undefined || isPage())
    );
  }

  /** A retry waits for its turn here, before the interceptors, so that it holds no slot of a limiter meanwhile. */
  override beforeAttempt(): Promise<void> | undefined {
    if (this.pausesAfterInterceptors()) return undefined;
    return andThen(super.beforeAttempt(), () => this.write?.waitForTurn());
  }

  /**
   * The last step before an attempt is sent, which may delay it or throw. `authorization` is that header as it was before
   * the add-ons and the per-attempt interceptors.
   */
  checkOutgoing(
    outgoing: OutgoingRequest,
    authorization: string,
    pending?: PendingRequest,
  ): Promise<void> | undefined {
    const { write } = this;
    const { method, url } = outgoing.target;
    const { headers } = outgoing.request;
    write?.setUrl(pending?.canonicalUrl?.(url) ?? url, method, headers);
    const waiting = andThen(pending?.check?.(outgoing), () => write?.waitForTurn());
    return andThen(waiting, (): undefined => {
      this.scope.throwIfCancelled();
      this.throwIfBodyFailed?.();
      if (isRead(method)) return undefined;
      const next = { given: authorization, sent: authorizationOf(outgoing.request) };
      if (!(this.accountGuard ??= new AccountGuard()).allows(next, this.lastResult, pending?.isSameUser)) {
        const message =
          'The request was not retried, because its Authorization header may now be that of another user';
        throw this.createError('ERR_ACCOUNT_CHANGED', message);
      }
      return undefined;
    });
  }

  override beforeRetry(result: HttpResult): void {
    const wasTurnedAway = refusesCredentials(result) || result.isRateLimited === true || result.wasNotApplied;
    this.write?.hold({ wasTurnedAway });
  }

  override noteQueued(): void {
    super.noteQueued();
    this.write?.hold();
  }

  override mayNeedCause(): boolean {
    return super.mayNeedCause() || this.write !== undefined;
  }

  override startAttempt(): void {
    super.startAttempt();
    this.record.addAttempt();
  }

  override noteRetry(result: AttemptResult, delay: number): void {
    this.record.addRetry(result, delay);
  }

  override noteGiveUp(reason: StopReason): void {
    const { lastResult, wasToldToRetry, policy } = this;
    this.record.setStopReason(reason);
    if (lastResult && (wasToldToRetry || policy.hasOwnRetries)) warnIfOverruled(this, lastResult, reason);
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
    return runCall(this, () => {
      const check = this.pausesAfterInterceptors() ? () => pauseWhileOffline(this) : undefined;
      return send({
        target: this.target(),
        edit: undefined,
        check,
        isSameUser: undefined,
        canonicalUrl: undefined,
      });
    });
  }

  /** A body from the `body` option. It throws if that has a stream in it which an earlier attempt has read. */
  async makeBody(): Promise<unknown> {
    const body = await this.policy.body?.();
    const streams = streamsIn(body);
    assertUnsent(streams, (this.sentStreams ??= new WeakSet()));
    this.throwIfBodyFailed = watchStreams(streams);
    return body;
  }

  /** Whether the pause for a browser that is offline is left out of `beforeAttempt`, to be the attempt's first check. */
  private pausesAfterInterceptors(): boolean {
    return this.policy.waitForOnline > 0 && this.getsTokenBeforeQueueing();
  }
}
