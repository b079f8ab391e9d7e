// Sessions for the tests of refreshAuth.
import { AsyncLocalStorage } from 'node:async_hooks';
import { refreshAuth } from '../../src';
import { sleep } from './clock';
import { bearerOf } from './tokens';

export const API = 'https://api.test';

export const auth = (options) => refreshAuth({ origins: [API], refresh() {}, ...options });

/**
 * A session whose token `t0` has expired. A refresh takes 100 ms, and gives `t1`, `t2` and so on. The first refreshes
 * throw the errors in `failures`.
 */
export function session(options, failures = []) {
  const state = { token: 't0', count: 0 };
  const refresh = jest.fn(async () => {
    await sleep(100);
    const error = failures.shift();
    if (error) throw error;
    state.token = `t${(state.count += 1)}`;
  });
  return { state, refresh, auth: auth({ token: () => state.token, refresh, ...options }) };
}

export const checkToken = (request) => (bearerOf(request) === 't0' ? 401 : 200);
export const numberOf = (request) => Number(bearerOf(request).slice(1));
export const tokens = (sent) => sent.map(({ headers }) => headers.authorization);

/** A session for one user, which a test replaces to sign in or out. */
export function signedIn() {
  const app = { session: { user: 'ada', token: 'old' } };
  return Object.assign(app, { token: () => app.session.token, account: () => app.session.user });
}

export const acceptsNew = (request) => (bearerOf(request)?.startsWith('new') ? 200 : 401);

/** On a server, each request has its session here. */
export const context = new AsyncLocalStorage();
export const stored = () => context.getStore();
export const fromContext = { token: () => stored().token, account: () => stored().user };

export const outcomeOf = ({ status, error }) => status ?? error.code;
export const slowly = (value) => sleep(100).then(() => value);
