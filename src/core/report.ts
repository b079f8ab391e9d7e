import type { Outcome } from './outcome.js';
import type { Scope } from './scope.js';
import type { StopReason } from './types.js';

/** Where an attempt went. */
export interface Target {
  /** The server. Each has a retry budget of its own. */
  readonly origin: string;
  /** One endpoint of that server, which may be down while the others work. */
  readonly route: string;
  /** Its name in a log line. */
  readonly label: string;
}

/** The facts about one attempt, and all that the loop knows of it. A layer that disagrees returns a new report. */
export interface Report {
  /** What the attempt got. The hooks see this. */
  readonly outcome: Outcome;
  /** What the caller gets if the call ends here, where that differs from `outcome`. */
  readonly delivered?: Outcome | undefined;
  /**
   * The answer to "is it transient?". Hooks can overrule all but `outdated`, which means that the attempt
   * carried something that has since been renewed, such as an access token.
   */
  readonly verdict: 'success' | 'transient' | 'permanent' | 'outdated';
  /** Repeating the attempt can't apply it twice. */
  readonly safeToRepeat: boolean;
  /** Whether the body can be sent again; yes, if absent. */
  readonly canResendBody?: (() => boolean | Promise<boolean>) | undefined;

  /** The call ends here for this reason, whatever the hooks say. */
  readonly stopReason?: StopReason | undefined;
  /** The next attempt needs no wait, and uses neither a retry nor the budget. */
  readonly repeatAtOnce?: boolean | undefined;
  /** A layer will hold the next attempt back for this long, in place of the backoff and the budget. */
  readonly pause?: number | undefined;
  /** The wait that the server asked for. */
  readonly serverWait?: number | undefined;
  /** The server did its job, so another attempt, such as a poll, costs the budget nothing. */
  readonly healthy?: boolean | undefined;

  readonly target?: Target | undefined;
  /** The server's answer, if there was one, for events and log lines. */
  readonly response?: unknown;
  readonly status?: number | undefined;
  /** A short name for a failure that no status explains. */
  readonly code?: string | undefined;

  /** Frees what a discarded outcome holds, such as a socket. */
  readonly release?: ((options?: { readonly unlessBeingRead: boolean }) => void) | undefined;
  /** Frees the same, but keeps enough of the outcome to deliver it later. The result takes this report's place. */
  readonly shelve?: ((scope: Scope) => Promise<Report>) | undefined;
  /** Undoes whatever protected the outcome from the hooks, before it is delivered. */
  readonly beforeDelivery?: (() => void) | undefined;
}

/** Awaits an attempt until its scope is cancelled. An attempt that ends after that has its outcome released. */
export function awaitReport<Judged extends Report>(attempt: Promise<Judged>, scope: Scope): Promise<Judged> {
  return scope.raceOrDiscard(attempt, (late) => late.release?.());
}
