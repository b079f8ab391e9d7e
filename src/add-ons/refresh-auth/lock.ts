// A browser passes a write to `localStorage` or `document.cookie` on to other tabs in the background, and a lock can get
// there first. The next tab would then read the old tokens, and spend the refresh token a second time. So a page keeps the
// lock for a moment after a refresh. A hidden tab keeps it for a second or two, since the browser slows its timers down.
//
// A waiting tab must not poll for the new token to go on sooner. Outside the lock it could read half of a sign-in: the next
// user's token beside the last user's account.
import { after } from '../../core/time.js';
import { isPage } from '../../http/page.js';
import type { Settings } from './options.js';

/** In Chromium on a busy machine, a write comes up to about 20 ms after the lock. This leaves a wide margin. */
const MAX_HOLD = 500;
/** Another tab's wait for the lock counts towards its `timeout`, so we ask for no more than this part of it. */
const MAX_SHARE_OF_TIMEOUT = 0.1;

/** Runs `refreshIfNeeded` under the user's lock. That function tells whether it refreshed. */
export function refreshUnderLock(
  lock: NonNullable<Settings['lock']>,
  { token, timeout }: Settings,
  refreshIfNeeded: () => Promise<boolean>,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    async function whileLocked(): Promise<void> {
      const hasRefreshed = await refreshIfNeeded();
      // Without `token` no tab can skip its refresh, so the holds would add up. A cookie that the server sets needs none.
      if (!hasRefreshed || !token || !isPage()) return;
      // The calls that waited for this refresh go on now, while we keep the lock.
      resolve(undefined);
      const hold = Math.min(MAX_HOLD, timeout * MAX_SHARE_OF_TIMEOUT);
      await new Promise<void>((release) => after(hold, release));
    }
    Promise.resolve(lock(whileLocked)).then(resolve, reject);
  });
}
