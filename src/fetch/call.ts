import { settle } from '../core/attempt-result.js';
import type { Cancellation } from '../core/cancel-scope.js';
import { errorWithinTick } from '../http/abort.js';
import { isSingleUse } from '../http/body.js';
import { HttpCall, type CallStart, type HttpPolicy } from '../http/call.js';
import type { Target } from '../http/result.js';
import { argumentsFor, type Init, type SavedFetch } from './saved-request.js';
import type { Fetch, FetchRequestInfo } from './types.js';

/** One call of a wrapped fetch. */
export class FetchCall extends HttpCall {
  readonly signal: AbortSignal | undefined;
  /** Whether fetch has been given the request, and with it the job of closing its body. */
  hasSent = false;

  constructor(
    policy: HttpPolicy,
    start: CallStart,
    private readonly fetch: Fetch,
    readonly saved: SavedFetch,
  ) {
    super(policy, start);
    this.signal = saved.signal;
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

  callFetch(url: string, changes: Init, request?: Request): Promise<Response> {
    this.hasSent = true;
    // Called as a method, a browser's fetch would refuse its `this`.
    return this.fetch.apply(undefined, argumentsFor(this.saved, url, changes, request));
  }

  fork(policy: HttpPolicy, start: CallStart): FetchCall {
    const call = new FetchCall(policy, start, this.fetch, this.saved);
    call.hasSent = this.hasSent;
    return call;
  }
}
