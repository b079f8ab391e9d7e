import { addCause, fieldOf } from '../../core/errors.js';
import type { HttpCall, HttpReport, Plan, Send } from '../../http/call.js';
import { UNAUTHORIZED } from '../../http/idempotency.js';
import { bufferAndClose } from '../buffer-body.js';
import { STAGES, withCheck, type Layer } from '../layers.js';
import { withProtectedBody } from '../response-body.js';
import { redirectOf } from '../transport.js';
import type { CallCredentials } from './call-credentials.js';
import type { Settings } from './identity.js';
import type { Reading } from './next-step.js';
import type { Origins } from './origins.js';
import type { Refresh } from './refreshes.js';

/** The most that is kept of a refusal's streamed body, while its call waits for a refresh. */
const MOST_KEPT = 1024 * 1024;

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
    private readonly withToken: (plan: Plan, token: string | undefined) => Plan,
  ) {}

  get layers(): Layer[] {
    return [
      { stage: STAGES.account, send: (plan, next) => this.begin(plan, next) },
      { stage: STAGES.credentials, send: (plan, next) => this.send(plan, next) },
    ];
  }

  private async begin(plan: Plan, next: Send): Promise<HttpReport> {
    if (this.hasBegun || !this.origins.mayInclude(plan.target.url)) return next(plan);
    this.hasBegun = true;
    this.firstReading = await this.credentials.readFirst();
    // The layers between here and `send` pass an attempt on at once, unless they queue it. So `send` finds the reading
    // only if it is still fresh.
    const sending = next(plan);
    this.firstReading = undefined;
    return await sending;
  }

  private async send(plan: Plan, next: Send): Promise<HttpReport> {
    const { credentials, replay } = this;
    this.replay = undefined;
    if (!this.origins.mayInclude(plan.target.url)) return next(this.withToken(plan, undefined));

    const sent = await credentials.forAttempt(this.firstReading);
    const authorised = this.withToken(plan, sent.token);
    const checkAccount = () => credentials.checkAccount();
    let report = await next(this.settings.account ? withCheck(authorised, checkAccount) : authorised);
    if (!this.isFromOurServer(report)) return report;

    try {
      if (this.settings.expired) report = withProtectedBody(report);
      if (!(await this.isExpired(report))) {
        if (report.verdict !== 'transient') credentials.noteAccepted(sent);
        return report;
      }
      if (!replay) return await this.answerRefusal(sent, report);
      if (replay.awaited) replay.awaited.wasReplayRefused = true;
      return { ...report, stopReason: 'not-retryable' };
    } catch (error) {
      report.release?.();
      throw error;
    }
  }

  /** Whether there is an answer, from an allowed origin, that no interceptor has already recovered from. */
  private isFromOurServer(report: HttpReport): boolean {
    const { status, target, isFinal } = report;
    if (status === undefined || isFinal) return false;
    return this.origins.includes(target.url) && this.origins.includes(redirectOf(report) ?? target.url);
  }

  private async isExpired({ status, response, rawResponse }: HttpReport): Promise<boolean> {
    const { expired } = this.settings;
    return expired
      ? Boolean(await this.call.scope.race(expired(rawResponse ?? response)))
      : status === UNAUTHORIZED;
  }

  /** Asks for a replay if the credentials can be renewed. Otherwise the refusal stands. */
  private async answerRefusal(sent: Reading, refusal: HttpReport): Promise<HttpReport> {
    // If the deadline comes meanwhile, this is its cause.
    this.call.lastReport = refusal;
    // The refresh may need the very socket that this response holds.
    const report = withProtectedBody(await bufferAndClose(refusal, this.call, MOST_KEPT));
    const { renewed, awaited, cause } = await this.credentials.renew(
      sent,
      report.rawResponse ?? report.response,
    );
    if (!renewed) {
      addCause(report.outcome.error, cause);
      // An interceptor may have put an error of its own in that one's place, perhaps with that one as its cause.
      if (!fieldOf(report.delivered?.error, 'cause')) addCause(report.delivered?.error, cause);
      return report;
    }
    this.replay = { awaited };
    // `expired` says that the server did nothing else, so its answer is evidence wherever a 401 is.
    const wasNotApplied = report.wasNotApplied === true || report.isOwnAnswer?.();
    // The verdict is final, so that `shouldRetry` isn't asked about it.
    return { ...report, verdict: 'transient', isFinal: true, repeatAtOnce: true, wasNotApplied };
  }
}
