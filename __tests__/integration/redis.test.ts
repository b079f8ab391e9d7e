// rateLimit in four processes that share a real Redis. They run the built package.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import { Redis } from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { createClient } from 'redis';
import { rateLimit } from '../../src';
import { afterTest } from '../support/cleanup';
import { axiosClient, many } from '../support/clients';
import { until } from '../support/clock';
import { accepts, findProgram, startProgram } from '../support/programs';
import { freePort, listen, startServer } from '../support/server';

jest.setTimeout(60_000);

async function startRedis(port) {
  const flags = ['--bind', '127.0.0.1', '--port', port, '--save', '', '--appendonly', 'no'];
  const stop = startProgram(findProgram('redis-server', 'redis-server'), flags);
  afterTest(() => stop('SIGKILL'));
  await until(() => accepts(port), 'Redis');
  return () => stop('SIGKILL');
}

/** `isLimited(number)` decides which requests get a 429 that asks for a second. */
async function setUp(client, isLimited = () => false) {
  const redisPort = await freePort();
  const killRedis = await startRedis(redisPort);
  const tally = { requests: 0, limited: 0 };
  const answer = ({ url }, response) => {
    if (url === '/warm-up' || !isLimited((tally.requests += 1))) return response.end();
    tally.limited += 1;
    return response.writeHead(429, { 'retry-after': 1 }).end();
  };
  const { url } = await listen(http.createServer(answer));
  const workers = await many(4, async () => {
    const worker = fork(`${__dirname}/../support/rate-limit-worker.mjs`, [url, redisPort, 100, client], {
      execArgv: [],
    });
    afterTest(() => worker.kill());
    await once(worker, 'message');
    return worker;
  });
  const admin = new Redis(redisPort, '127.0.0.1', { retryStrategy: () => 100 }).on('error', () => {});
  afterTest(() => admin.disconnect());
  return {
    tally,
    killRedis,
    admin,
    url,
    restartRedis: () => startRedis(redisPort),
    async callFromEach(count) {
      const answers = await Promise.all(
        workers.map((worker) => {
          worker.send(count);
          return once(worker, 'message');
        }),
      );
      return answers.reduce((sum, [saved]) => sum + saved, 0);
    },
    /** The limiter runs one script to consume, and one transaction to read. */
    async commands() {
      const stats = await admin.info('commandstats');
      return [...stats.matchAll(/cmdstat_(?:eval|evalsha|exec):calls=(\d+)/g)].reduce(
        (sum, [, calls]) => sum + +calls,
        0,
      );
    },
  };
}

function hundredPerSecond() {
  let end = 0;
  let used = 0;
  return () => {
    if (performance.now() >= end) {
      end = performance.now() + 1000;
      used = 0;
    }
    used += 1;
    return used > 100;
  };
}

describe.each(['ioredis', 'node-redis'])('through %s', (client) => {
  test('600 calls pass a limit of 100 a second with hardly a 429, for little more than a command each', async () => {
    const { callFromEach, tally, commands } = await setUp(client, hundredPerSecond());
    expect(await callFromEach(150)).toBe(600);
    expect(tally.limited).toBeLessThanOrEqual(6);
    const perAttempt = (await commands()) / tally.requests;
    expect(perAttempt).toBeGreaterThanOrEqual(1);
    expect(perAttempt).toBeLessThan(1.5);
  });

  test("one process's 429 leaves a pause in the store for the others", async () => {
    const { callFromEach, admin, url } = await setUp(client, (number) => number === 1);
    const calls = callFromEach(10);
    await until(() => admin.exists(`rlflx:${url} paused`));
    expect(await calls).toBe(40);
  });

  test('no call is lost when Redis is killed, and the processes go back to it when it is restarted', async () => {
    const { callFromEach, tally, killRedis, restartRedis, commands } = await setUp(client);
    const calls = callFromEach(100);
    await until(() => tally.requests >= 50);
    await killRedis();
    expect(await calls).toBe(400);

    await restartRedis();
    await until(async () => {
      const before = await commands();
      await callFromEach(10);
      return (await commands()) - before >= 40;
    }, 'every attempt to use the store again');
  });
});

test('node-redis without useRedisPackage fails the call, and sends nothing', async () => {
  const port = await freePort();
  await startRedis(port);
  const storeClient = await createClient({ socket: { host: '127.0.0.1', port } }).connect();
  afterTest(() => storeClient.destroy());
  const { url, requests } = await startServer([200]);
  const limiter = new RateLimiterRedis({ storeClient, points: 100, duration: 1 });
  const { error } = await axiosClient({ use: [rateLimit({ limiter })] })(url);
  expect(error.name).toBe('TypeError');
  expect(error.message).toContain('useRedisPackage');
  expect(requests).toEqual([]);
});

test.each([{ blockDuration: 60 }, { execEvenly: true }, { inMemoryBlockOnConsumed: 100 }])(
  'a limiter with %j is rejected',
  (setting) => {
    const limiter = new RateLimiterRedis({ storeClient: {}, points: 100, duration: 1, ...setting });
    expect(() => rateLimit({ limiter })).toThrow(Object.keys(setting)[0]);
  },
);
