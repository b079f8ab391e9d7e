// integration/redis.test.ts has a real store and real processes.
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { rateLimit } from '../../src';

import { many, scriptedClients, statuses } from '../support/clients';
import { advance, finish, sleep, useFakeClock } from '../support/clock';
import { limited, never, scripted } from '../support/scripted';
import { mostIn } from '../support/traffic';

beforeEach(useFakeClock);

const API = 'https://api.test';
const times = (sent) => sent.map(({ at }) => at);
const playing =
  (...steps) =>
  (_, number) =>
    steps[Math.min(number, steps.length) - 1];

describe.each(scriptedClients)('through %s', (_, connect) => {
  const setUp = (answer, settings, options) =>
    connect(answer, { use: [rateLimit({ limit: 10, per: 1000, ...settings })], jitter: 0, ...options });

  test('attempts start evenly spaced and in order, retries included', async () => {
    const { send, sent } = setUp(playing(503, 200), {}, { delay: 150 });
    await finish(many(4, (index) => send(`${API}/${index}`)));
    expect(sent.map(({ url, at }) => `${url.at(-1)}@${at}`)).toEqual([
      '0@0',
      '1@100',
      '2@200',
      '3@300',
      '0@400',
    ]);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('idle time saves up no burst, and a rate above one a millisecond is kept', async () => {
    const { send, sent } = setUp(playing(200), { limit: 5000 });
    await advance(9000);
    await finish(many(1001, () => send(API)));
    expect(times(sent).filter((at) => at === 9000).length).toBe(1);
    expect(sent.at(-1).at).toBe(9201);
  });

  test.each([
    ['origin', undefined, (index) => [`https://${index % 2}.test`]],
    [
      'key',
      ({ headers }) => headers.get('tenant'),
      (index) => [API, { headers: { tenant: `${index % 2}` } }],
    ],
  ])('each %s has a limit of its own', async (_, key, request) => {
    const { send, sent } = setUp(playing(200), { key });
    await finish(many(4, (index) => send(...request(index))));
    expect(times(sent)).toEqual([0, 0, 100, 100]);
  });

  test.each([
    ["the server's wait", [limited(2), 200], [0, 2000, 2200]],
    ['a backoff that grows', [429, 429, 200], [0, 500, 1500, 1700]],
    ['no time, if the wait is over maxRetryAfter', [limited(61), 200], [0, 100]],
  ])('a 429 pauses the key for %s', async (_, steps, expected) => {
    const { send, sent } = setUp(playing(...steps));
    await finish(many(2, () => send(API)));
    expect(times(sent)).toEqual(expected);
  });

  test('429s that were under way together make one pause, and a success starts the backoff again', async () => {
    const answer = (_, number) => sleep(250).then(() => ([1, 2, 5].includes(number) ? 429 : 200));
    const { send, sent } = setUp(answer);
    await finish(many(2, () => send(API)));
    await finish(send(API));
    expect(times(sent)).toEqual([0, 100, 750, 1000, 1250, 2000]);
  });

  test('a burst starts together after each quiet spell, and no span of per has more than the limit', async () => {
    const { send, sent } = setUp(playing(200), { limit: 5, burst: 3 });
    await finish(many(9, () => send(API)));
    await advance(2000);
    await finish(many(4, () => send(API)));
    expect(times(sent)).toEqual([0, 0, 0, 200, 400, 1000, 1000, 1000, 1200, 3200, 3200, 3200, 3400]);
  });

  test('two limits can be stacked, in either order', async () => {
    const limits = [
      { limit: 3, per: 1000, burst: 3 },
      { limit: 7, per: 4500, burst: 7 },
    ];
    for (const settings of [limits, [...limits].reverse()]) {
      const { send, sent } = connect(playing(200), { use: settings.map((each) => rateLimit(each)) });
      await finish(many(40, () => send(API)));
      expect(limits.map(({ per }) => mostIn(sent, per))).toEqual([3, 7]);
    }
  });

  test.each(['GET', 'POST'])(
    'under a 429 that never lifts, 100 %ss fail about as fast as the limit can send them',
    async (method) => {
      const { send, sent } = setUp(playing(429));
      expect(new Set(statuses(await finish(many(100, () => send(API, { method })))))).toEqual(new Set([429]));
      expect(mostIn(sent, 1000)).toBeLessThanOrEqual(10);
      expect(sent.length).toBeLessThanOrEqual(110);
      expect(performance.now()).toBeLessThan(10_000 + 16_000);
    },
  );

  test('under such a 429, calls that are made one by one take little longer than with plain retries', async () => {
    const { send } = setUp(playing(429));
    for (let call = 0; call < 20; call += 1) await finish(send(API));
    expect(performance.now()).toBe(20 * 3500 + 19 * 500);
  });

  test('a limit that is no whole number is not rounded up', async () => {
    const { send, sent } = setUp(playing(200), { limit: 2.5 });
    await finish(many(9, () => send(API)));
    expect(mostIn(sent, 1000)).toBe(2);
  });

  test('a call with too little of its deadline left lets the others go first, and is sent if nobody else waits', async () => {
    const { send, sent } = setUp(() => sleep(300).then(() => 200));
    await finish(send(`${API}/0`));
    const deadlines = [5000, 650, 5000];
    const endings = await finish(
      many(3, (index) => send(`${API}/${index + 1}`, { retry: { deadline: deadlines[index] } })),
    );
    expect(sent.map(({ url }) => url.at(-1)).join('')).toBe('0132');
    expect(statuses(endings)).toEqual([200, 200, 200]);
  });

  test('each of 1,500 keys keeps its limit', async () => {
    const { send, sent } = setUp(playing(200), { limit: 1, per: 90_000, key: ({ url }) => url });
    for (const wait of [0, 70_000])
      await advance(wait).then(() => finish(many(1500, (index) => send(`${API}/${index}`))));
    expect(new Set(times(sent))).toEqual(new Set([0, 90_000]));
  });

  test('only abort and the deadline bound the queue, and they strand nobody', async () => {
    const { send, sent } = setUp(playing(200), { limit: 1, per: 600_000 });
    const controller = new AbortController();
    setTimeout(() => controller.abort(), 50);
    const requests = [{}, { signal: controller.signal }, { retry: { deadline: 70 } }, { retry: false }];
    const endings = await finish(Promise.all(requests.map((request) => send(API, request))));
    expect(statuses(endings)).toEqual([200, undefined, undefined, 200]);
    expect(times(sent)).toEqual([0, 600_000]);
  });
});

describe('with a per-attempt interceptor', () => {
  const intercepting = (interceptor) => (api) => api.interceptors.request.use(interceptor);

  test('attempts that it holds up may leave together, but within the limit', async () => {
    const ready = sleep(5000);
    const { api, sent } = scripted(
      [200],
      { use: [rateLimit({ limit: 2, per: 1000 })] },
      intercepting((config) => ready.then(() => config)),
    );
    await finish(many(5, () => api.get('/')));
    expect(times(sent)).toEqual([5000, 5000, 6000, 6000, 7000]);
  });

  test('that sets the key, requests share no queue before it', async () => {
    const use = [rateLimit({ limit: 1, per: 1000, key: ({ headers }) => headers.get('tenant') })];
    const { api, sent } = scripted(
      [200],
      { use },
      intercepting((config) => {
        config.headers.set('tenant', config.url);
        return config;
      }),
    );
    await finish(many(3, (index) => api.get(`/${index % 2}`)));
    expect(times(sent)).toEqual([0, 0, 1000]);
  });
});

test('keys that limit nothing are forgotten as others come', async () => {
  const set = jest.spyOn(Map.prototype, 'set');
  const { api } = scripted([200], { use: [rateLimit({ key: ({ url }) => `key ${url}` })] });
  for (let index = 0; index < 500; index += 1) await api.get(`/${index}`);
  const keys = set.mock.contexts[set.mock.calls.findIndex(([key]) => key === 'key /0')];
  expect(keys.size).toBeLessThanOrEqual(64);
});

test('a call that queues is sent as it was when it began', async () => {
  const { api, sent } = scripted([200], { use: [rateLimit({ limit: 1, per: 100 })] });
  const [day, rows] = [new Date(0), [{ n: 0 }]];
  const calls = [1, 2, 3].map((n) => {
    day.setTime(n);
    rows[0].n = n;
    return api.put('/', { rows }, { params: { day } });
  });
  rows[0].n = 9;
  await finish(Promise.all(calls));
  expect(sent.map(({ data, params }) => `${data} ${+params.day}`)).toEqual(
    [1, 2, 3].map((n) => `{"rows":[{"n":${n}}]} ${n}`),
  );
});

describe('with a limiter that three clients share', () => {
  const [[, connect]] = scriptedClients;

  /** `store.fault`, while it is set, answers in the limiter's place. */
  function setUp(answer) {
    const real = new RateLimiterMemory({ points: 10, duration: 1 });
    const store = { commands: [] };
    const limiter = { points: 10, duration: 1 };
    for (const name of ['consume', 'get', 'block']) {
      limiter[name] = (...parameters) => {
        store.commands.push([name, ...parameters]);
        return store.fault?.() ?? real[name](...parameters);
      };
    }
    const onStoreError = jest.fn(() => null.isIgnored);
    const clients = [1, 2, 3].map(() =>
      connect(answer, { use: [rateLimit({ limiter, onStoreError })], jitter: 0 }),
    );
    const allTimes = () => times(clients.flatMap(({ sent }) => sent)).sort((one, other) => one - other);
    return { store, clients, allTimes, real, onStoreError };
  }

  test('together they keep to the limit, evenly spaced, for about one command an attempt', async () => {
    const { clients, allTimes, store } = setUp(() => 200);
    await finish(Promise.all(clients.map(({ send }) => many(10, () => send(API)))));
    const windowStarts = [0, 1030, 2060];
    expect(allTimes()).toEqual(
      windowStarts.flatMap((start) => Array.from({ length: 10 }, (_, place) => start + place * 100)),
    );
    expect(store.commands.filter(([name]) => name === 'consume').length).toBeLessThanOrEqual(30 + 2 * 3 * 2);
    expect(store.commands.filter(([name]) => name === 'get').length).toBeLessThanOrEqual(3 * 3 * 4);
  });

  test("one client's 429 pauses the others, for whole seconds, and a shorter one doesn't cut that short", async () => {
    const steps = [() => sleep(150).then(() => limited(2.5)), () => sleep(300).then(() => limited(1))];
    const { clients, store } = setUp(() => steps.shift()?.() ?? 200);
    await finish(many(2, (index) => clients[index].send(API, { retry: false })));
    await finish(clients[2].send(API));
    expect(times(clients[2].sent)).toEqual([3150]);
    expect(store.commands.filter(([name]) => name === 'block')).toEqual([['block', `${API} paused`, 3]]);
  });

  test.each([
    ['fails', () => Promise.reject(new Error('down')), 0],
    ['throws', () => JSON.parse(''), 0],
    ['is silent', never, 1000],
  ])('while the store %s, each paces itself, and goes back to it afterwards', async (_, fault, lag) => {
    const { store, clients, real, onStoreError } = setUp(() => 200);
    const [{ send, sent }] = clients;
    store.fault = fault;
    await finish(send(API));
    await advance(100);
    await finish(many(25, () => send(API)));
    expect(times(sent)).toEqual(Array.from({ length: 26 }, (_, place) => lag + place * 100));
    expect(store.commands).toHaveLength(2 + 2);
    expect(onStoreError.mock.calls).toEqual([[expect.objectContaining({ message: expect.any(String) })]]);

    store.fault = undefined;
    await advance(1000);
    await finish(many(3, () => send(API)));
    expect((await real.get(API)).consumedPoints).toBe(2);
  });

  test('a TypeError fails the call if the store has never answered, and is an outage if it has', async () => {
    const { store, clients, onStoreError } = setUp(() => 200);
    const mistake = new TypeError('client.rlflxIncr is not a function');
    await finish(clients[0].send(API));
    store.fault = () => Promise.reject(mistake);
    const [outage, misuse] = await finish(many(2, (index) => clients[index].send(API)));
    expect(outage.status).toBe(200);
    expect(misuse.error).toEqual(mistake);
    expect(onStoreError.mock.calls).toEqual([[mistake]]);
  });

  test('under a 429 that never lifts, the queue of every client ends, while one keeps making calls', async () => {
    const { clients } = setUp(() => sleep(20).then(() => 429));
    const steadily = many(300, (index) => sleep(index * 1000).then(() => clients[0].send(API)));
    await advance(100);
    const endings = await finish(many(20, () => clients[1].send(API)));
    expect(new Set(statuses(endings))).toEqual(new Set([429]));
    expect(performance.now()).toBeLessThan(120_000);
    await finish(steadily, 50_000);
  });

  test('a deadline ends a call that is waiting for the store', async () => {
    const { store, clients } = setUp(() => 200);
    store.fault = never;
    const { error } = await finish(clients[0].send(API, { retry: { deadline: 300 } }));
    expect(error.code).toBe('ETIMEDOUT');
    expect(performance.now()).toBe(300);
    expect(jest.getTimerCount()).toBe(0);
  });
});
