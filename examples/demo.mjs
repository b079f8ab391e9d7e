// Prints a timeline of real calls: to a flaky server of its own, or to the URL that it is given.
import { showFailover, showResumedDownload, showTokenRefresh } from './add-ons.mjs';
import { startFlakyServer } from './flaky-server.mjs';
import { createClient, log, show } from './timeline.mjs';

async function showAllExamples() {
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
  for (const showAddOn of [showTokenRefresh, showFailover, showResumedDownload]) {
    if (!(await showAddOn(server))) {
      console.error('  That should have ended differently.');
      process.exitCode = 1;
    }
  }
  server.stop();
}

const [url] = process.argv.slice(2);
if (url === undefined) {
  await showAllExamples();
} else if (!/^\s*https?:\/\//i.test(url) || !URL.canParse(url)) {
  console.error('Give a whole URL, such as: npm run demo -- http://localhost:3000/health');
  process.exitCode = 2;
} else if (!(await show('Your URL', () => createClient().get(url.trim())))) {
  process.exitCode = 1;
}
