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

/** How a call goes on after an attempt, in place of the usual backoff and retry. */
export type NextStep =
  /** The call ends here, however the attempt is classified. */
  | { readonly action: 'stop'; readonly reason: StopReason }
  /** The request is sent again at once, with new credentials. That uses no retry. */
  | { readonly action: 'replay' }
  /** The request is sent at once to another server, which the log calls `endpoint`. That uses no retry. */
  | { readonly action: 'move'; readonly endpoint: string }
  /** The retry waits for `delay`, in place of the backoff and the server's wait. In a cool-down, other calls wait too. */
  | { readonly action: 'wait'; readonly delay: number; readonly isCoolDown: boolean };

export const stopWith = (reason: StopReason): NextStep => ({ action: 'stop', reason });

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

  /** Applying it twice is harmless. This, or `wasNotApplied`, makes an attempt safe to repeat. */
  readonly isIdempotent?: boolean | undefined;
  /** There is evidence that the server didn't apply it. */
  readonly wasNotApplied?: boolean | undefined;
  /** Whether the body can be sent again; yes, if absent. */
  readonly canResendBody?: (() => boolean | Promise<boolean>) | undefined;

  /** The wait that the server asked for. */
  readonly retryAfter?: number | undefined;
  readonly next?: NextStep | undefined;

  /** The server's response, if there was one. */
  readonly response?: unknown;
  readonly status?: number | undefined;
  /** A short name for a failure that no status explains. */
  readonly code?: string | undefined;

  /** Frees what a discarded outcome holds, such as a socket. */
  readonly release?: ((options?: { readonly unlessBeingRead: boolean }) => void) | undefined;
  /** Undoes whatever protected the outcome from the hooks, before it is delivered. */
  readonly beforeDelivery?: (() => void) | undefined;
}

/** Why a result ends its call, if it says that it does. */
export const stopReasonOf = ({ next }: AttemptResult): StopReason | undefined =>
  next?.action === 'stop' ? next.reason : undefined;

/** Whether the next attempt will have what this one lacked, so that it needs no wait and uses no retry. */
export const repeatsAtOnce = ({ next }: AttemptResult): boolean =>
  next?.action === 'replay' || next?.action === 'move';

/** Whether the server did its job. Such an attempt is retried only by a call that polls. */
export const isSuccess = ({ kind, status = 0 }: AttemptResult): boolean => kind === 'success' && status < 300;

export const releaseResult = (result: AttemptResult): void => result.release?.();
