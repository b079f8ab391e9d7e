import { getEventListeners } from 'node:events';
import { stubGlobal } from './cleanup';

/** Gives Node a browser's `navigator.onLine` and `online` event. */
export function fakeBrowser(onLine) {
  const window = new EventTarget();
  const navigator = { onLine };
  stubGlobal('navigator', navigator);
  stubGlobal('addEventListener', window.addEventListener.bind(window));
  stubGlobal('removeEventListener', window.removeEventListener.bind(window));
  return {
    listeners: () => getEventListeners(window, 'online').length,
    goOffline: () => (navigator.onLine = false),
    /** As `goOnline`, without the event. */
    setOnline: () => (navigator.onLine = true),
    goOnline() {
      navigator.onLine = true;
      window.dispatchEvent(new Event('online'));
    },
  };
}

/** Makes this process count as a page, at this address. */
export function fakePage(href = 'https://app.test/') {
  stubGlobal(Symbol.toStringTag, 'Window');
  stubGlobal('location', Object.defineProperty(new URL(href), Symbol.toStringTag, { value: 'Location' }));
}
