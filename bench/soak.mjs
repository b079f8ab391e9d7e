// Many calls through a proxy that resets, stalls and truncates one answer in a hundred each.
// Half of the calls have a random set of add-ons.
// It fails on a duplicate write, a damaged body, a wrong answer or byte, an unsettled call, a timer left or a heap that grows.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { getEventListeners, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import axios from 'axios';
import * as library from 'axios-attach-retry';
import { fileAt } from './servers/soak-file.mjs';

const CALLS = Number(process.argv[2] ?? 100_000);
const BATCHES = 10;
const WORKERS = 50;
const BATCH_TIMEOUT = 120_000;
const MAX_HEAP_GROWTH = 1e6;

const servers = fork(new URL('servers/soak.mjs', import.meta.url));
const [[port, backupPort]] = await once(servers, 'message');

const api = axios.create({ baseURL: `http://127.0.0.1:${port}`, proxy: false, timeout: 500 });
library.attachRetry(api, { delay: 5 });
const { signal } = new AbortController();
const data = { padding: 'x'.repeat(500), end: true };
const kinds = [
  { method: 'get' },
  { method: 'get', signal, retry: { deadline: 30_000 } },
  { method: 'get', responseType: 'stream' },
  { method: 'put', data },
  { method: 'post', data },
  { method: 'post', data, retry: { idempotencyKey: true } },
];

const span = { setAttributes() {}, setStatus() {}, end() {} };
let token = 0;
const addOns = [
  library.refreshAuth({ token: () => String(token), refresh: () => (token += 1) }),
  library.failover([api.defaults.baseURL, `http://127.0.0.1:${backupPort}`]),
  library.circuitBreaker(),
  library.resumeDownloads({ stallTimeout: 500 }),
  library.rateLimit({ limit: 5000, per: 1000 }),
  library.openTelemetry({ tracer: { startActiveSpan: (name, options, run) => run(span) } }),
];
const randomAddOns = () => (Math.random() < 0.5 ? [] : addOns.filter(() => Math.random() < 0.5));

/** Checks every byte that comes against the version of the first response, even if the stream then fails. */
async function download(url, { data: stream, headers }) {
  const file = fileAt(url, headers.version);
  let received = 0;
  try {
    for await (const chunk of stream) {
      if (!chunk.equals(file.subarray(received, (received += chunk.length)))) return 'wrong answer';
    }
  } catch ({ code }) {
    return code === 'ERR_DOWNLOAD_CHANGED' ? 'file changed' : 'stream failed';
  }
  return received === file.length ? 'succeeded' : 'wrong answer';
}

/** Makes one call, and tells how it ended. */
async function call(number, kind) {
  const url = kind.responseType ? `/file/${number}` : `/${number}`;
  const outcome = await api
    .request({ url, ...kind, retry: { ...kind.retry, use: randomAddOns() } })
    .catch((error) => error);
  if (outcome instanceof Error) {
    outcome.response?.data?.destroy?.();
    return outcome.config.retryState.stopReason;
  }
  if (kind.responseType) return download(url, outcome);
  return outcome.data.url === url ? 'succeeded' : 'wrong answer';
}

const outcomes = {};
let started = 0;
async function work(until) {
  while (started < until) {
    started += 1;
    const outcome = await call(started, kinds[started % kinds.length]);
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  }
}

const heaps = [];
for (let batch = 1; batch <= BATCHES; batch += 1) {
  const watchdog = setTimeout(() => assert.fail('A call has not settled'), BATCH_TIMEOUT);
  await Promise.all(Array.from({ length: WORKERS }, () => work((CALLS * batch) / BATCHES)));
  clearTimeout(watchdog);
  await sleep(100);
  globalThis.gc();
  heaps.push(process.memoryUsage().heapUsed);
}

const timers = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout');
servers.send('tally');
const [tally] = await once(servers, 'message');
servers.disconnect();
console.log(
  'Calls:',
  outcomes,
  '\nServer:',
  tally,
  '\nHeap after each tenth, MB:',
  heaps.map((heap) => (heap / 1e6).toFixed(1)).join(' '),
);

assert.ok(
  tally.reset && tally.stall && tally.truncate && tally.ranges && token,
  'Too few faults were injected',
);
assert.equal(tally.duplicates, 0, 'A write was duplicated');
assert.equal(tally.damaged, 0, 'A request body was damaged');
assert.equal(outcomes['wrong answer'], undefined, 'A call got a wrong answer');
assert.equal(getEventListeners(signal, 'abort').length, 0, 'An abort listener was left');
assert.deepEqual(timers, [], 'A timer was left');
// The first batches pay for compiled code.
assert.ok(heaps.at(-1) - heaps[2] < MAX_HEAP_GROWTH, 'The heap grew');
