// Several processes under one server's rate limit. The contenders run in turn, each against a new server.
import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { findFreePort, nextMessage, printRow, seconds, startServer, sum } from './harness.mjs';
import { startRedis } from './redis-server.mjs';

const PROCESSES = 4;
const CALLS = 600;
const PER_SECOND = 100;

/** A window of one second opens with the first request that comes after the last window's end. */
async function startLimitedServer() {
  const tally = { rateLimited: 0 };
  let window = { endsAt: 0, used: 0 };
  const server = await startServer((request, response) => {
    if (request.url === '/warm-up') return response.end();
    const now = performance.now();
    if (now >= window.endsAt) window = { endsAt: now + 1000, used: 0 };
    window.used += 1;
    if (window.used > PER_SECOND) {
      tally.rateLimited += 1;
      response.writeHead(429, { 'retry-after': '1' });
    }
    return response.end();
  });
  return { ...server, tally };
}

const redisPort = await findFreePort();
let redis = await startRedis(redisPort);

async function measure(contender, disturb) {
  const server = await startLimitedServer();
  const settings = JSON.stringify({
    contender,
    baseURL: server.url,
    redisPort,
    keyPrefix: randomUUID(),
    perSecond: PER_SECOND,
    count: CALLS / PROCESSES,
  });
  const file = new URL('rate-limit-worker.mjs', import.meta.url);
  const workers = Array.from({ length: PROCESSES }, () => fork(file, [settings]));
  await Promise.all(workers.map(nextMessage));

  const start = performance.now();
  for (const worker of workers) worker.send('start');
  const [saved] = await Promise.all([Promise.all(workers.map(nextMessage)), disturb?.()]);
  const duration = performance.now() - start;
  for (const worker of workers) worker.disconnect();
  server.stop();
  return `saved ${sum(saved)} of ${CALLS}, ${server.tally.rateLimited} responses were 429, ${seconds(duration)}`;
}

async function restartRedis() {
  await sleep(2000);
  await redis.kill();
  await sleep(1000);
  redis = await startRedis(redisPort);
}

console.log(`A limit of ${PER_SECOND}/s: ${CALLS} calls at once from ${PROCESSES} processes`);
for (const contender of [
  'ours',
  'ours, with no limit given',
  'axios-retry',
  'rate-limiter-flexible by hand',
]) {
  printRow(contender, await measure(contender));
}
console.log('The same, with Redis killed after 2 s and restarted 1 s later');
printRow('ours', await measure('ours', restartRedis));
await redis.kill();
