// Memory per waiting call, after each has failed. Every figure has a process of its own.
import { execFileSync } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { createBudget } from 'axios-attach-retry';
import { addToken, createClient, makeRows } from './clients.mjs';

const WAIT = 600_000;
const contenders = {
  'axios-retry': ['axios-retry', { retryDelay: () => WAIT }],
  'retry-axios': ['retry-axios', { backoffType: 'static', retryDelay: WAIT }],
  ours: ['ours', { delay: WAIT }],
  'ours with a budget': ['ours', { delay: WAIT, budget: createBudget() }],
};

const rows = makeRows(200);
const scenarios = {
  'an error body of 100 kB': {
    body: () => Buffer.alloc(100_000, 'x').toString(),
    call: (api) => api.get('/items'),
  },
  'one shared request body of 12 kB': { body: () => '', call: (api) => api.put('/items', { rows }) },
};

async function used() {
  await sleep(100);
  globalThis.gc();
  return process.memoryUsage().heapUsed;
}

async function measure(name, { body, call }, count) {
  const api = createClient(...contenders[name], () => ({ status: 503, data: body() }), addToken);
  const start = (calls) => Array.from({ length: calls }, () => call(api));
  // The first calls pay for compiled code, and use up the budget's first tokens.
  const calls = [start(200)];
  const before = await used();
  calls.push(start(count));
  return ((await used()) - before) / calls.at(-1).length;
}

const [name, scenario, count] = process.argv.slice(2);
if (name) {
  console.log(await measure(name, scenarios[scenario], Number(count)));
  process.exit();
}

console.log('Heap per waiting call');
const runs = Object.keys(scenarios).flatMap((scenario) => [1000, 10_000].map((calls) => [scenario, calls]));
for (const [scenario, calls] of runs) {
  const bytes = Object.keys(contenders).map((contender) => {
    const flags = ['--expose-gc', '--max-old-space-size=4096'];
    return [
      contender,
      Number(execFileSync(process.execPath, [...flags, import.meta.filename, contender, scenario, calls])),
    ];
  });
  const best = Math.min(bytes[0][1], bytes[1][1]);
  const cells = bytes.map(
    ([contender, size]) => `${contender} ${(size / best).toFixed(2)}x (${(size / 1000).toFixed(1)} kB)`,
  );
  console.log(`  ${calls} calls, ${scenario}: ${cells.join(', ')}`);
}
