// How the budget and rateLimit grow: memory with origins, and CPU time with waiting calls.
import { setImmediate as tick } from 'node:timers/promises';
import { createBudget, rateLimit } from 'axios-attach-retry';
import { createClient, median } from './clients.mjs';

async function heapUsed() {
  await tick();
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function crawl(origins) {
  const answer = ({ url }) => ({ status: url.endsWith('/limited') ? 429 : 503 });
  const api = createClient(
    'ours',
    { retries: 1, delay: 1, budget: createBudget(), use: [rateLimit()] },
    answer,
  );
  const before = await heapUsed();
  for (let first = 0; first < origins; first += 1000) {
    const visit = (index) => api.get(`http://site${first + index}.test/${index % 2 ? 'limited' : 'down'}`);
    await Promise.allSettled(Array.from({ length: 1000 }, (_, index) => visit(index)));
  }
  const kept = (await heapUsed()) - before;
  // The client must be alive while it is weighed.
  api.getUri();
  return kept;
}

/** CPU time to make calls wait, on one signal, and to abort them all. */
async function waitAndLeave(options, answer, calls) {
  const api = createClient('ours', options(), () => answer);
  const controller = new AbortController();
  await api.get('/', { retry: false }).catch(() => {});
  await heapUsed();
  const start = process.cpuUsage();
  const all = Promise.allSettled(
    Array.from({ length: calls }, () => api.get('/', { signal: controller.signal })),
  );
  await new Promise((resolve) => setTimeout(resolve, 20));
  await new Promise((resolve) => setTimeout(resolve, 20));
  controller.abort();
  await all;
  const { user, system } = process.cpuUsage(start);
  return user + system;
}

console.log('CPU for 10,000 waiting calls over that for 1,000');
for (const [name, options, answer] of [
  [
    'queued for a token',
    () => ({ delay: 0, budget: createBudget({ capacity: 0, ratio: 0 }) }),
    { status: 503 },
  ],
  [
    'paused by a rate limit',
    () => ({ use: [rateLimit()] }),
    { status: 429, headers: { 'retry-after': '50' } },
  ],
]) {
  const ratios = [];
  for (let round = 0; round < 7; round += 1) {
    ratios.push((await waitAndLeave(options, answer, 10_000)) / (await waitAndLeave(options, answer, 1000)));
  }
  console.log(`  ${name}: ${median(ratios).toFixed(1)}x`);
}

console.log('Heap kept by a crawler whose origins all fail or limit it');
for (const origins of [10_000, 100_000])
  console.log(`  ${origins} origins: ${((await crawl(origins)) / 1e6).toFixed(1)} MB`);
