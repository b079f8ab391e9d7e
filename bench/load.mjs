// What a server feels, and how many calls get through. Each contender has a simulated server of its own, which
// answers in 50 ms of real time. They all run at once.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import axiosRetry from 'axios-retry';
import { drawChart } from './chart.mjs';
import { createClient } from './clients.mjs';

// Tuned, the plugins get the backoff that their READMEs offer, at about the length of ours.
const contenders = {
  ours: ['ours', {}],
  'ours, shareRateLimit': ['ours', { shareRateLimit: true }],
  'axios-retry': ['axios-retry', {}],
  'axios-retry, tuned': [
    'axios-retry',
    { retryDelay: (count, error) => axiosRetry.exponentialDelay(count, error, 250) },
  ],
  'retry-axios': ['retry-axios', {}],
  'retry-axios, tuned': ['retry-axios', { retryDelay: 1000, jitter: 'equal' }],
};

async function measure([plugin, options], createServer, { perTick, ticks }) {
  const decide = createServer();
  const arrivals = [];
  const start = performance.now();
  const api = createClient(plugin, options, () => {
    const time = performance.now() - start;
    arrivals.push(time);
    return sleep(50, decide(time));
  });
  const calls = [];
  for (let tick = 0; tick < ticks; tick += 1) {
    await sleep(Math.max(0, start + tick * 50 - performance.now()));
    for (let call = 0; call < perTick; call += 1) calls.push(api.get('/items').catch(() => {}));
  }
  const succeeded = (await Promise.all(calls)).filter(Boolean).length / calls.length;
  return {
    arrivals,
    summary: `${(succeeded * 100).toFixed(1)}% succeed, ${(arrivals.length / calls.length).toFixed(2)} requests per call`,
  };
}

/** A burst takes the whole event loop for a moment, so those run in turn. */
async function compare(title, createServer, load) {
  const results = {};
  for (const [name, contender] of Object.entries(contenders)) {
    results[name] = measure(contender, createServer, load);
    if (load.ticks === 1) await results[name];
  }
  console.log(title);
  for (const name in results)
    console.log(`  ${name.padEnd(22)} ${(results[name] = await results[name]).summary}`);
  return results;
}

const downBetween = (from, to) => () => (time) => ({ status: time >= from && time < to ? 503 : 200 });

function hundredPerSecond() {
  let [end, used] = [0, 0];
  return (time) => {
    if (time >= end) [end, used] = [time + 1000, 0];
    return (used += 1) <= 100 ? { status: 200 } : { status: 429, headers: { 'retry-after': '1' } };
  };
}

await compare('A total outage: 200 calls/s for 10 s', downBetween(0, Infinity), { perTick: 10, ticks: 200 });
await compare('A blip of 1 s: 200 calls at once', downBetween(0, 1000), { perTick: 200, ticks: 1 });
await compare('A limit of 100/s: 600 calls at once', hundredPerSecond, { perTick: 600, ticks: 1 });
const recovery = await compare('200 calls/s for 20 s, down from 3 s to 13 s', downBetween(3000, 13_000), {
  perTick: 10,
  ticks: 400,
});

const STEP = 0.5;
const series = ['ours', 'axios-retry', 'retry-axios'].map((name) => {
  const { arrivals, summary } = recovery[name];
  const values = Array.from(
    { length: 20 / STEP },
    (_, slot) => arrivals.filter((time) => Math.floor(time / 1000 / STEP) === slot).length / STEP,
  );
  return {
    name: name === 'ours' ? 'axios-attach-retry' : name,
    note: summary,
    colour: name === 'ours' ? '#2166ac' : '#d6784a',
    values,
  };
});
const title = 'Requests a second at the server, for 200 calls a second and an outage (grey)';
writeFileSync(
  new URL('../docs/outage.svg', import.meta.url),
  drawChart({ title, series, step: STEP, outage: [3, 13] }),
);
