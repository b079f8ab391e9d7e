// What a server feels, and how many calls get through. Each contender has a simulated server of its own, which
// answers in 50 ms of real time. They all run at once.
import { writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { createBudget, rateLimit } from 'axios-attach-retry';
import axiosRetry from 'axios-retry';
import { drawChart } from './chart.mjs';
import { createClient } from './clients.mjs';

// Tuned, the plugins get the backoff that their READMEs offer, at about the length of ours.
const contenders = {
  ours: ['ours', {}],
  'ours, with a budget': ['ours', () => ({ budget: createBudget() })],
  'ours, rateLimit()': ['ours', () => ({ use: [rateLimit()] })],
  'axios-retry': ['axios-retry', {}],
  'axios-retry, tuned': [
    'axios-retry',
    { retryDelay: (count, error) => Math.min(axiosRetry.exponentialDelay(count, error, 250), 3000) },
  ],
  'retry-axios': ['retry-axios', {}],
  'retry-axios, tuned': ['retry-axios', { retryDelay: 1000, jitter: 'equal' }],
};

/** Traffic is a function of `call`, which makes the next call and resolves when that has ended. */
const burst = (count) => (call) => Promise.all(Array.from({ length: count }, call));

const steady = (perSecond, seconds) => async (call) => {
  const start = performance.now();
  const ticks = [];
  for (let tick = 0; tick < seconds * 20; tick += 1) {
    await sleep(Math.max(0, start + tick * 50 - performance.now()));
    ticks.push(burst(perSecond / 20)(call));
  }
  await Promise.all(ticks);
};

const workers = (count, jobs) => (call) => {
  let left = jobs;
  return burst(count)(async () => {
    while (left-- > 0) await call();
  });
};

/** What each plugin calls the number of retries, and the longest wait. */
const PATIENT = {
  ours: { retries: 12, maxDelay: 3000 },
  'axios-retry': { retries: 12 },
  'retry-axios': { retry: 12, maxRetryDelay: 3000 },
};

async function measure([plugin, options], { server, traffic, isPatient }) {
  const decide = server();
  const arrivals = [];
  const start = performance.now();
  const api = createClient(
    plugin,
    { ...(options.call?.() ?? options), ...(isPatient && PATIENT[plugin]) },
    () => {
      const time = performance.now() - start;
      arrivals.push(time);
      return sleep(50, decide(time));
    },
  );
  let [calls, successes] = [0, 0];
  await traffic(
    () => (
      (calls += 1),
      api.get('/items').then(
        () => (successes += 1),
        () => {},
      )
    ),
  );
  return {
    arrivals,
    seconds: (performance.now() - start) / 1000,
    summary: `${((successes / calls) * 100).toFixed(0)}% succeed, ${(arrivals.length / calls).toFixed(2)} requests per call`,
  };
}

/** A burst takes the whole event loop for a moment, so those run in turn. */
async function compare(title, scenario) {
  const results = {};
  for (const [name, contender] of Object.entries(contenders)) {
    results[name] = measure(contender, scenario);
    if (scenario.inTurn) await results[name];
  }
  console.log(title);
  for (const name in results) {
    results[name] = await results[name];
    console.log(`  ${name.padEnd(22)} ${results[name].summary}, ${results[name].seconds.toFixed(0)} s`);
  }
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

/** A token bucket that is four deep, and names no wait. */
function fortyPerSecond() {
  let [tokens, last] = [4, 0];
  return (time) => {
    [tokens, last] = [Math.min(4, tokens + (time - last) * 0.04), time];
    if (tokens < 1) return { status: 429 };
    tokens -= 1;
    return { status: 200 };
  };
}

await compare('A total outage: 200 calls/s for 10 s', {
  server: downBetween(0, Infinity),
  traffic: steady(200, 10),
});
await compare('A blip of 1 s: 200 calls at once', {
  server: downBetween(0, 1000),
  traffic: burst(200),
  inTurn: true,
});
await compare('A limit of 100/s: 600 calls at once', {
  server: hundredPerSecond,
  traffic: burst(600),
  inTurn: true,
});
await compare('A smooth limit of 40/s: 400 calls at once, with 12 retries', {
  server: fortyPerSecond,
  traffic: burst(400),
  isPatient: true,
  inTurn: true,
});
await compare('An outage of 20 s: 2,000 calls from 50 workers', {
  server: downBetween(0, 20_000),
  traffic: workers(50, 2000),
});
const recovery = await compare('200 calls/s for 20 s, down from 3 s to 13 s', {
  server: downBetween(3000, 13_000),
  traffic: steady(200, 20),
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
