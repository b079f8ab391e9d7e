// Sends a POST on a reused socket of `node:http`, and prints why its call stopped.
import http from 'node:http';
import process from 'node:process';
import axios from 'axios';
import { attachRetry } from 'axios-attach-retry';

const httpAgent = new http.Agent({ keepAlive: true });
const api = axios.create({ baseURL: process.argv[2], adapter: 'http', proxy: false, httpAgent });
attachRetry(api, { delay: 400, jitter: 0 });
await api.get('/');
const { config } = await api.post('/orders', {}).catch((error) => error);
console.log(config.retryState.stopReason);
process.exit();
