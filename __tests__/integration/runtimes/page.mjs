import { playAll } from './scenarios.mjs';

playAll(location.origin, { hasStreams: 'body' in Response.prototype, isPage: true })
  .catch((error) => ({ got: String(error) }))
  .then((results) => fetch('/results', { method: 'POST', body: JSON.stringify(results) }));
