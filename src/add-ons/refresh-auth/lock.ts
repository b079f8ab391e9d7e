// A browser passes a write to `localStorage` or `document.cookie` on to other tabs in the background, and a lock can get
// there first. The next tab would then read the old tokens, and spend the refresh token a second time. So a page keeps the
// lock for a moment after a refresh.
import { after } from '../../core/time.js';
import { isPage } from '../../http/page.js';
import type { Settings } from './options.js';

/** In Chromium on a busy machine, a write comes up to about 20 ms after the lock. This leaves a wide margin. */
const MAX_HOLD = 500;
/** Another tab's wait for the lock counts towards its `timeout`, so the hold takes no more than this part of it. */
const MAX_SHARE_OF_TIMEOUT = 0.1;

/** Runs `refreshIfNeeded` under the user's lock. That function tells whether it refreshed. */
export function refreshUnderLock(
  { lock, token, timeout }: Settings,
  refreshIfNeeded: () => Promise<boolean>,
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    async function whileLocked(): Promise<void> {
      const hasRefreshed = await refreshIfNeeded();
      // Without `token`, the session is in a cookie that the server sets, which every tab sends at once.
      if (!hasRefreshed || !token || !isPage()) return;
      // The calls that waited for this refresh go on now, while we keep the lock.
      resolve(undefined);
      const hold = Math.min(MAX_HOLD, timeout * MAX_SHARE_OF_TIMEOUT);
      await new Promise<void>((release) => after(hold, release));
    }
    Promise.resolve(lock?.(whileLocked)).then(resolve, reject);
  });
}
