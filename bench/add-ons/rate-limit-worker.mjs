// One of the processes that share a limit. It says when it is ready, makes its calls when told to, and reports how
// many succeeded.
import { once } from 'node:events';
import { attachRetry, rateLimit } from 'axios-attach-retry';
import axiosRetry from 'axios-retry';
import { Redis } from 'ioredis';
import { RateLimiterQueue, RateLimiterRedis } from 'rate-limiter-flexible';
import { countSaved, createApi, timeCall } from './harness.mjs';

const { contender, baseURL, redisPort, keyPrefix, perSecond, count } = JSON.parse(process.argv[2]);
process.on('disconnect', () => process.exit());

async function connectLimiter() {
  const storeClient = new Redis({ host: '127.0.0.1', port: redisPort, enableOfflineQueue: false });
  await once(storeClient, 'ready');
  // One scenario kills Redis, and ioredis would print every failure to reconnect.
  storeClient.on('error', () => {});
  return new RateLimiterRedis({ storeClient, keyPrefix, points: perSecond, duration: 1 });
}

const contenders = {
  ours: async (api) => attachRetry(api, { use: [rateLimit({ limiter: await connectLimiter() })] }),
  'ours, with no limit given': (api) => attachRetry(api, { use: [rateLimit()] }),
  // This delay function also obeys Retry-After.
  'axios-retry': (api) => axiosRetry(api, { retryDelay: axiosRetry.exponentialDelay }),
  async 'rate-limiter-flexible by hand'(api) {
    const queue = new RateLimiterQueue(await connectLimiter());
    api.interceptors.request.use(async (config) => {
      await queue.removeTokens(1);
      return config;
    });
  },
};

const api = createApi({ baseURL });
// A new process is slow with its first requests, which would put the server's window behind the limiter's.
await Promise.all(Array.from({ length: count }, () => api.get('/warm-up')));
await contenders[contender](api);
process.send('ready');
await once(process, 'message');
const calls = await Promise.all(Array.from({ length: count }, () => timeCall(() => api.get('/items'))));
process.send(countSaved(calls));
