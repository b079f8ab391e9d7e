// What a server feels, and how many calls get through. Each contender has a simulated server of its own, which
// answers in 50 ms of real time. They all run at once.
import { writeFileSync } from 'node:fs';
import { createBudget, rateLimit } from 'axios-attach-retry';
import axiosRetry from 'axios-retry';
import { drawChart } from './chart.mjs';
import { createClient } from './clients.mjs';
import { burst, fixedWindow, outage, runTraffic, steady, tokenBucket, workers } from './traffic.js';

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

/** What each plugin calls the number of retries, and the longest wait. */
const MANY_RETRIES = {
  ours: { retries: 12, maxDelay: 3000 },
  'axios-retry': { retries: 12 },
  'retry-axios': { retry: 12, maxRetryDelay: 3000 },
};

/** `options` is a function where they have state, which each run needs afresh. */
async function measure([plugin, options], scenario) {
  const settings = {
    ...(typeof options === 'function' ? options() : options),
    ...(scenario.hasManyRetries && MANY_RETRIES[plugin]),
  };
  const asResponse = (step) => (typeof step === 'number' ? { status: step } : step);
  const connect = (answer) => createClient(plugin, settings, (config) => answer(config).then(asResponse));
  const run = await runTraffic(connect, scenario);
  return {
    ...run,
    summary: `${(run.saved * 100).toFixed(0)}% succeed, ${run.load.toFixed(2)} requests per call`,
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

await compare('A total outage: 200 calls/s for 10 s', {
  server: outage(0, Infinity),
  traffic: steady(200, 10),
});
await compare('A blip of 1 s: 200 calls at once', {
  server: outage(0, 1000),
  traffic: burst(200),
  inTurn: true,
});
await compare('A limit of 100/s: 600 calls at once', {
  server: fixedWindow(100, { status: 429, headers: { 'retry-after': '1' } }),
  traffic: burst(600),
  inTurn: true,
});
await compare('A smooth limit of 40/s: 400 calls at once, with 12 retries', {
  server: tokenBucket(40, 4, 429),
  traffic: burst(400),
  hasManyRetries: true,
  inTurn: true,
});
await compare('An outage of 20 s: 2,000 calls from 50 workers', {
  server: outage(0, 20_000),
  traffic: workers(50, 40),
});
const recovery = await compare('200 calls/s for 20 s, down from 3 s to 13 s', {
  server: outage(3000, 13_000),
  traffic: steady(200, 20),
});

const STEP = 0.5;
const series = ['ours, with a budget', 'ours', 'axios-retry, tuned', 'retry-axios, tuned'].map((name) => {
  const { requests, summary } = recovery[name];
  const values = Array.from(
    { length: 20 / STEP },
    (_, slot) => requests.filter(({ at }) => Math.floor(at / 1000 / STEP) === slot).length / STEP,
  );
  return {
    name: name.replace('ours', 'axios-attach-retry'),
    note: summary,
    colour: name.startsWith('ours') ? '#2166ac' : '#d6784a',
    values,
  };
});
const title = 'Requests a second at the server, for 200 calls a second and an outage (grey)';
writeFileSync(
  new URL('../docs/outage.svg', import.meta.url),
  drawChart({ title, series, step: STEP, outage: [3, 13] }),
);
