import type { Outcome } from './outcome.js';
import type { StopReason } from './public-types.js';

/** Where an attempt went. */
export interface Target {
  readonly method: string;
  readonly url: string;
  /** A Unix socket, which is the real server whatever the URL says. */
  readonly socketPath?: string | undefined;
}

/** The facts about one attempt, and all that the loop knows of it. An add-on that disagrees returns a new report. */
export interface Report {
  /** What the attempt got. The hooks see this. */
  readonly outcome: Outcome;
  /** What the caller gets if the call ends here, where that differs from `outcome`. */
  readonly delivered?: Outcome | undefined;

  /** The answer to "is it transient?", which the hooks can overrule unless it is final. */
  readonly verdict: 'success' | 'transient' | 'permanent';
  readonly isFinal?: boolean | undefined;
  /** The call ends here for this reason, whatever the verdict. */
  readonly stopReason?: StopReason | undefined;

  /** Applying it twice is harmless. This, or `wasNotApplied`, makes an attempt safe to repeat. */
  readonly isIdempotent?: boolean | undefined;
  /** There is evidence that the server didn't apply it. */
  readonly wasNotApplied?: boolean | undefined;
  /** Whether the body can be sent again; yes, if absent. */
  readonly canResendBody?: (() => boolean | Promise<boolean>) | undefined;

  /** The wait that the server asked for. */
  readonly serverWait?: number | undefined;
  /** The wait before the next attempt, in place of the backoff and the server's wait. */
  readonly delay?: number | undefined;
  /** The next attempt needs no wait, and uses no retry. */
  readonly repeatAtOnce?: boolean | undefined;

  readonly target?: Target | undefined;
  /** It was stopped before anything left. */
  readonly isUnsent?: boolean | undefined;
  /** The server's answer, if there was one. */
  readonly response?: unknown;
  /** A copy of it from before any response interceptors ran, since they may edit it in place. */
  readonly rawResponse?: unknown;
  readonly status?: number | undefined;
  /** The body of axios's response as the adapter gave it, if that is a stream. */
  readonly stream?: object | undefined;
  /** A short name for a failure that no status explains. */
  readonly code?: string | undefined;
  /** The server refused it for coming too fast. */
  readonly isRateLimited?: boolean | undefined;
  /** What the user's `idempotent` option said of it. */
  readonly declaredIdempotent?: boolean | undefined;
  /** Whether the answer is to this very request, as far as the transport shows, and not to a redirect of it. */
  readonly isOwnAnswer?: (() => boolean) | undefined;

  /** Frees what a discarded outcome holds, such as a socket. */
  readonly release?: ((options?: { readonly unlessBeingRead: boolean }) => void) | undefined;
  /** Undoes whatever protected the outcome from the hooks, before it is delivered. */
  readonly beforeDelivery?: (() => void) | undefined;
}

/** Whether the server did its job. Such an attempt is retried only by a call that polls. */
export const isGoodAnswer = ({ verdict, status = 0 }: Report): boolean =>
  verdict === 'success' && status < 300;

export const releaseReport = (report: Report): void => report.release?.();
