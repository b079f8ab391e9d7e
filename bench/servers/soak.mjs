// The server side of the soak test, in a process of its own: a server that records writes, behind two faulty proxies.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import { fileAt } from './soak-file.mjs';

const tally = { writes: 0, duplicates: 0, damaged: 0, ranges: 0, reset: 0, stall: 0, truncate: 0 };
const written = new Set();
const keys = new Set();

/** Its ETag is strong or weak by turns. One answer in ten is of another version, which the ETag doesn't show. */
function serveFile({ url, headers }, response) {
  const version = Math.random() < 0.1 ? 1 : 0;
  const file = fileAt(url, version);
  const start = Number(/\d+/.exec(headers.range)?.[0] ?? 0);
  if (headers.range) response.setHeader('content-range', `bytes ${start}-${file.length - 1}/${file.length}`);
  if (headers.range) tally.ranges += 1;
  const etag = /[0-4].$/.test(url) ? '"file"' : 'W/"file"';
  response.writeHead(headers.range ? 206 : 200, { etag, version, 'content-length': file.length - start });
  response.end(file.subarray(start));
}

const server = http.createServer(async (request, response) => {
  const body = await text(request).catch(() => undefined);
  if (body === undefined) return;
  if (request.method !== 'GET' && !body.endsWith('"end":true}')) tally.damaged += 1;
  if (request.headers.authorization && Math.random() < 0.01) {
    response.writeHead(401, { 'content-length': 99 }).end(' '.repeat(99));
    return;
  }
  if (request.url.startsWith('/file/')) {
    serveFile(request, response);
    return;
  }
  // Each proxy stands for a host of its own, which doesn't know the other's keys.
  const key = request.headers['idempotency-key'] && request.headers.host + request.headers['idempotency-key'];
  if (request.method === 'POST' && !keys.has(key)) {
    if (key) keys.add(key);
    tally[written.has(request.url) ? 'duplicates' : 'writes'] += 1;
    written.add(request.url);
  }
  response.end(JSON.stringify({ url: request.url, padding: 'x'.repeat(200) }));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const faults = {
  reset: (client) => client.resetAndDestroy(),
  stall: () => {},
  truncate: (client, answer) => client.end(answer.subarray(0, -50)),
};

// Every fault hits the response, when the write has been made: the case in which a careless retry duplicates it.
function relay(client) {
  const upstream = net.connect({ port: server.address().port, host: '127.0.0.1', noDelay: true });
  for (const [socket, other] of [
    [client, upstream],
    [upstream, client],
  ]) {
    socket.on('error', () => {}).on('close', () => other.destroy());
  }
  client.pipe(upstream).on('data', (answer) => {
    const name = Object.keys(faults)[Math.floor(Math.random() * 100)];
    if (!name) return client.write(answer);
    tally[name] += 1;
    return faults[name](client, answer);
  });
}
const proxies = [1, 2].map(() => net.createServer({ noDelay: true }, relay).listen(0, '127.0.0.1'));
await Promise.all(proxies.map((proxy) => once(proxy, 'listening')));

process.send(proxies.map((proxy) => proxy.address().port));
process.on('message', () => process.send(tally)).on('disconnect', () => process.exit());
