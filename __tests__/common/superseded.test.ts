// In a page, a retry never undoes a newer write.
import { failover, rateLimit, refreshAuth } from '../../src';
import { fakePage } from '../support/browser';
import { stubGlobal } from '../support/cleanup';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { scripted, stopReason } from '../support/scripted';

const URL = 'https://api.test/docs/1';
const slowly = (status) => sleep(100).then(() => status);

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  /** Sends `older`, which gets `firstAnswer()`, and 10 ms later `newer`. Every other request succeeds. */
  async function overlap(older, newer, { firstAnswer = () => 503, ...options } = {}) {
    const answer = (_, number) => (number === 1 ? firstAnswer() : 200);
    const { send, sent } = connect(answer, { delay: 1000, jitter: 0, ...options });
    const first = send(older.url ?? URL, { method: 'PUT', body: 'v1', ...older });
    const endedAt = first.then(() => performance.now());
    await advance(10);
    await finish(send(newer.url ?? URL, { method: 'PUT', body: 'v2', ...newer }));
    const outcome = await finish(first);
    return { ...outcome, endedAt: await endedAt, bodies: sent.map(({ body }) => body) };
  }

  describe('in a page', () => {
    beforeEach(() => fakePage());

    test('a write that is waiting ends as soon as a newer one is sent', async () => {
      const onGiveUp = jest.fn();
      const { error, endedAt, bodies } = await overlap({}, {}, { onGiveUp });
      expect(error.code).toBe('ERR_SUPERSEDED');
      expect(endedAt).toBe(10);
      expect(bodies).toEqual(['v1', 'v2']);
      expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'superseded' }]]);
    });

    test('a write that fails after the newer one has ended is not retried, and onRetry is not called', async () => {
      const onRetry = jest.fn();
      const { error, endedAt } = await overlap({}, {}, { firstAnswer: () => slowly(504), onRetry });
      expect(error.code).toBe('ERR_SUPERSEDED');
      expect(endedAt).toBe(100);
      expect(onRetry).not.toHaveBeenCalled();
    });

    test.each([200, 422])('a write in flight keeps its own %i', async (answer) => {
      const { status } = await overlap({}, {}, { firstAnswer: () => slowly(answer) });
      expect(status).toBe(answer);
    });

    test.each([
      { older: 'PUT', newer: 'DELETE', isSuperseded: true },
      { older: 'DELETE', newer: 'PUT', isSuperseded: true },
      { older: 'PATCH', newer: 'PATCH', isSuperseded: true },
      { older: 'DELETE', newer: 'POST', isSuperseded: true },
      { older: 'PUT', newer: 'POST', isSuperseded: false },
      { older: 'POST', newer: 'POST', isSuperseded: false },
      { older: 'POST', newer: 'PUT', isSuperseded: false },
      { older: 'PUT', newer: 'GET', isSuperseded: false },
      { older: 'GET', newer: 'PUT', isSuperseded: false },
    ])('a $newer supersedes a $older: $isSuperseded', async ({ older, newer, isSuperseded }) => {
      const { error, bodies } = await overlap({ method: older }, { method: newer }, { idempotencyKey: true });
      expect(error?.code).toBe(isSuperseded ? 'ERR_SUPERSEDED' : undefined);
      expect(bodies).toHaveLength(isSuperseded ? 2 : 3);
    });

    test.each([
      { name: 'another path', older: {}, newer: { url: `${URL}0` } },
      { name: 'another query', older: { url: `${URL}?part=1` }, newer: { url: `${URL}?part=2` } },
      { name: 'a Content-Range', older: { headers: { 'Content-Range': 'bytes 0-1/4' } }, newer: {} },
      { name: 'idempotent: true', older: { retry: { idempotent: true } }, newer: {} },
    ])('with $name, the older write keeps its retry', async ({ older, newer }) => {
      const { bodies } = await overlap(older, newer);
      expect(bodies).toEqual(['v1', 'v2', 'v1']);
    });

    test('a relative URL is the same as its absolute form, whatever the fragment', async () => {
      const { error } = await overlap({ url: '/docs/1#a' }, { url: 'https://app.test/docs/1' });
      expect(error.code).toBe('ERR_SUPERSEDED');
    });

    test('a newer write supersedes even if it may not be retried itself', async () => {
      const { error } = await overlap({}, { retry: false });
      expect(error.code).toBe('ERR_SUPERSEDED');
    });

    test("a 401 that would be replayed ends as superseded, and doesn't sign the user out", async () => {
      let token = 'old';
      const refresh = () => sleep(100).then(() => (token = 'new'));
      const use = [refreshAuth({ token: () => token, refresh, origins: [URL] })];
      const { error, bodies } = await overlap({}, {}, { firstAnswer: () => 401, use });
      expect(error.code).toBe('ERR_SUPERSEDED');
      expect(bodies).toEqual(['v1', 'v2']);
    });

    test('a newer write that fails over to a mirror supersedes too', async () => {
      const answer = ({ url }) => (url.startsWith('https://api.test') ? 'ECONNRESET' : 200);
      const use = [failover(['https://api.test', 'https://mirror.test'])];
      const { send, sent } = connect(answer, { use });
      const first = send(URL, { method: 'PUT', body: 'v1', retry: { delay: 10_000 } });
      await advance(10);
      await finish(many(5, () => send(URL)));
      await finish(send(URL, { method: 'PUT', body: 'v2' }));
      expect(sent.at(-1)).toMatchObject({ url: 'https://mirror.test/docs/1', body: 'v2' });
      expect((await finish(first)).error.code).toBe('ERR_SUPERSEDED');
    });

    test.each([
      { name: 'at once', use: [] },
      { name: 'one at a time, by a rate limit', use: [rateLimit({ limit: 1, per: 100 })] },
    ])('writes that are made in one tick and sent $name all keep their retries', async ({ use }) => {
      const { send } = connect((_, number) => (number <= 3 ? 503 : 200), { use });
      const outcomes = await finish(many(3, (row) => send(URL, { method: 'PUT', body: `row ${row}` })));
      expect(statuses(outcomes)).toEqual([200, 200, 200]);
    });

    test("a worker pool's later writes join the batch of its first", async () => {
      const { send } = connect((_, number) => sleep(number).then(() => (number % 4 === 1 ? 503 : 200)));
      const outcomes = [];
      const worker = async () => {
        for (let job = 0; job < 5; job += 1) outcomes.push(await send(URL, { method: 'PUT', body: 'row' }));
      };
      await finish(many(3, worker));
      expect(statuses(outcomes)).toEqual(Array(15).fill(200));
    });

    test('once a batch has ended, writes are in order again, even while another URL is being written to', async () => {
      const answer = ({ body }) =>
        body === 'upload' ? sleep(60_000).then(() => 200) : body === 'v1' ? 503 : 200;
      const { send } = connect(answer);
      send(`${URL}/file`, { method: 'PUT', body: 'upload' });
      await finish(many(2, () => send(URL, { method: 'PUT', body: 'row' })));
      const first = send(URL, { method: 'PUT', body: 'v1' });
      await advance(10);
      await finish(send(URL, { method: 'PUT', body: 'v2' }));
      expect((await finish(first)).error.code).toBe('ERR_SUPERSEDED');
    });

    test("another client's write supersedes nothing", async () => {
      const { send } = connect((_, number) => (number === 1 ? 503 : 200));
      const first = send(URL, { method: 'PUT' });
      await advance(10);
      await finish(connect(() => 200).send(URL, { method: 'PUT' }));
      expect((await finish(first)).status).toBe(200);
    });
  });

  test.each([
    { name: 'Node', globals: {}, bodies: ['v1', 'v2', 'v1'] },
    {
      name: 'Deno with a location',
      globals: { Deno: {}, location: { href: URL } },
      bodies: ['v1', 'v2', 'v1'],
    },
    { name: 'React Native', globals: { navigator: { product: 'ReactNative' } }, bodies: ['v1', 'v2'] },
  ])('on $name the server gets $bodies', async ({ globals, bodies }) => {
    for (const [name, value] of Object.entries(globals)) stubGlobal(name, value);
    expect((await overlap({}, {})).bodies).toEqual(bodies);
  });
});

