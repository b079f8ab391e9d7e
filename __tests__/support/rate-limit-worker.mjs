// One of several processes that share a limit. On each message it makes that many calls at once, and answers with
// how many succeeded.
import axios from 'axios';
import { attachRetry, rateLimit } from 'axios-attach-retry';
import { Redis } from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { createClient } from 'redis';

const [baseURL, redisPort, points, client] = process.argv.slice(2);
const useRedisPackage = client === 'node-redis';
const storeClient = useRedisPackage
  ? createClient({ socket: { host: '127.0.0.1', port: Number(redisPort), reconnectStrategy: 100 } })
  : new Redis(Number(redisPort), '127.0.0.1', { retryStrategy: () => 100 });
storeClient.on('error', () => {});
if (useRedisPackage) await storeClient.connect();
const limiter = new RateLimiterRedis({ storeClient, useRedisPackage, points: Number(points), duration: 1 });
const api = axios.create({ baseURL, proxy: false });
attachRetry(api, { use: [rateLimit({ limiter })] });

process.on('message', async (count) => {
  const calls = await Promise.allSettled(Array.from({ length: count }, () => api.get('/')));
  process.send(calls.filter(({ value }) => value).length);
});
process.on('disconnect', () => process.exit());
// A first request is slow, which would bunch up the ones behind it.
await Promise.all([storeClient.ping(), api.get('/warm-up', { retry: { use: [] } })]);
process.send('ready');
