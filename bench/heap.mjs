// Memory per waiting call, after each has failed with a body of 100 kB. Every figure has a process of its own.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { createClient } from './clients.mjs';

const WAIT = 600_000;
const contenders = {
  'axios-retry': ['axios-retry', { retryDelay: () => WAIT }],
  'retry-axios': ['retry-axios', { backoffType: 'static', retryDelay: WAIT }],
  ours: ['ours', { delay: WAIT }],
  'ours without a budget': ['ours', { delay: WAIT, budget: false }],
};

async function used() {
  await sleep(100);
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function measure(name, count) {
  const answer = () => ({ status: 503, data: Buffer.alloc(100_000, 'x').toString() });
  const api = createClient(...contenders[name], answer);
  const start = (calls) => Array.from({ length: calls }, () => api.get('/items'));
  // The first calls pay for compiled code, and use up the budget's first tokens.
  const calls = [start(200)];
  const before = await used();
  calls.push(start(count));
  return ((await used()) - before) / calls.at(-1).length;
}

const [name, count] = process.argv.slice(2);
if (name) {
  console.log(await measure(name, Number(count)));
  process.exit();
}

console.log('Heap per waiting call (target: ours at most 1.05x the better plugin, and linear)');
for (const calls of [1000, 10_000]) {
  const bytes = Object.keys(contenders).map((contender) => {
    const flags = ['--expose-gc', '--max-old-space-size=4096'];
    return [
      contender,
      Number(execFileSync(process.execPath, [...flags, import.meta.filename, contender, calls])),
    ];
  });
  const best = Math.min(bytes[0][1], bytes[1][1]);
  const cells = bytes.map(
    ([contender, size]) => `${contender} ${(size / best).toFixed(2)}x (${(size / 1000).toFixed(1)} kB)`,
  );
  console.log(`  ${calls} calls: ${cells.join(', ')}`);
}