describe('with axios in a page', () => {
  beforeEach(() => fakePage());

  test('the order is that in which the calls were made, though an interceptor holds the older one up', async () => {
    const { api, sent } = scripted([200, 503, 200]);
    api.interceptors.request.use((config) => sleep(config.data === 'v1' ? 100 : 0).then(() => config));
    const first = api.put('/a', 'v1');
    first.catch(() => {});
    await advance(10);
    await finish(api.put('/a', 'v2'));
    const error = await fail(first);
    expect(stopReason(error)).toBe('superseded');
    expect(error.isAxiosError).toBe(true);
    expect(sent.map(({ data }) => data)).toEqual(['v2', 'v1']);
  });

  test.each([
    { name: 'params', config: (id) => ({ params: { id } }) },
    { name: 'a baseURL that an interceptor sets', config: (id) => ({ tenant: id }) },
  ])('writes that differ in $name are to different URLs', async ({ config }) => {
    const addTenant = (api) =>
      api.interceptors.request.use((request) => ({ ...request, baseURL: `/t${request.tenant}` }));
    const { api } = scripted([503, 200], {}, addTenant);
    const first = api.put('/a', 'v1', config(1));
    await advance(10);
    await finish(api.put('/a', 'v2', config(2)));
    expect((await finish(first)).status).toBe(200);
  });

  test('an old config that the application sends again supersedes nothing', async () => {
    const { api } = scripted([400, 503, 200]);
    const { config } = await fail(api.put('/a', 'v1'));
    const newer = api.put('/a', 'v2');
    await advance(10);
    await finish(api.request(config));
    expect((await finish(newer)).status).toBe(200);
  });
});
