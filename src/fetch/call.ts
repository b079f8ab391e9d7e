import { settle, type Outcome, type Target } from '../core/attempt-result.js';
import type { Cancellation, CancelScope } from '../core/cancel-scope.js';
import { getProperty } from '../core/values.js';
import { errorWithinTick, keepAbortLinked } from '../http/abort.js';
import { isSingleUse } from '../http/body.js';
import {
  HttpCall,
  type HttpPolicy,
  type HttpResult,
  type OutgoingRequest,
  type RequestPlan,
} from '../http/call.js';
import { askIdempotent } from '../http/idempotency.js';
import type { RetryRecord } from '../http/retry-record.js';
import { isStream, release } from '../http/streams.js';
import { skipMemo } from '../node/index.js';
import { resultOf } from './classify.js';
import { argumentsFor, type Init, type SavedFetch } from './saved-request.js';
import type { Fetch, FetchRequestInfo } from './types.js';

/** One call of a wrapped fetch. */
export class FetchCall extends HttpCall {
  readonly signal: AbortSignal | undefined;
  /** Whether fetch has been given the request, and with it the job of closing its body. */
  hasSent = false;

  constructor(
    policy: HttpPolicy,
    private readonly fetch: Fetch,
    readonly saved: SavedFetch,
    scope: CancelScope,
    record?: RetryRecord,
  ) {
    super(policy, scope, record);
    this.signal = saved.signal;
  }

  fork(policy: HttpPolicy, scope: CancelScope): FetchCall {
    const call = new FetchCall(policy, this.fetch, this.saved, scope, this.record);
    call.hasSent = this.hasSent;
    return call;
  }

  target(): Target {
    const { method, url } = this.saved;
    return { method, url };
  }

  request(): FetchRequestInfo {
    const { url, method, headers, init } = this.saved;
    return { url, method, headers: new Headers(headers), body: init.body };
  }

  hasReplayableBody(): boolean {
    return !this.saved.bufferedBody && !isSingleUse(this.saved.init.body);
  }

  createError(code: string, message: string): Error {
    return Object.assign(new Error(message), { code });
  }

  /**
   * A request whose signal had aborted before the call is left to fetch, which sends nothing. It refuses bad
   * arguments first, and closes the body.
   */
  override async cancelError(cancellation: Cancellation): Promise<unknown> {
    const { saved } = this;
    const error = super.cancelError(cancellation);
    if (!saved.wasAbortedAlready) return error;
    return (await errorWithinTick(settle(() => this.callFetch(saved.url, {})))) ?? error;
  }

  protected async attempt(plan: RequestPlan): Promise<HttpResult> {
    const { saved, policy } = this;
    const { target, edit, check } = plan;
    const isRepeat = this.hasSent;
    const changes: Init & OutgoingRequest['overrides'] = {};
    // It may take a while, so it comes before the add-ons' last checks.
    const madeBody = policy.body && (await this.makeBody());
    let request: FetchRequestInfo | undefined;
    if (edit ?? check) {
      request = this.request();
      edit?.(request);
      try {
        const checking = check?.({ target, request, overrides: changes });
        if (checking) await checking;
      } catch (error) {
        release(madeBody);
        return { outcome: { error }, kind: 'permanent', wasNotApplied: true, isUnsent: true, target };
      }
      if (!saved.hasSameHeaders(request)) changes.headers = saved.inCallersForm(request.headers);
    }
    const declaredIdempotent = askIdempotent(policy, () => request ?? this.request());

    if (policy.body) Object.assign(changes, { body: madeBody, duplex: 'half' });
    const hasMoved = target.url !== saved.url;
    const resend =
      saved.bufferedBody && (isRepeat || hasMoved)
        ? await saved.bufferedBody.forAttempt(hasMoved)
        : undefined;
    Object.assign(changes, resend?.init);

    const { url, method, headers, hasKey, followsRedirects } = saved;
    this.scope.throwIfCancelled();
    this.pageWrite?.noteSent({ url, method, headers, declaredIdempotent });
    const outcome = await this.send(target.url, changes, resend?.request);
    const attempted = { target, method, hasKey, isRepeat, declaredIdempotent, followsRedirects, madeBody };
    return {
      ...resultOf(outcome, policy, attempted),
      canResendBody: () =>
        saved.bufferedBody?.isAvailable() ?? (policy.body !== undefined || this.hasReplayableBody()),
    };
  }

  /** Calls fetch, and stops waiting at the timeout even if that fetch ignores its signal. */
  private async send(url: string, changes: Init, request: Request | undefined): Promise<Outcome> {
    const { saved } = this;
    const { timeout = Infinity, deadline } = this.policy;
    const scope = this.scope.child(timeout);
    const needsOwnSignal = Math.min(timeout, deadline) < Infinity && !saved.isBrowserMade;
    if (this.hasSent && !saved.isBrowserMade) {
      // Next.js would answer a repeated GET from memory. Beside a URL, a signal is enough to stop that.
      Object.assign(
        changes,
        saved.request ? skipMemo(saved.method) : { signal: saved.signal ?? scope.signal },
      );
    }
    if (needsOwnSignal) changes.signal = scope.signal;

    const outcome = await settle(() => {
      this.scope.throwIfCancelled();
      return scope.race(this.callFetch(url, changes, request), (late) => release(getProperty(late, 'body')));
    });
    scope.close();
    const body = getProperty(outcome.value, 'body');
    if (needsOwnSignal && isStream(body)) keepAbortLinked(body, scope, saved.signal);
    return outcome;
  }

  private callFetch(url: string, changes: Init, request?: Request): Promise<Response> {
    this.hasSent = true;
    // Called as a method, a browser's fetch would refuse its `this`.
    return this.fetch.apply(undefined, argumentsFor(this.saved, url, changes, request));
  }
}
