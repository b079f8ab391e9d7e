// For a window, and for each kind of worker.
import { playAll } from './scenarios.mjs';

const playing = playAll(location.origin, { hasStreams: 'body' in Response.prototype, isPage: true })
  .catch((error) => ({ got: String(error) }))
  .then((results) => fetch('/results', { method: 'POST', body: JSON.stringify(results) }));

// A browser stops a service worker that has no event to finish.
addEventListener('install', (event) => event.waitUntil(playing));
