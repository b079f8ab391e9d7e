// Prints a timeline of real calls: to a flaky server of its own, or to the URL that it is given.
import axios from 'axios';
import { attachRetry } from 'axios-attach-retry';
import { startFlakyServer } from './flaky-server.mjs';

let started;
const log = (line) =>
  console.log(`  ${String(Math.round(performance.now() - started)).padStart(5)} ms  ${line}`);

function createClient(config) {
  const api = axios.create({ timeout: 10_000, ...config });
  const logMessage = ({ message }) => log(message.replace(config?.baseURL ?? '', ''));
  attachRetry(api, { onRetry: logMessage, onGiveUp: logMessage });
  return api;
}

/** Makes one call under a heading, and tells whether it succeeded. */
async function show(heading, call) {
  console.log(`\n${heading}`);
  started = performance.now();
  const [outcome] = await Promise.allSettled([call()]);
  const { status, code, config } = outcome.value ?? outcome.reason;
  const attempts = config?.retryState.attempts ?? 1;
  log(
    `${outcome.value ? 'resolved' : 'rejected'} with ${status ?? code} after ${attempts} attempt${attempts > 1 ? 's' : ''}`,
  );
  return !!outcome.value;
}

async function tour() {
  const server = await startFlakyServer();
  const api = createClient({ baseURL: server.url, proxy: false });
  await show('A 503 that recovers', () => api.get('/report'));
  await show('A 429 with Retry-After: 1', () => api.get('/search'));
  await show('A connection reset', () => api.get('/stock'));
  await show('A 404 is left alone', () => api.get('/missing'));
  for (const idempotencyKey of [false, true]) {
    const heading = `A POST whose answer is lost, ${idempotencyKey ? 'with' : 'without'} an idempotency key`;
    await show(heading, () => api.post('/orders', { item: 'book' }, { retry: { idempotencyKey } }));
    log(`orders on the server: ${server.orders.splice(0).length}`);
  }
  server.stop();
}

const [url] = process.argv.slice(2);
if (url === undefined) {
  await tour();
} else if (!/^\s*https?:\/\//i.test(url) || !URL.canParse(url)) {
  console.error('Give a whole URL, such as: npm run demo -- http://localhost:3000/health');
  process.exitCode = 2;
} else if (!(await show('Your URL', () => createClient().get(url.trim())))) {
  process.exitCode = 1;
}
