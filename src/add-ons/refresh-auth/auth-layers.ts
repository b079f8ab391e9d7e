import { addCause } from '../../core/errors.js';
import { getProperty } from '../../core/values.js';
import type { HttpCall, HttpResult, RequestPlan, Send } from '../../http/call.js';
import { UNAUTHORIZED } from '../../http/idempotency.js';
import { ORDER, withCheck, type Middleware } from '../shared/middleware.js';
import { bufferAndClose, withProtectedBody } from '../shared/response-body.js';
import { redirectOf } from '../shared/transport.js';
import type { CallCredentials } from './call-credentials.js';
import type { Settings } from './identity.js';
import type { Reading } from './next-step.js';
import type { Origins } from './origins.js';
import type { Refresh } from './refreshes.js';

/** The most that is kept of a refusal's streamed body, while its call waits for a refresh. */
const MAX_BUFFERED = 1024 * 1024;

/** What `refreshAuth` does to the attempts of one call. */
export class AuthLayers {
  private hasBegun = false;
  /** What was read when the call began. It serves the first attempt too, unless that has to queue. */
  private firstReading: Reading | undefined;
  /** Set if the next attempt is a replay. */
  private replay: { readonly awaited: Refresh | undefined } | undefined;

  constructor(
    private readonly call: HttpCall,
    private readonly settings: Settings,
    private readonly origins: Origins,
    private readonly credentials: CallCredentials,
    private readonly withToken: (plan: RequestPlan, token: string | undefined) => RequestPlan,
  ) {}

  get middlewares(): Middleware[] {
    return [
      { order: ORDER.account, send: (plan, next) => this.begin(plan, next) },
      { order: ORDER.credentials, send: (plan, next) => this.send(plan, next) },
    ];
  }

  private async begin(plan: RequestPlan, next: Send): Promise<HttpResult> {
    if (this.hasBegun || !this.origins.mayInclude(plan.target.url)) return next(plan);
    this.hasBegun = true;
    this.firstReading = await this.credentials.readFirst();
    // The layers between here and `send` pass an attempt on at once, unless they queue it. So `send` finds the reading
    // only if it is still fresh.
    const sending = next(plan);
    this.firstReading = undefined;
    return await sending;
  }

  private async send(plan: RequestPlan, next: Send): Promise<HttpResult> {
    const { credentials, replay } = this;
    this.replay = undefined;
    if (!this.origins.mayInclude(plan.target.url)) return next(this.withToken(plan, undefined));

    const sent = await credentials.forAttempt(this.firstReading);
    const authorised = this.withToken(plan, sent.token);
    const checkAccount = () => credentials.checkAccount();
    let result = await next(this.settings.account ? withCheck(authorised, checkAccount) : authorised);
    if (!this.isFromOurServer(result)) return result;

    try {
      if (this.settings.expired) result = withProtectedBody(result);
      if (!(await this.isExpired(result))) {
        if (result.kind !== 'transient') credentials.noteAccepted(sent);
        return result;
      }
      if (!replay) return await this.answerRefusal(sent, result);
      if (replay.awaited) replay.awaited.wasReplayRefused = true;
      return { ...result, stopReason: 'not-retryable' };
    } catch (error) {
      result.release?.();
      throw error;
    }
  }

  /** Whether there is an answer, from an allowed origin, that no interceptor has already recovered from. */
  private isFromOurServer(result: HttpResult): boolean {
    const { status, target, wasRecovered } = result;
    if (status === undefined || wasRecovered) return false;
    return this.origins.includes(target.url) && this.origins.includes(redirectOf(result) ?? target.url);
  }

  private async isExpired({ status, response, rawResponse }: HttpResult): Promise<boolean> {
    const { expired } = this.settings;
    return expired
      ? Boolean(await this.call.scope.race(expired(rawResponse ?? response)))
      : status === UNAUTHORIZED;
  }

  /** Asks for a replay if the credentials can be renewed. Otherwise the refusal stands. */
  private async answerRefusal(sent: Reading, refusal: HttpResult): Promise<HttpResult> {
    // If the deadline comes meanwhile, this is its cause.
    this.call.lastResult = refusal;
    // The refresh may need the very socket that this response holds.
    const result = withProtectedBody(await bufferAndClose(refusal, this.call, MAX_BUFFERED));
    const { renewed, awaited, cause } = await this.credentials.renew(
      sent,
      result.rawResponse ?? result.response,
    );
    if (!renewed) {
      addCause(result.outcome.error, cause);
      // An interceptor may have put an error of its own in that one's place, perhaps with that one as its cause.
      if (!getProperty(result.delivered?.error, 'cause')) addCause(result.delivered?.error, cause);
      return result;
    }
    this.replay = { awaited };
    // `expired` says that the server did nothing else, so its answer is evidence wherever a 401 is.
    const wasNotApplied = result.wasNotApplied === true || result.wasNotRedirected?.();
    // The verdict is final, so that `shouldRetry` isn't asked about it.
    return { ...result, kind: 'transient', isFinal: true, remedy: 'new-credentials', wasNotApplied };
  }
}
