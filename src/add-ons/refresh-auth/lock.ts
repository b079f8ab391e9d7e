// Refreshing under a lock that other tabs or processes share.
//
// A browser passes a write to `localStorage` or `document.cookie` on to other tabs in the background, and a lock can get
// there first. The next tab would then read the old tokens, and spend the refresh token a second time. So a page keeps the
// lock for a moment after a refresh. The other tabs don't sit that out: they stop waiting once they see the new token.
import type { CancelScope } from '../../core/cancel-scope.js';
import { sleep } from '../../core/sleep.js';
import { after } from '../../core/time.js';
import { noop } from '../../core/values.js';
import { isPage } from '../../http/page.js';
import { accountsDiffer, type CredentialsReader, type User } from './credentials.js';
import type { Settings } from './options.js';

/**
 * In Chromium on a busy machine, a write comes up to about 20 ms after the lock, so this leaves a wide margin. In a hidden
 * tab, whose timers the browser slows down, the hold can last for a second or two.
 */
const HOLD = 500;
/** How often a tab that is waiting for the lock reads the token. */
const POLL_INTERVAL = 50;

interface LockedRefresh {
  readonly lock: NonNullable<Settings['lock']>;
  readonly refresh: () => unknown;
  /** The credentials that the server has refused. */
  readonly user: User;
  /** The add-on has the option `token`. */
  readonly usesToken: boolean;
  readonly reader: CredentialsReader;
  /** It is cancelled at the refresh's timeout. */
  readonly scope: CancelScope;
}

const hasOtherToken = (refused: User, current: User) =>
  current.token !== undefined && current.token !== refused.token;

/** Resolves once the token has been replaced, and rejects once `waiting` is cancelled. */
async function pollForToken({ user, reader }: LockedRefresh, waiting: CancelScope): Promise<void> {
  do await sleep(waiting, POLL_INTERVAL);
  while (!hasOtherToken(user, await reader.read(waiting)));
  waiting.throwIfCancelled();
}

async function refreshIfNeeded({
  refresh,
  user,
  reader,
  scope,
}: LockedRefresh): Promise<'refreshed' | 'skipped'> {
  // While we waited for the lock, another tab or process may have refreshed, or signed in or out.
  const current = await reader.read(scope);
  if (hasOtherToken(user, current) || accountsDiffer(user, current) || reader.hasSignedOut(user, current))
    return 'skipped';
  scope.throwIfCancelled();
  // At the timeout the lock is given back, even if the refresh hangs on.
  await scope.race(refresh());
  return 'refreshed';
}

/** Resolves when the calls that wait for this refresh can go on, which in a page may be before the lock is given back. */
export function refreshUnderLock(job: LockedRefresh): Promise<unknown> {
  const { lock, usesToken, scope } = job;
  // With no token to compare, no tab could stop waiting early, and their holds would add up.
  const sharesTokenWithTabs = usesToken && isPage();
  const waiting = scope.child();
  let wasRenewedElsewhere = false;

  return new Promise((resolve, reject) => {
    async function whileLocked(): Promise<void> {
      waiting.abort();
      if (wasRenewedElsewhere) return;
      if ((await refreshIfNeeded(job)) === 'skipped' || !sharesTokenWithTabs) return;
      resolve(undefined);
      await new Promise<void>((release) => after(HOLD, release));
    }
    function stopWaiting(): void {
      wasRenewedElsewhere = true;
      resolve(undefined);
    }
    if (sharesTokenWithTabs) pollForToken(job, waiting).then(stopWaiting, noop);
    Promise.resolve(lock(whileLocked)).then(resolve, reject);
  }).finally(() => waiting.abort());
}
