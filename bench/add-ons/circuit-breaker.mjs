// What a breaker spares a server that hangs, and what it costs the callers. Each contender has its own server.
import { createHash } from 'node:crypto';
import { attachRetry, circuitBreaker } from 'axios-attach-retry';
import Opossum from 'opossum';
import { importTool } from '../../tools/index.mjs';
import {
  callSteadily,
  compareTogether,
  countSaved,
  createApi,
  seconds,
  startServer,
  sum,
} from './harness.mjs';

const cockatiel = await importTool('cockatiel');

const TIMEOUT = 3000;
const PER_SECOND = 100;
const HEALTHY_LEAD = 2000;
const HANG = 10_000;

function withOurs(api, use) {
  attachRetry(api, { use });
  return (path) => api.get(path);
}

function withCockatiel(api, halfOpenAfter) {
  const breaker = new cockatiel.ConsecutiveBreaker(5);
  const policy = cockatiel.circuitBreaker(cockatiel.handleAll, { halfOpenAfter, breaker });
  return (path) => policy.execute(() => api.get(path));
}

function withOpossum(api, resetTimeout) {
  const options = { timeout: TIMEOUT, errorThresholdPercentage: 50, resetTimeout };
  const breaker = new Opossum((path) => api.get(path), options);
  return (path) => breaker.fire(path);
}

// Each peer has the settings of its README's first example, and then a probe as frequent as ours.
const contenders = {
  ours: (api) => withOurs(api, [circuitBreaker()]),
  'our retries, no breaker': (api) => withOurs(api, []),
  cockatiel: (api) => withCockatiel(api, 10_000),
  'cockatiel, half open after 1 s': (api) => withCockatiel(api, 1000),
  opossum: (api) => withOpossum(api, 30_000),
  'opossum, reset after 1 s': (api) => withOpossum(api, 1000),
};

async function measureHang(protect) {
  const downAt = performance.now() + HEALTHY_LEAD;
  const upAt = downAt + HANG;
  const isDownAt = (time) => time >= downAt && time < upAt;
  let sentWhileDown = 0;
  const server = await startServer((request, response) => {
    if (isDownAt(performance.now())) sentWhileDown += 1;
    else response.end();
  });
  const get = protect(createApi({ baseURL: server.url, timeout: TIMEOUT }));

  let recoveredAt;
  async function call() {
    const startedAt = performance.now();
    await get('/items');
    if (startedAt >= upAt) recoveredAt ??= performance.now();
  }
  const load = { perSecond: PER_SECOND, count: 60 * PER_SECOND, until: () => recoveredAt };
  const calls = (await callSteadily(call, load)).filter(({ startedAt }) => isDownAt(startedAt));
  server.stop();
  return [
    `${sentWhileDown} requests while down`,
    `mean wait ${seconds(sum(calls.map(({ duration }) => duration)) / calls.length)}`,
    `saved ${countSaved(calls)} of ${calls.length}`,
    recoveredAt ? `back after ${seconds(recoveredAt - upAt)}` : 'not back',
  ].join(', ');
}

/** A coin toss that is the same for every contender and every run. */
const goesToBroken = (index) => createHash('sha256').update(String(index)).digest()[0] < 128;

async function measureBrokenEndpoint(protect) {
  const server = await startServer((request, response) => {
    response.writeHead(request.url === '/broken' ? 503 : 200).end();
  });
  const get = protect(createApi({ baseURL: server.url, timeout: TIMEOUT }));
  const call = (index) => get(goesToBroken(index) ? '/broken' : '/healthy');
  const calls = await callSteadily(call, { perSecond: PER_SECOND, count: 6 * PER_SECOND });
  server.stop();
  const healthy = calls.filter((outcome, index) => !goesToBroken(index));
  return `${healthy.length - countSaved(healthy)} of ${healthy.length} healthy calls rejected by an open circuit`;
}

await compareTogether('100 calls/s into a hang of 10 s, timeout 3 s', contenders, measureHang);
await compareTogether(
  'One of two endpoints answers 503: 100 calls/s for 6 s',
  contenders,
  measureBrokenEndpoint,
);
