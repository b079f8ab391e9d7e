// How an attempt ended: first as a plain outcome, and then with all that is known about it.
import type { StopReason } from './types.js';
import { hasOwn } from './values.js';

/** How something ended. It failed if it has an `error`, even an undefined one. */
export interface Outcome {
  readonly error?: unknown;
  readonly value?: unknown;
}

export const hasFailed = (outcome: Outcome): boolean => hasOwn(outcome, 'error');

/** The error of a failure, or the result of a success. */
export const errorOrValue = (outcome: Outcome): unknown =>
  hasFailed(outcome) ? outcome.error : outcome.value;

export function unwrap(outcome: Outcome): unknown {
  if (hasFailed(outcome)) throw outcome.error;
  return outcome.value;
}

/** Runs a function that may throw, reject or return. */
export async function settle(run: () => unknown): Promise<Outcome> {
  try {
    return { value: await run() };
  } catch (error) {
    return { error };
  }
}

/** Where an attempt went. */
export interface Target {
  readonly method: string;
  readonly url: string;
  /** A Unix socket, which is the real server whatever the URL says. */
  readonly socketPath?: string | undefined;
}

/** The facts about one attempt, and all that the loop knows of it. An add-on that disagrees returns a new result. */
export interface AttemptResult {
  /** What the attempt got. The hooks see this. */
  readonly outcome: Outcome;
  /** What the caller gets if the call ends here, where interceptors have made that differ from `outcome`. */
  readonly delivered?: Outcome | undefined;

  /** The answer to "is it transient?", which `shouldRetry` and `shouldRetryResult` can overrule. */
  readonly kind: 'success' | 'transient' | 'permanent';
  /** Those two hooks aren't asked. */
  readonly isFinal?: boolean | undefined;
  /** The answer once they have been asked. It is set so that nobody asks them twice. */
  readonly isTransient?: boolean | undefined;
  /** The attempt failed, and a response interceptor turned that into a success. */
  readonly wasRecovered?: boolean | undefined;
  /** The call ends here for this reason, whatever the kind. */
  readonly stopReason?: StopReason | undefined;

  /** Applying it twice is harmless. This, or `wasNotApplied`, makes an attempt safe to repeat. */
  readonly isIdempotent?: boolean | undefined;
  /** There is evidence that the server didn't apply it. */
  readonly wasNotApplied?: boolean | undefined;
  /** Whether the body can be sent again; yes, if absent. */
  readonly canResendBody?: (() => boolean | Promise<boolean>) | undefined;

  /** The wait that the server asked for. */
  readonly retryAfter?: number | undefined;
  /** The wait before the next attempt, in place of the backoff and the server's wait. */
  readonly delay?: number | undefined;
  /** How long other calls to this server are paused because of this attempt's 429. */
  readonly coolDown?: number | undefined;
  /** What the next attempt will have that this one lacked. With a remedy, it needs no wait and uses no retry. */
  readonly remedy?: 'other-endpoint' | 'new-credentials' | undefined;
  /** Which other endpoint, for the log. */
  readonly nextEndpoint?: string | undefined;

  readonly target?: Target | undefined;
  /** It was stopped before anything was sent. */
  readonly isUnsent?: boolean | undefined;
  /** The server's response, if there was one. */
  readonly response?: unknown;
  /** A copy of it from before any response interceptors ran, since they may edit it in place. */
  readonly rawResponse?: unknown;
  readonly status?: number | undefined;
  /** The body of axios's response as the adapter gave it, if that is a stream. */
  readonly stream?: object | undefined;
  /** A short name for a failure that no status explains. */
  readonly code?: string | undefined;
  /** The response is a 429, or means the same. */
  readonly isRateLimited?: boolean | undefined;
  /** What the user's `idempotent` option said of the request. */
  readonly declaredIdempotent?: boolean | undefined;
  /** Whether the response is to this very request and not to a redirect of it, as far as the transport shows. */
  readonly wasNotRedirected?: (() => boolean) | undefined;

  /** Frees what a discarded outcome holds, such as a socket. */
  readonly release?: ((options?: { readonly unlessBeingRead: boolean }) => void) | undefined;
  /** Undoes whatever protected the outcome from the hooks, before it is delivered. */
  readonly beforeDelivery?: (() => void) | undefined;
}

/** Whether the server did its job. Such an attempt is retried only by a call that polls. */
export const isSuccess = ({ kind, status = 0 }: AttemptResult): boolean => kind === 'success' && status < 300;

export const releaseResult = (result: AttemptResult): void => result.release?.();
