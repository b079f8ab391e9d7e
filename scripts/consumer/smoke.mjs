// A user's program, run against the installed package on each runtime. It must end by itself.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import http from 'node:http';
import { createRequire } from 'node:module';
import process from 'node:process';
import axios from 'axios';
import * as esm from 'axios-attach-retry';

process.env.no_proxy = '*';
const require = createRequire(import.meta.url);
const cjs = require('axios-attach-retry');
const hits = new Map();
const isSignedIn = ({ headers }) => headers.authorization === 'Bearer new';
const server = http.createServer((request, response) => {
  const hit = (hits.get(request.url) ?? 0) + 1;
  hits.set(request.url, hit);
  request.resume().on('end', () => {
    if (request.url.startsWith('/limited')) response.writeHead(429, { 'retry-after': '50' }).end();
    else if (request.url.startsWith('/private')) response.writeHead(isSignedIn(request) ? 201 : 401).end();
    else if (hit === 1) response.writeHead(503).end();
    else if (hit === 2) request.socket.destroy();
    else response.end('fine');
  });
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const baseURL = `http://127.0.0.1:${server.address().port}`;

for (const [build, library, { create }, otherBuild] of [
  ['esm', esm, axios, cjs],
  ['cjs', cjs, require('axios'), esm],
]) {
  for (const adapter of ['http', 'fetch']) {
    // An application may load both builds, and take an add-on from one of them for the other.
    let token = 'old';
    const auth = otherBuild.refreshAuth({ token: () => token, refresh: () => (token = 'new') });
    const mixed = create({ baseURL, adapter });
    library.attachRetry(mixed, { use: [auth] });
    assert.equal((await mixed.post(`/private/${build}/${adapter}`, {})).status, 201);
    assert.equal(hits.get(`/private/${build}/${adapter}`), 2);

    const api = create({ baseURL, adapter });
    library.attachRetry(api, { delay: 1, use: [library.rateLimit()] });
    assert.equal((await api.get(`/get/${build}/${adapter}`)).data, 'fine');
    assert.equal(
      (await api.post(`/keyed/${build}/${adapter}`, {}, { retry: { idempotencyKey: true } })).data,
      'fine',
    );
    await assert.rejects(api.post(`/post/${build}/${adapter}`, {}));
    assert.equal(hits.get(`/post/${build}/${adapter}`), 1);
    // This pauses the origin for 50 s, which must not keep the process alive.
    await assert.rejects(api.get('/limited', { retry: false }));
  }
  const request = new Request(`${baseURL}/fetch/${build}`, { method: 'PUT', body: 'payload' });
  assert.equal(await (await library.wrapFetch({ delay: 1 })(request)).text(), 'fine');
  assert.equal(await (await library.retry(() => fetch(`${baseURL}/retry/${build}`), 2, 1)).text(), 'fine');

  // The two builds share the switch. Without it, this would wait for a minute.
  const restoreWaits = otherBuild.skipRetryWaits();
  const skipped = await library.wrapFetch({ delay: 30_000 })(`${baseURL}/skipped/${build}`);
  assert.equal(await skipped.text(), 'fine');
  restoreWaits();
}
server.close();
server.closeAllConnections();
