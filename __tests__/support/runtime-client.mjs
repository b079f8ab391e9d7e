// A program for Deno and Bun, on the built package. Its first argument chooses what it does.
import http from 'node:http';
import process from 'node:process';
import axios from 'axios';
import { attachRetry, retry } from '../../dist/esm/index.js';

const [task, url] = process.argv.slice(2);

if (task === 'order') {
  const api = axios.create({
    baseURL: url,
    adapter: 'http',
    proxy: false,
    httpAgent: new http.Agent({ keepAlive: true }),
  });
  attachRetry(api, { delay: 400, jitter: 0 });
  // This leaves a socket for the POST to reuse.
  await api.get('/');
  const { config } = await api.post('/orders', {}).catch((error) => error);
  console.log(config.retryState.stopReason);
} else {
  let attempts = 0;
  await retry(() => ((attempts += 1), fetch(url).then((response) => response.text())), 1, 0).catch(() => {});
  console.log(attempts);
}
process.exit();
