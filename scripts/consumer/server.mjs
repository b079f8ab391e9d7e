// A user's program for Node, with what could be told by a class's name. It is run minified too, which changes those names.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http2 from 'node:http2';
import process from 'node:process';
import { gzipSync } from 'node:zlib';
import axios from 'axios';
import { attachRetry, retry } from 'axios-attach-retry';
import OpenAI from 'openai';

process.env.no_proxy = '*';
const text = randomBytes(10_000).toString('hex');
const seen = new Set();

// The first answer for each path is reset halfway.
const server = http2.createServer().on('stream', (stream, { ':path': path }) => {
  const isGzip = path === '/gzip';
  const body = isGzip ? gzipSync(text) : Buffer.from(text);
  stream.respond({ 'content-length': body.length, ...(isGzip && { 'content-encoding': 'gzip' }) });
  if (seen.has(path)) stream.end(body);
  else stream.write(body.subarray(0, body.length / 2), () => setTimeout(() => stream.destroy(), 20));
  seen.add(path);
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const baseURL = `http://127.0.0.1:${server.address().port}`;
const api = axios.create({ baseURL });
attachRetry(api, { delay: 1 });

for (const request of [{ url: '/plain' }, { url: '/gzip' }, { url: '/progress', onDownloadProgress() {} }]) {
  const { data, config } = await api.request({ ...request, httpVersion: 2 });
  assert.equal(data, text);
  assert.equal(config.retryState.attempts, 2);
}
await new Promise((resolve) => server.close(resolve));

// axios's own adapter is still told from a custom one, so a POST whose connection is refused is repeated.
const refused = await api.post('/', {}, { adapter: axios.getAdapter('http') }).catch((error) => error);
assert.equal(refused.config.retryState.stopReason, 'retries-exhausted');

const openai = new OpenAI({ apiKey: 'unused', baseURL, maxRetries: 0 });
let attempts = 0;
function listModels() {
  attempts += 1;
  return openai.models.list({ signal: AbortSignal.abort() });
}
await assert.rejects(retry(listModels, { delay: 1 }), OpenAI.APIUserAbortError);
assert.equal(attempts, 1);
