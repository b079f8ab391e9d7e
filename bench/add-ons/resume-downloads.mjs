// What an interrupted download costs and whether it ends right; then the speed and memory of resumeDownloads.
import { fork } from 'node:child_process';
import { createHash, randomBytes, randomUUID } from 'node:crypto';
import { Agent, RetryAgent, request } from 'undici';
import { clients } from './download-clients.mjs';
import { checkFile, MEGABYTE } from './generated-file.mjs';
import { RunningHash } from '../../dist/esm/add-ons/resume-downloads/hash.js';
import { importTool } from '../../tools/index.mjs';
import { interleave } from '../measure.mjs';
import { compareTogether, forkServer, nextMessage, printRow } from './harness.mjs';

const { default: got } = await importTool('got');

const server = await forkServer(new URL('download-server.mjs', import.meta.url));
const megabytes = (bytes) => `${Math.round(bytes / MEGABYTE)} MB`;

/** The URL of one download, and a way to ask what the server sent for it. */
function planDownload(plan) {
  const query = new URLSearchParams({ id: randomUUID(), plan: JSON.stringify(plan) });
  return { url: `${server.url}/file?${query}`, tally: () => got(`${server.url}/tally?${query}`).json() };
}

/** On a retry, got gives a new stream, and its reader starts again. */
function checkGotStream(stream, size) {
  return new Promise((resolve) => {
    stream.once('retry', (count, error, createRetryStream) => {
      resolve(checkGotStream(createRetryStream(), size));
    });
    checkFile(stream, size).then(resolve);
  });
}

const withUndici = (options) => async (url, size) => {
  const dispatcher = new RetryAgent(new Agent(), options);
  const { body } = await request(url, { dispatcher });
  return checkFile(body, size);
};

const contenders = {
  'ours, axios': async (url, size) => checkFile(await clients.axios.ours(url), size),
  'ours, fetch': async (url, size) => checkFile(await clients.fetch.ours(url), size),
  // By default got retries twice, which is too few for three interruptions.
  'got, 3 retries': (url, size) => checkGotStream(got.stream(url, { retry: { limit: 3 } }), size),
  undici: withUndici({}),
  'undici, 20 retries': withUndici({ maxRetries: 20, maxTimeout: 500 }),
};

async function summarizeDownload(download, plan) {
  const { url, tally } = planDownload(plan);
  const outcome = await download(url, plan.size);
  const { bytes, requests } = await tally();
  return `${megabytes(bytes)} sent in ${requests} requests, ${outcome}`;
}

async function compareInterruptions() {
  const size = 50 * MEGABYTE;
  const interruptAt = [size / 4, size / 2, (size * 3) / 4];
  const plans = {
    '50 MB interrupted three times, strong ETag': { size, interruptAt, etag: 'strong' },
    '50 MB interrupted three times, weak ETag': { size, interruptAt, etag: 'weak' },
    '50 MB that changes during an interruption, weak ETag': {
      size,
      etag: 'weak',
      interruptAt: [size / 2],
      changes: true,
    },
    '50 MB interrupted every 5 MB, strong ETag': { size, etag: 'strong', interruptEvery: 5 * MEGABYTE },
  };
  // Most of the time goes on backoff, so the plans overlap. Each is printed as it ends.
  await Promise.all(
    Object.entries(plans).map(([title, plan]) =>
      compareTogether(title, contenders, (download) => summarizeDownload(download, plan)),
    ),
  );
}

async function bytesPerSecond(open, plan) {
  const { url } = planDownload(plan);
  const start = performance.now();
  let received = 0;
  for await (const chunk of await open(url)) received += chunk.length;
  if (received !== plan.size) throw new Error(`Received ${received} bytes of ${plan.size}`);
  return (received * 1000) / (performance.now() - start);
}

async function compareThroughput() {
  console.log('Throughput of an uninterrupted 100 MB, as a ratio to a plain stream');
  // Under a weak ETag every byte is hashed, so a round takes longer and there are fewer.
  for (const [etag, rounds] of Object.entries({ strong: 21, weak: 5 })) {
    for (const [client, streams] of Object.entries(clients)) {
      const measure = (open) => bytesPerSecond(open, { size: 100 * MEGABYTE, etag });
      const [plain, ours] = await interleave(streams, measure, { rounds, warmUp: 1 });
      const speeds = `${megabytes(ours.value)}/s, plain ${megabytes(plain.value)}/s`;
      printRow(`${client}, ${etag} ETag`, `${ours.ratio.toFixed(2)}x (${speeds})`);
    }
  }
}

async function compareHashes() {
  const chunk = randomBytes(65_537);
  const ours = new RunningHash();
  const sha1 = createHash('sha1');
  function speedOf(add) {
    const start = performance.now();
    for (let count = 0; count < 2000; count += 1) add();
    return (2000 * chunk.length * 1000) / (performance.now() - start);
  }
  const hashes = { "Node's SHA-1": () => sha1.update(chunk), ours: () => ours.add(chunk) };
  console.log('The hash for weak validators, alone');
  for (const { name, value, ratio } of await interleave(hashes, speedOf, { rounds: 11, warmUp: 2 })) {
    printRow(name, `${ratio.toFixed(2)}x (${megabytes(value)}/s)`);
  }
}

async function summarizeMemory(client, etag, size) {
  // The interruptions come early, because under a weak ETag everything before an interruption is fetched again.
  const { url } = planDownload({ size, etag, interruptAt: [size / 20, size / 10, size / 5] });
  const worker = fork(new URL('download-worker.mjs', import.meta.url), [
    JSON.stringify({ client, url, size }),
  ]);
  const { outcome, peakBytes } = await nextMessage(worker);
  return `${megabytes(peakBytes)}, ${outcome}`;
}

async function compareMemory() {
  const cases = {};
  for (const [client, etag] of [
    ['axios', 'strong'],
    ['fetch', 'strong'],
    ['axios', 'weak'],
  ]) {
    for (const size of [200 * MEGABYTE, 2000 * MEGABYTE]) {
      cases[`${client}, ${etag} ETag, ${megabytes(size)}`] = [client, etag, size];
    }
  }
  const title = 'Peak resident memory of a process that makes one download, interrupted three times';
  await compareTogether(title, cases, (settings) => summarizeMemory(...settings));
}

await compareInterruptions();
await compareThroughput();
await compareHashes();
await compareMemory();
server.stop();
