// Other axios plugins, on either side of attachRetry.
import { aws4Interceptor } from 'aws4-axios';
import axios from 'axios';
import createAuthRefresh from 'axios-auth-refresh';
import { setupCache } from 'axios-cache-interceptor';
import { ConcurrencyManager } from 'axios-concurrency';
import MockAdapter from 'axios-mock-adapter';
import rateLimit from 'axios-rate-limit';
import { attachRetry } from '../../src';
import {
  finish,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  sleep,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { scripted } from '../support/scripted';
import { startServer } from '../support/server';

describe.each(['before', 'after'])('added %s attachRetry', (side) => {
  async function setUp(steps, addPlugin) {
    const server = await startServer(steps);
    const api = axios.create({ baseURL: server.url });
    let plugin;
    if (side === 'before') plugin = addPlugin(api);
    attachRetry(api, { delay: 1 });
    if (side === 'after') plugin = addPlugin(api);
    return { api, plugin, ...server };
  }

  test('axios-cache-interceptor shares one retried call, and then serves it from its cache', async () => {
    const { api, requests } = await setUp([503, 503, 200], setupCache);
    const outcomes = await Promise.allSettled([api.get('/'), api.get('/'), api.get('/')]);
    // Added before, it hands the first attempt's error to the calls that were waiting on it.
    const followers = side === 'before' ? undefined : 'answer 3';
    expect(outcomes.map(({ value }) => value?.data)).toEqual(['answer 3', followers, followers]);
    expect((await api.get('/')).cached).toBe(true);
    expect(requests).toHaveLength(3);
  });

  test('axios-cache-interceptor is not left waiting by a call that fails or passes its deadline', async () => {
    useTickingClock();
    const { api } = await setUp([503, 503, 503, 503, passTimeout, 200], setupCache);
    await rejection(api.get('/'));
    await rejection(api.get('/', { retry: { deadline: LONG_TIMEOUT } }));
    expect((await api.get('/')).data).toBe('answer 6');
  });

  test('axios-auth-refresh refreshes between retries', async () => {
    const refresh = jest.fn(async (error) => error.response.config.headers.set('authorization', 'new'));
    const { api, requests } = await setUp([503, 401, 503, 200], (api) => createAuthRefresh(api, refresh));
    await api.put('/', { a: 1 });
    expect(requests.map(({ headers, body }) => `${headers.authorization} ${body}`).slice(2)).toEqual([
      'new {"a":1}',
      'new {"a":1}',
    ]);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('axios-rate-limit lets every call through', async () => {
    const { api, requests } = await setUp([503, 503, 200], (api) =>
      rateLimit(api, { maxRequests: 2, perMilliseconds: 20 }),
    );
    await Promise.all([api.get('/'), api.get('/'), api.get('/')]);
    expect(requests).toHaveLength(5);
  });

  test('axios-concurrency gets its slots back, after retries and after a deadline', async () => {
    useTickingClock();
    const { api, plugin } = await setUp([passTimeout, 503, 503, 200], (api) => ConcurrencyManager(api, 1));
    await Promise.all([
      rejection(api.get('/', { retry: { deadline: LONG_TIMEOUT } })),
      api.get('/'),
      api.get('/'),
    ]);
    expect(plugin.running).toEqual([]);
    expect(plugin.queue).toEqual([]);
  });

  test(`aws4-axios signs ${side === 'before' ? 'each attempt' : 'once'}`, async () => {
    let signatures = 0;
    const getCredentials = async () => ({
      accessKeyId: `key${(signatures += 1)}`,
      secretAccessKey: 'secret',
    });
    const sign = (api) =>
      api.interceptors.request.use(
        aws4Interceptor({
          instance: api,
          options: { region: 'eu-west-1', service: 's3' },
          credentials: { getCredentials },
        }),
      );
    const { api, requests } = await setUp([503, 200], sign);
    await api.put('/a', { b: 1 });
    expect(requests.map(({ headers }) => /Credential=(\w+)/.exec(headers.authorization)[1])).toEqual([
      'key1',
      side === 'before' ? 'key2' : 'key1',
    ]);
  });

  test('axios-mock-adapter mocks every attempt', async () => {
    const { api, plugin, requests } = await setUp([500], (api) => new MockAdapter(api));
    plugin.onGet().replyOnce(503).onGet().reply(200);
    await api.get('/');
    expect(plugin.history).toHaveLength(2);
    expect(requests).toHaveLength(0);
  });
});

test.each([
  { side: 'after', winner: 'newer' },
  { side: 'before', winner: 'older' },
])(
  'with an interceptor that cancels duplicates added $side attachRetry, the $winner call wins',
  async ({ side, winner }) => {
    useFakeClock();
    let latest;
    function cancelDuplicates(config) {
      latest?.abort();
      latest = new AbortController();
      return { ...config, signal: latest.signal };
    }
    function forget(error) {
      if (!axios.isCancel(error)) latest = undefined;
      throw error;
    }
    function add({ interceptors }) {
      interceptors.request.use(cancelDuplicates);
      interceptors.response.use(null, forget);
    }
    const slowly = (status) => () => sleep(100).then(() => status);
    const { api } = scripted(
      [503, slowly(200)],
      { delay: 50, jitter: 0 },
      side === 'before' ? add : undefined,
    );
    if (side === 'after') add(api);
    const older = api.get('/search').then(() => 'older');
    const newer = sleep(10).then(() => api.get('/search').then(() => 'newer'));
    expect(await finish(Promise.any([older, newer]))).toBe(winner);
  },
);
