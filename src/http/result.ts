// What is known of an HTTP attempt, beyond what the loop needs.
import type { AttemptResult } from '../core/attempt-result.js';
import { codeOf } from '../core/errors.js';
import type { LastHop } from './redirects.js';

/** Where an attempt goes. */
export interface Target {
  readonly method: string;
  readonly url: string;
  /** A Unix socket, which is the real server whatever the URL says. */
  readonly socketPath?: string | undefined;
}

/** What the add-ons may ask about an attempt of `attachRetry` or `wrapFetch`. */
export interface HttpFacts {
  /** Where the request really went, after the add-ons and the per-attempt interceptors. */
  readonly target: Target;
  /** It was stopped before anything was sent. */
  readonly isUnsent?: boolean | undefined;
  /** The response is a 429, or means the same. */
  readonly isRateLimited?: boolean | undefined;
  /** What the user's `idempotent` option said of the request. */
  readonly declaredIdempotent?: boolean | undefined;
  /** Where the response came from, as far as the transport shows. */
  readonly lastHop?: LastHop | undefined;
  /** Whether the response is to this very request and not to a redirect of it, as far as the transport shows. */
  readonly wasNotRedirected?: (() => boolean) | undefined;

  /** With axios, a copy of the response from before any response interceptors ran, since they may edit it in place. */
  readonly rawResponse?: unknown;
  /** With axios, the body as the adapter gave it, if that is a stream. */
  readonly stream?: object | undefined;
  /** The attempt failed, and a response interceptor turned that into a success. */
  readonly wasRecovered?: boolean | undefined;
}

export type HttpResult = AttemptResult & HttpFacts;

/** The result of an attempt that an interceptor or an add-on stopped by throwing. */
export const unsentResult = (target: Target, error: unknown): HttpResult => ({
  outcome: { error },
  // Whatever the error says about a status is about some other request.
  kind: 'permanent',
  code: codeOf(error),
  wasNotApplied: true,
  isUnsent: true,
  target,
});
