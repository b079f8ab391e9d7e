import { settle, type Outcome } from '../core/outcome.js';
import { awaitReport } from '../core/report.js';
import type { Scope } from '../core/scope.js';
import { shapeOf } from '../core/values.js';
import { assertUnsent, isSingleUse } from '../http/body/single-use.js';
import { isStream, release } from '../http/body/streams.js';
import { askIdempotent } from '../http/idempotency.js';
import type { HttpCall, HttpHost, HttpReport, HttpRequest, LayerAddOn } from '../http/layer.js';
import { outlive } from '../http/outlive.js';
import { isUrgent } from '../http/urgent.js';
import { HttpTarget } from '../http/url.js';
import { argumentsFor, headersFor, type Init } from './arguments.js';
import { reportOn } from './report.js';
import type { SavedFetch } from './saved-fetch.js';
import type { Fetch, FetchRequestInfo } from './types.js';

/** One call of a wrapped fetch, as the loop and the layers see it. */
export class FetchHost implements HttpHost {
  readonly signal: AbortSignal | undefined;
  readonly isUrgent: boolean;
  private hasSent = false;
  /** The streams that `body()` has made. */
  private readonly streams = new WeakSet();

  constructor(
    private readonly fetch: Fetch,
    private readonly saved: SavedFetch,
    readonly sharedRateLimit: LayerAddOn,
  ) {
    this.signal = saved.signal;
    this.isUrgent = isUrgent(saved.signal);
  }

  follow(scope: Scope): void {
    if (this.signal) scope.follow(this.signal);
  }

  nextRequest(): HttpRequest {
    const { method, url, keptBody, init } = this.saved;
    return {
      target: new HttpTarget(method, url),
      forUser: () => this.describe(url),
      canResendBody: () => !keptBody && !isSingleUse(init.body),
      checks: [],
    };
  }

  send(request: HttpRequest, call: HttpCall): Promise<HttpReport> {
    call.scope.throwIfCancelled();
    call.countAttempt();
    return awaitReport(this.attempt(request, call), call.scope);
  }

  createError(code: string, message: string): Error {
    return Object.assign(new Error(message), { code });
  }

  private async attempt(request: HttpRequest, call: HttpCall): Promise<HttpReport> {
    const { saved } = this;
    const { policy } = call;
    const { target } = request;
    const isRepeat = this.hasSent;
    const changes: Init = {};
    const headers = headersFor(saved, request);
    if (headers) changes.headers = headers;
    const forUser = () => this.describe(target.url, headers);
    try {
      for (const check of request.checks) {
        const turn = check({ target, forUser });
        if (turn) await turn;
      }
    } catch (error) {
      return { outcome: { error }, verdict: 'permanent', safeToRepeat: true, wasSent: false, target };
    }
    const declaredIdempotent = askIdempotent(policy, forUser);

    if (policy.body) {
      // fetch itself refuses what isn't a body.
      changes.body = (await policy.body()) as BodyInit;
      changes.duplex = 'half';
      assertUnsent(changes.body, this.streams);
    } else if (saved.keptBody && (isRepeat || target.url !== saved.url)) {
      Object.assign(changes, await saved.keptBody.asInit());
    }

    const timeout = Math.min(policy.timeout ?? Infinity, request.timeout ?? Infinity);
    const scope = call.scope.child(timeout);
    const mayBeCancelled = Math.min(timeout, policy.deadline) < Infinity;
    // In a server component, Next.js answers a repeated GET from memory unless its init has a signal.
    if (isRepeat && !saved.isBrowserMade) changes.signal = saved.signal ?? scope.signal;
    const hasOwnSignal = mayBeCancelled && !saved.isBrowserMade;
    if (hasOwnSignal) changes.signal = scope.signal;
    const outcome = await this.callFetch(argumentsFor(saved, target.url, changes), scope, call);
    scope.close();

    // fetch resolves with nothing but a response.
    const body: unknown = (outcome.result as Response | undefined)?.body;
    if (hasOwnSignal && isStream(body)) outlive(body, scope, saved.signal);
    const releaseMadeBody = () => policy.body && release(changes.body);
    if ('error' in outcome) releaseMadeBody();
    return reportOn(outcome, policy, {
      target,
      isRepeat,
      declaredIdempotent,
      hasKey: saved.hasKey,
      followsRedirects: saved.followsRedirects,
      release: releaseMadeBody,
      canResendBody: () =>
        saved.keptBody?.isWhole() ?? (policy.body !== undefined || !isSingleUse(saved.init.body)),
    });
  }

  /** Calls fetch, and stops waiting at the attempt's timeout even if that fetch ignores its signal. */
  private callFetch(parameters: Parameters<Fetch>, attempt: Scope, call: HttpCall): Promise<Outcome> {
    return settle(() => {
      call.scope.throwIfCancelled();
      this.hasSent = true;
      // Called as a method, a browser's fetch would refuse its `this`.
      const response = Promise.resolve(this.fetch.apply(undefined, parameters));
      return attempt.raceOrDiscard(response, (late) => release(shapeOf<'body'>(late).body));
    });
  }

  private describe(url: string, headers = this.saved.headers): FetchRequestInfo {
    const { method, init } = this.saved;
    return { url, method, headers: new Headers(headers), body: init.body };
  }
}
