// CPU time per call, as ratios to the first contender. Rounds are interleaved, and the median ratio counts.
import { retry } from 'axios-attach-retry';
import * as cockatiel from 'cockatiel';
import pRetry from 'p-retry';
import { createClient, median } from './clients.mjs';

const ROUNDS = 61;
const WARM_UP = 5;

async function cpuTime(call, count, together) {
  const start = process.cpuUsage();
  for (let done = 0; done < count; done += together) {
    await (together === 1 ? call() : Promise.all(Array.from({ length: together }, () => call())));
  }
  const { user, system } = process.cpuUsage(start);
  return user + system;
}

async function compare(title, calls, count, together = 1) {
  const names = Object.keys(calls);
  const rounds = [];
  for (let round = -WARM_UP; round < ROUNDS; round += 1) {
    const times = {};
    // Each round starts with another contender, so that none always inherits the same one's garbage.
    for (const offset of names.keys()) {
      const name = names.at((round + offset) % names.length);
      times[name] = await cpuTime(calls[name], count, together);
    }
    if (round >= 0) rounds.push(times);
  }
  const ratios = names.map((name) => [name, median(rounds.map((times) => times[name] / times[names[0]]))]);
  console.log(`${title}\n  ${ratios.map(([name, ratio]) => `${name} ${ratio.toFixed(3)}x`).join(', ')}`);
}

function callsOn(options, answer, call, before) {
  const clients = Object.entries(options).map(([name, set]) => [
    name,
    createClient(name, set, answer, before),
  ]);
  return Object.fromEntries(clients.map(([name, api]) => [name, () => call(api)]));
}

const defaults = { bare: {}, ours: {}, 'axios-retry': {}, 'retry-axios': {} };
const ok = () => ({ status: 200, data: '{"id":1}' });
const get = (api) => api.get('/items');
const sign = (api) =>
  api.interceptors.request.use((config) => (config.headers.set('authorization', 't'), config));
const rows = Array.from({ length: 1000 }, (_, id) => ({
  id,
  name: `row ${id}`,
  tags: ['a', 'b'],
  size: { w: 1, h: 2 },
}));

await compare('A GET that succeeds (target: ours at most 1.05x)', callsOn(defaults, ok, get), 3000);
await compare('The same with an earlier interceptor', callsOn(defaults, ok, get, sign), 1500);
await compare(
  'A PUT of 1,000 rows with an earlier interceptor',
  callsOn(defaults, ok, (api) => api.put('/items', { rows }), sign),
  30,
);

const noWait = {
  ours: { delay: 0, budget: false },
  'axios-retry': {},
  'retry-axios': { backoffType: 'static', retryDelay: 0 },
};
const failures = new Map();
let lastId = 0;
const failThrice = ({ url }) => {
  const count = failures.get(url) ?? 0;
  if (count === 3) failures.delete(url);
  else failures.set(url, count + 1);
  return { status: count === 3 ? 200 : 503 };
};
await compare(
  'A GET with three retries and no wait (target: both plugins above 1x)',
  callsOn(noWait, failThrice, (api) => api.get(`/items/${(lastId += 1)}`)),
  200,
  50,
);

const work = async () => 1;
const policy = cockatiel.retry(cockatiel.handleAll, {
  maxAttempts: 3,
  backoff: new cockatiel.ExponentialBackoff(),
});
await compare(
  'A function that succeeds (target: ours at most 1x)',
  {
    'p-retry': () => pRetry(work, { retries: 3 }),
    ours: () => retry(work, { retries: 3 }),
    cockatiel: () => policy.execute(work),
  },
  50_000,
);
