// Many calls through a proxy that resets, stalls and truncates one answer in a hundred each.
// It fails on a duplicate write, a damaged body, a wrong answer, an unsettled call or a heap that grows.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { getEventListeners, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import axios from 'axios';
import { attachRetry } from 'axios-attach-retry';

const CALLS = Number(process.argv[2] ?? 100_000);
const [BATCHES, WORKERS, LONGEST_BATCH, MOST_GROWTH] = [10, 50, 120_000, 1e6];

const servers = fork(new URL('servers/soak.mjs', import.meta.url));
const [port] = await once(servers, 'message');

const api = axios.create({ baseURL: `http://127.0.0.1:${port}`, proxy: false, timeout: 500 });
attachRetry(api, { delay: 5 });
const { signal } = new AbortController();
const data = { padding: 'x'.repeat(500), end: true };
const kinds = [
  { method: 'get' },
  { method: 'get', signal, retry: { deadline: 30_000 } },
  { method: 'put', data },
  { method: 'post', data },
  { method: 'post', data, retry: { idempotencyKey: true } },
];

const endings = {};
let [started, wrongAnswers] = [0, 0];
async function work(until) {
  while (started < until) {
    const url = `/${(started += 1)}`;
    const outcome = await api.request({ url, ...kinds[started % kinds.length] }).catch((error) => error);
    const ending = outcome.config.retryState.stopReason ?? 'succeeded';
    if (ending === 'succeeded' && outcome.data.url !== url) wrongAnswers += 1;
    endings[ending] = (endings[ending] ?? 0) + 1;
  }
}

const heaps = [];
for (let batch = 1; batch <= BATCHES; batch += 1) {
  const watchdog = setTimeout(() => assert.fail('A call has not settled'), LONGEST_BATCH);
  await Promise.all(Array.from({ length: WORKERS }, () => work((CALLS * batch) / BATCHES)));
  clearTimeout(watchdog);
  await sleep(100);
  globalThis.gc();
  heaps.push(process.memoryUsage().heapUsed);
}

servers.send('tally');
const [tally] = await once(servers, 'message');
servers.disconnect();
console.log(
  'Calls:',
  endings,
  '\nServer:',
  tally,
  '\nHeap after each tenth, MB:',
  heaps.map((heap) => (heap / 1e6).toFixed(1)).join(' '),
);

assert.ok(tally.reset && tally.stall && tally.truncate, 'The proxy injected too few faults');
assert.deepEqual(
  [tally.duplicates, tally.damaged, wrongAnswers, getEventListeners(signal, 'abort').length],
  [0, 0, 0, 0],
);
// The first batches pay for compiled code.
assert.ok(heaps.at(-1) - heaps[2] < MOST_GROWTH, 'The heap grew');
