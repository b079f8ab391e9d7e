import type { AxiosResponse } from 'axios';

type Answer<Value> = Value | null | undefined | PromiseLike<Value | null | undefined>;

/** The options of `refreshAuth`. With `wrapFetch`, `Response` is fetch's. */
export interface RefreshAuthOptions<Response = AxiosResponse> {
  /**
   * Renews the session, and stores any new token where `token` will find it. It fails by throwing. A request that
   * is given `signal` goes with no token. `response` is the refusal that caused it, if there was one.
   */
  refresh: (context: { readonly signal: AbortSignal; readonly response: Response | undefined }) => unknown;
  /**
   * Gives the current access token, or `undefined` or `null` if there is none. Leave it out for a session in a cookie.
   * @default none: no header is set or removed
   * @example token: () => session.token
   */
  token?: (() => Answer<string>) | undefined;
  /**
   * Says that the server refused the credentials and did nothing else. It may read the body.
   * @default a status of 401
   * @example expired: ({ status, data }) => status === 403 && data.code === 'token_expired'
   */
  expired?: ((response: Response) => Answer<boolean>) | undefined;
  /**
   * Names who is signed in, or gives `undefined` if nobody is. A call is never sent as another account than made it.
   * @default the issuer and subject of the token, if that is a JWT
   * @example account: () => session.userId
   */
  account?: (() => Answer<string | number>) | undefined;
  /**
   * Hears once of each refresh that throws or times out. It isn't awaited, and what it throws is ignored.
   * @default none
   * @example onFailure: ({ error }) => isAxiosError(error) && error.status === 400 && signOut()
   */
  onFailure?:
    ((event: { readonly error: unknown; readonly response: Response | undefined }) => unknown) | undefined;
  /**
   * The origins that may see the token.
   * @default that of the instance's `baseURL`, or else the page's own
   * @example origins: ['https://api.example.com']
   */
  origins?: readonly (string | URL)[] | undefined;
  /**
   * Runs the refresh under a lock that other tabs or processes share.
   * @default none
   * @example lock: (run) => navigator.locks.request('auth', run)
   */
  lock?: ((run: () => Promise<void>) => unknown) | undefined;
  /**
   * The time allowed for a refresh, the wait for the lock included, and for each answer from `token` or `account`.
   * @default 30_000
   */
  timeout?: number | undefined;
}
