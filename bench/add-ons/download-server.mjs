// Serves generated files, with ranges and interruptions, in a process of its own. A download's URL carries its plan:
//   size            the file's length
//   etag            'strong' or 'weak'
//   interruptAt     the positions in the file at which the first, second and later responses are interrupted
//   interruptEvery  how many bytes any one response may carry
//   changes         whether the file is replaced after the first request
import { piecesOf } from './generated-file.mjs';
import { startServer } from './harness.mjs';

const tallies = new Map();

/** Where the response starts. Under RFC 9110, a weak ETag never satisfies `If-Range`. */
function startOf({ range, 'if-range': ifRange }, strongEtag) {
  if (!range || (ifRange && ifRange !== strongEtag)) return 0;
  return Number(/^bytes=(\d+)-/.exec(range)[1]);
}

async function serveFile(request, response, plan, tally) {
  const { size, interruptAt = [], interruptEvery = Infinity, changes = false } = plan;
  const earlierRequests = tally.requests;
  tally.requests += 1;
  const version = changes && earlierRequests > 0 ? 1 : 0;
  const strongEtag = plan.etag === 'strong' ? `"${version}"` : undefined;
  const ifMatch = request.headers['if-match'];
  if (ifMatch && ifMatch !== strongEtag) return response.writeHead(412).end();

  const start = startOf(request.headers, strongEtag);
  response.writeHead(start > 0 ? 206 : 200, {
    etag: strongEtag ?? `W/"${version}"`,
    'accept-ranges': 'bytes',
    'content-length': size - start,
    ...(start > 0 && { 'content-range': `bytes ${start}-${size - 1}/${size}` }),
  });
  const end = Math.min(size, interruptAt[earlierRequests] ?? size, start + interruptEvery);
  for (const piece of piecesOf(version, start, end)) {
    if (response.destroyed) return undefined;
    tally.bytes += piece.length;
    await new Promise((resolve) => response.write(piece, resolve));
  }
  return end < size ? response.socket?.end() : response.end();
}

const { port } = await startServer((request, response) => {
  const { pathname, searchParams } = new URL(request.url, 'http://127.0.0.1');
  const id = searchParams.get('id');
  if (!tallies.has(id)) tallies.set(id, { requests: 0, bytes: 0 });
  if (pathname === '/tally') response.end(JSON.stringify(tallies.get(id)));
  else serveFile(request, response, JSON.parse(searchParams.get('plan')), tallies.get(id));
});
process.send(port);
process.on('disconnect', () => process.exit());
