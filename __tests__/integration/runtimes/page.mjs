// For a window, and for each kind of worker.
import { playAll } from './scenarios.mjs';

const play = () =>
  playAll(location.origin, { hasStreams: 'body' in Response.prototype, isPage: true })
    .catch((error) => ({ got: String(error) }))
    .then((results) => fetch('/results', { method: 'POST', body: JSON.stringify(results) }));

// A browser stops a service worker that has no event to finish, and Chromium throttles one that is still installing.
if ('registration' in globalThis) addEventListener('message', (event) => event.waitUntil(play()));
else play();
