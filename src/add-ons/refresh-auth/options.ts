import type { AxiosResponse } from 'axios';

type Answer<Value> = Value | null | undefined | PromiseLike<Value | null | undefined>;

/** The options of `refreshAuth`. With `wrapFetch`, `Response` is fetch's. */
export interface RefreshAuthOptions<Response = AxiosResponse> {
  /**
   * Renews the session, and stores any new token where `token` will find it. It fails by throwing. A request that
   * it makes before its first `await` goes with the old token. Give any later one `signal`, and it goes with no token.
   * `response` is the 401 that caused it, if there was one.
   */
  refresh: (context: { readonly signal: AbortSignal; readonly response: Response | undefined }) => unknown;
  /**
   * Gives the current access token, or `undefined` or `null` if there is none. Leave it out for a session in a cookie.
   * @default none: no header is set or removed
   * @example token: () => session.token
   */
  token?: (() => Answer<string>) | undefined;
  /**
   * Gives the time when the session expires: a `Date`, or milliseconds or seconds since 1970, or `undefined` if that isn't
   * known. From 10 s before it, calls share one refresh before they are sent. 0 fetches a first token.
   * @default none: only a 401 causes a refresh
   * @example expiresAt: () => session.expiresAt
   */
  expiresAt?: (() => Answer<Date | number | string>) | undefined;
  /**
   * Says that the server refused the credentials and did nothing else. It may read the body.
   * @default a status of 401
   * @example expired: ({ status, data }) => status === 403 && data.code === 'token_expired'
   */
  expired?: ((response: Response) => Answer<boolean>) | undefined;
  /**
   * Names who is signed in, or gives `undefined` if nobody is. It is asked when a call is made, and again before each
   * attempt, so that a call is never sent as another account than made it.
   * @default the issuer and the user that the token names, if it is a JWT
   * @example account: () => session.userId
   */
  account?: (() => Answer<string | number>) | undefined;
  /**
   * Hears once of each refresh that throws or times out, and of a `token()` that does. `response` is the 401 that
   * caused the refresh, if there was one. It isn't awaited, and what it throws is ignored.
   * @default none
   * @example onFailure: ({ error }) => isAxiosError(error) && error.response?.data?.error === 'invalid_grant' && signOut()
   */
  onFailure?:
    ((event: { readonly error: unknown; readonly response: Response | undefined }) => unknown) | undefined;
  /**
   * Hears of each replay that is refused too. The session may be dead, or that endpoint may refuse everyone. It isn't
   * awaited, and what it throws is ignored.
   * @default none
   * @example onRefused: ({ response }) => response.data?.code === 'account_disabled' && signOut()
   */
  onRefused?: ((event: { readonly response: Response }) => unknown) | undefined;
  /**
   * The origins that may see the token, or a function that gives them for each attempt.
   * @default that of the instance's `baseURL`, or else the page's own
   * @example origins: ['https://api.example.com']
   */
  origins?: readonly (string | URL)[] | (() => readonly (string | URL | null | undefined)[]) | undefined;
  /**
   * Runs the refresh under a lock that other tabs or processes share. With `token`, a page keeps it for a moment
   * longer, so that the other tabs see the new token.
   * @default none
   * @example lock: (run) => (navigator.locks ? navigator.locks.request('auth', run) : run())
   */
  lock?: ((run: () => Promise<void>) => unknown) | undefined;
  /**
   * The milliseconds allowed for a refresh, the wait for the lock included, and for each answer from `token`, `account` or `expiresAt`.
   * @default 30_000
   */
  timeout?: number | undefined;
}

export type Settings = RefreshAuthOptions<unknown> & { readonly timeout: number };
