// A retry never undoes a newer write, and writes that we hold back keep their order.
import { failover, rateLimit, refreshAuth } from '../../src';
import { fakeBrowser, fakePage } from '../support/browser';
import { stubGlobal } from '../support/cleanup';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { collectGarbage } from '../support/gc';
import { limited, never, scripted, stopReason } from '../support/scripted';
import { bearerOf } from '../support/tokens';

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

    test('a write that is waiting ends as soon as a newer one is answered', async () => {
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
      { older: 'PUT', newer: 'POST', isSuperseded: true },
      { older: 'DELETE', newer: 'DELETE', isSuperseded: false },
      { older: 'PROPFIND', newer: 'PUT', isSuperseded: false },
      { older: 'POST', newer: 'POST', isSuperseded: false },
      { older: 'POST', newer: 'PUT', isSuperseded: true },
      { older: 'POST', newer: 'DELETE', isSuperseded: true },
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
      { name: 'ordered: false on it', older: { retry: { ordered: false } }, newer: {} },
      { name: 'ordered: false on the newer one', older: {}, newer: { retry: { ordered: false } } },
    ])('with $name, the older write keeps its retry', async ({ older, newer }) => {
      const { bodies } = await overlap(older, newer);
      expect(bodies).toEqual(['v1', 'v2', 'v1']);
    });

    test('idempotent: true does not take a write out of the order', async () => {
      const { error } = await overlap({ method: 'PATCH' }, { method: 'PATCH' }, { idempotent: true });
      expect(error.code).toBe('ERR_SUPERSEDED');
    });

    test('the order of the parameters in a query does not matter', async () => {
      const { error } = await overlap({ url: `${URL}?a=1&b=2` }, { url: `${URL}?b=2&a=1` });
      expect(error.code).toBe('ERR_SUPERSEDED');
    });

    test("the error's cause is the write's own failure, and the error and the log name the way out", async () => {
      const log = jest.fn();
      const { error } = await overlap({}, {}, { log });
      expect(error.cause.status).toBe(503);
      expect(error.message).toContain('ordered: false');
      expect(log).toHaveBeenLastCalledWith(
        `PUT ${URL}: attempt 1 got 503; giving up: superseded (if both writes are needed, set ordered: false)`,
      );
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

    test('of writes that are made in one tick, the last is the newest', async () => {
      const { send, sent } = connect((_, number) => (number === 1 ? 503 : 200));
      const [first] = await finish(many(2, (index) => send(URL, { method: 'PUT', body: `v${index + 1}` })));
      expect(first.error.code).toBe('ERR_SUPERSEDED');
      expect(sent).toHaveLength(2);
    });

    test('bulk edits with ordered: false all keep their retries', async () => {
      const { send } = connect((_, number) => (number <= 2 ? 503 : 200), { ordered: false });
      const outcomes = await finish(many(3, (row) => send(URL, { method: 'PUT', body: `row ${row}` })));
      expect(statuses(outcomes)).toEqual([200, 200, 200]);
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
      looksLikePage: true,
      globals: { Deno: {} },
      bodies: ['v1', 'v2', 'v1'],
    },
    {
      name: 'Node with a shim for server-side rendering',
      globals: { window: globalThis, location: { href: URL }, document: {} },
      bodies: ['v1', 'v2', 'v1'],
    },
    {
      name: 'a worker with no location',
      looksLikePage: true,
      globals: { location: undefined },
      bodies: ['v1', 'v2', 'v1'],
    },
    { name: 'Node with ordered: true', globals: {}, ordered: true, bodies: ['v1', 'v2'] },
    { name: 'React Native', globals: { navigator: { product: 'ReactNative' } }, bodies: ['v1', 'v2'] },
  ])('on $name the server gets $bodies', async ({ looksLikePage, globals, ordered, bodies }) => {
    if (looksLikePage) fakePage();
    for (const [name, value] of Object.entries(globals)) stubGlobal(name, value);
    expect((await overlap({}, {}, { ordered })).bodies).toEqual(bodies);
  });

  describe('writes that we hold back', () => {
    beforeEach(() => fakePage());

    /** Makes a PATCH at each of these times. It gives how each ended, and when the server got each request. */
    async function patchAt(times, answer, options) {
      const { send, sent } = connect(answer, { delay: 1000, jitter: 0, idempotent: true, ...options });
      const patch = (index) =>
        sleep(times[index]).then(() => send(URL, { method: 'PATCH', body: `v${index + 1}` }));
      const outcomes = await finish(many(times.length, patch));
      return {
        endings: outcomes.map(({ status, error }) => status ?? error.code),
        arrivals: sent.map(({ body, at }) => `${body} at ${at}`),
      };
    }
    const inTurn =
      (...steps) =>
      (_, number) =>
        (steps[number - 1] ?? (() => slowly(200)))();
    const after = (time, status) => () => sleep(time).then(() => status);

    test('for a refresh are all replayed, one at a time and oldest first, even with retries: 0', async () => {
      let token = 'old';
      const refresh = () => sleep(500).then(() => (token = 'new'));
      const use = [refreshAuth({ token: () => token, refresh, origins: [URL] })];
      const answer = inTurn(after(50, 401), after(10, 401), after(10, 401));
      const { endings, arrivals } = await patchAt([0, 10, 20], answer, { use, retries: 0 });
      expect(endings).toEqual([200, 200, 200]);
      expect(arrivals.slice(3)).toEqual(['v1 at 520', 'v2 at 620', 'v3 at 720']);
    });

    test('for a refresh go before one that is made while an async token() is waiting for that refresh', async () => {
      let grant = Promise.resolve('old');
      const refresh = () => (grant = sleep(500).then(() => 'new'));
      const use = [refreshAuth({ token: () => grant, refresh, origins: [URL] })];
      expect((await patchAt([0, 100], inTurn(after(0, 401)), { use })).arrivals).toEqual([
        'v1 at 0',
        'v1 at 500',
        'v2 at 600',
      ]);
    });

    test("for a refresh are not superseded by that refresh's own request", async () => {
      const use = [refreshAuth({ refresh: () => send(URL, { method: 'POST' }), origins: [URL] })];
      const { send } = connect((_, number) => (number === 1 ? 401 : 200), { use });
      expect((await finish(send(URL, { method: 'DELETE' }))).status).toBe(200);
    });

    test('after a 429 go oldest first, though the newer one was given the shorter wait', async () => {
      const answer = inTurn(after(0, limited(5)), after(0, limited(1)));
      const { endings, arrivals } = await patchAt([0, 10], answer);
      expect(endings).toEqual([200, 200]);
      expect(arrivals.slice(2)).toEqual(['v1 at 5000', 'v2 at 5100']);
    });

    test('are superseded by a newer one that was turned away, once that gives up', async () => {
      const answer = inTurn(after(0, 503), after(0, limited(3600)));
      expect((await patchAt([0, 10], answer)).endings).toEqual(['ERR_SUPERSEDED', 429]);
    });

    test('are superseded by a newer one that got a 503, while that waits for its retry', async () => {
      const { endings, arrivals } = await patchAt([0, 10], inTurn(after(0, 503), after(0, 503)));
      expect(endings).toEqual(['ERR_SUPERSEDED', 200]);
      expect(arrivals.at(-1)).toBe('v2 at 1010');
    });

    test('wait for the answer to an older one that is in flight', async () => {
      const { arrivals } = await patchAt([0, 10], inTurn(after(4000, 200), after(0, 503)));
      expect(arrivals.at(-1)).toBe('v2 at 4000');
    });

    test('wait for the answer to a newer one that is in flight, and go first if that was turned away', async () => {
      const { endings, arrivals } = await patchAt([0, 10], inTurn(after(0, 503), after(2990, limited(1))));
      expect(endings).toEqual([200, 200]);
      expect(arrivals.slice(2)).toEqual(['v1 at 3000', 'v2 at 4000']);
    });

    test('give way to a newer one that is still unanswered after 10 s', async () => {
      const onGiveUp = jest.fn();
      const { endings } = await patchAt([0, 10], inTurn(after(0, 503), after(60_000, 200)), { onGiveUp });
      expect(endings).toEqual(['ERR_SUPERSEDED', 200]);
      expect(onGiveUp.mock.calls).toMatchObject([[{ elapsed: 11_000 }]]);
    });

    test('wait 10 s in all for any number of older ones that hang', async () => {
      const hang = after(60_000, 200);
      const { arrivals } = await patchAt([0, 1, 2, 3], inTurn(hang, hang, hang, after(0, 503)));
      expect(arrivals.at(-1)).toBe('v4 at 11003');
    });

    test('wait 10 s for an older one that was told to wait much longer, and then supersede it', async () => {
      const { endings, arrivals } = await patchAt(
        [0, 10],
        inTurn(after(0, limited(50)), after(0, limited(1))),
      );
      expect(endings).toEqual(['ERR_SUPERSEDED', 200]);
      expect(arrivals.at(-1)).toBe('v2 at 11010');
    });

    test('while offline all arrive in order, however long the queue takes', async () => {
      const browser = fakeBrowser(false);
      setTimeout(browser.goOnline, 30_000);
      const times = Array.from({ length: 200 }, (_, index) => index);
      const { arrivals } = await patchAt(times, inTurn(), { waitForOnline: 60_000 });
      expect(arrivals).toEqual(times.map((index) => `v${index + 1} at ${30_000 + 100 * index}`));
      expect(jest.getTimerCount()).toBe(0);
    });

    test.each(Array.from({ length: 40 }, (_, ticks) => ticks))(
      'while offline never leave after a new one that is made %i ticks after the network is back',
      async (ticks) => {
        const browser = fakeBrowser(false);
        const use = [refreshAuth({ token: () => 'ada', refresh() {}, origins: [URL] })];
        const { send, sent } = connect(() => slowly(200), { use, waitForOnline: 60_000 });
        const first = send(URL, { method: 'PUT', body: 'v1' });
        await advance(10);
        async function saveSoon() {
          for (let tick = 0; tick < ticks; tick += 1) await undefined;
          await send(URL, { method: 'PUT', body: 'v2' });
        }
        browser.setOnline();
        const second = saveSoon();
        // The event comes a few ticks later, so that the range above has the moment when both writes leave together.
        for (let tick = 0; tick < 20; tick += 1) await undefined;
        browser.goOnline();
        await finish(Promise.all([first, second]));
        expect(sent.at(-1).body).toBe('v2');
      },
    );

    test('in a rate limit keep to that limit, after they have waited for a slow one', async () => {
      const use = [rateLimit({ limit: 1, per: 500 })];
      const { arrivals } = await patchAt([0, 1, 2], inTurn(after(3000, 200)), { use });
      expect(arrivals).toEqual(['v1 at 0', 'v2 at 3000', 'v3 at 3500']);
    });

    test('let the next one go when they are aborted', async () => {
      const { send, sent } = connect((_, number) => (number > 2 ? 200 : limited(number === 1 ? 9 : 1)), {
        jitter: 0,
      });
      const controller = new AbortController();
      setTimeout(() => controller.abort(), 3000);
      await finish(
        many(2, (index) => send(URL, { method: 'PUT', signal: index ? undefined : controller.signal })),
      );
      expect(sent.map(({ at }) => at)).toEqual([0, 0, 3000]);
    });

    test('never delay a new write', async () => {
      const { arrivals } = await patchAt([0, 1050], inTurn(after(0, 503)));
      expect(arrivals).toEqual(['v1 at 0', 'v1 at 1000', 'v2 at 1050']);
    });

    test.each([
      { name: 'a rate limit', hold: () => ({ use: [rateLimit({ limit: 1, per: 1000 })] }) },
      {
        name: 'the network',
        hold() {
          setTimeout(fakeBrowser(false).goOnline, 1000);
          return { use: [], waitForOnline: 60_000 };
        },
      },
    ])('for $name go with the token of the user who made them', async ({ hold }) => {
      let token = 'ada';
      const { use, waitForOnline } = hold();
      const auth = refreshAuth({ token: () => token, refresh() {}, origins: [URL] });
      const { send, sent } = connect(() => 200, { use: [auth, ...use], waitForOnline });
      setTimeout(() => (token = 'bob'), 500);
      await finish(many(2, () => send(URL, { method: 'POST' })));
      expect(sent.map(bearerOf)).toEqual(['ada', 'ada']);
    });
  });

  test.each([
    { method: 'PUT', ordered: undefined, firstTwo: ['v1', 'v2'] },
    { method: 'POST', ordered: true, firstTwo: ['v1', 'v2'] },
    { method: 'POST', ordered: undefined, firstTwo: ['v2', 'v1'] },
  ])(
    'on a server, rateLimit sends $method with ordered: $ordered as $firstTwo near their deadline',
    async ({ method, ordered, firstTwo }) => {
      const use = [rateLimit({ limit: 1, per: 1000 })];
      const { send, sent } = connect(() => 200, { use, ordered, deadline: 20_000 });
      void many(15, () => send(URL));
      await finish(many(2, (index) => send(URL, { method, body: `v${index + 1}` })));
      expect(sent.map(({ body }) => body).filter(Boolean)).toEqual(firstTwo);
    },
  );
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

  const resendAfter401 = (api) =>
    api.interceptors.response.use(null, (error) =>
      error.status === 401 ? api(error.config) : Promise.reject(error),
    );

  test("a config that a per-attempt interceptor sends again doesn't wait for the call that it came from", async () => {
    const { api, sent } = scripted([401, 503, 200], { jitter: 0 }, resendAfter401);
    await finish(api.put('/a', 'v1'));
    expect(sent.map(({ at }) => at)).toEqual([0, 0, 500]);
  });

  test('nor is it superseded by an older write that ends later', async () => {
    const { api, sent } = scripted([() => slowly(200), 401, 503, 200]);
    resendAfter401(api);
    await finish(Promise.all([api.put('/a', 'v1'), api.put('/a', 'v2')]));
    expect(sent.at(-1).data).toBe('v2');
  });

  test('of two configs that are sent again, the later one supersedes the earlier', async () => {
    const { api } = scripted([401, 401, 503, 200]);
    resendAfter401(api);
    const [first] = await finish(Promise.allSettled([api.put('/a', 'v1'), api.put('/a', 'v2')]));
    expect(first.reason.code).toBe('ERR_SUPERSEDED');
  });

  test('an old config that the application sends again supersedes no new write', async () => {
    const { api } = scripted([400, 503, 200]);
    const { config } = await fail(api.put('/a', 'v1'));
    const newer = api.put('/a', 'v2');
    await advance(10);
    await finish(api.request(config));
    expect((await finish(newer)).status).toBe(200);
  });
});

describe("with axios's interceptors in a page", () => {
  beforeEach(() => fakePage());
  const perAttempt = (edit) => (api) => api.interceptors.request.use(edit);
  const stamp = (config) => ({ ...config, params: { ...config.params, _t: performance.now() } });

  async function endingOfFirst(api, first = {}, second = {}) {
    const ending = api.put('/users/:id', 'v1', first).then(
      ({ status }) => status,
      ({ code }) => code,
    );
    await advance(10);
    await finish(api.put('/users/:id', 'v2', second));
    return finish(ending);
  }

  test('a timestamp that one adds separates nothing, whether it runs per attempt or per call', async () => {
    expect(await endingOfFirst(scripted([503, 200], {}, perAttempt(stamp)).api)).toBe('ERR_SUPERSEDED');
    const { api } = scripted([503, 200]);
    api.interceptors.request.use(stamp);
    expect(await endingOfFirst(api)).toBe('ERR_SUPERSEDED');
  });

  test('a path that one fills in does', async () => {
    const fill = perAttempt((config) => ({ ...config, url: config.url.replace(':id', config.id) }));
    expect(await endingOfFirst(scripted([503, 200], {}, fill).api, { id: 1 }, { id: 2 })).toBe(200);
    expect(await endingOfFirst(scripted([503, 200], {}, fill).api, { id: 1 }, { id: 1 })).toBe(
      'ERR_SUPERSEDED',
    );
  });

  test.each([
    [false, 200],
    [true, 'ERR_SUPERSEDED'],
  ])('a per-call one can set ordered to %s', async (ordered, ending) => {
    const { api } = scripted([503, 200], { ordered: !ordered });
    api.interceptors.request.use((config) => ({ ...config, retry: { ordered } }));
    expect(await endingOfFirst(api)).toBe(ending);
  });

  test('a retry waits for its turn before they run, and again if a newer write leaves while they do', async () => {
    const ranAt = [];
    const slow = perAttempt((config) => {
      ranAt.push(performance.now());
      return sleep(config.retryState.attempts > 1 ? 100 : 0).then(() => config);
    });
    const steps = [() => sleep(2000).then(() => 200), 503, () => slowly(200)];
    const { api, sent } = scripted(steps, { delay: 10, jitter: 0 }, slow);
    const save = (text, at) => sleep(at).then(() => api.put('/a', text));
    const [, second] = await finish(Promise.allSettled([save('v1', 0), save('v2', 10), save('v3', 2050)]));
    expect(ranAt).toEqual([0, 10, 2000, 2050]);
    expect(second.reason.code).toBe('ERR_SUPERSEDED');
    expect(sent.map(({ data }) => data)).toEqual(['v1', 'v2', 'v3']);
  });

  describe('a write that is offline', () => {
    function sendOffline(interceptor, body) {
      setTimeout(fakeBrowser(false).goOnline, 1000);
      const { api, sent } = scripted([200], { waitForOnline: 60_000 }, perAttempt(interceptor));
      return finish(api.post('/orders', body)).then(() => sent);
    }
    class Order {
      count = 1;
      add() {
        this.count += 1;
      }
    }
    class Store {
      #count = 1;
      add() {
        this.#count += 1;
      }
      toJSON() {
        return { count: this.#count };
      }
    }
    const plain = (rows = [{ count: 1 }]) => ({ body: rows, edit: () => (rows[0].count += 1) });
    const instance =
      (Class) =>
      (object = new Class()) => ({ body: [object], edit: () => object.add() });

    describe.each([
      ['leaves the body alone', (config) => config],
      ['reads it', (config) => ({ ...config })],
    ])('after an interceptor that %s', (_, interceptor) => {
      test.each([
        ['plain data', plain],
        ['an instance', instance(Order)],
        ['private state', instance(Store)],
      ])('is sent as it was made, with %s', async (_, make) => {
        const { body, edit } = make();
        const counted = jest.fn(interceptor);
        setTimeout(edit, 500);
        expect(await sendOffline(counted, body)).toMatchObject([{ data: '[{"count":1}]', at: 1000 }]);
        expect(counted).toHaveBeenCalledTimes(1);
      });
    });

    test("is not lost when an interceptor's timeout signal runs out meanwhile", async () => {
      const withTimeout = (config) => {
        const controller = new AbortController();
        setTimeout(() => controller.abort(new DOMException('', 'TimeoutError')), 500);
        return { ...config, signal: controller.signal };
      };
      expect(await sendOffline(withTimeout, 'order')).toHaveLength(1);
    });
  });

  test('a write that has ended is forgotten, while another stays open', async () => {
    const { api, sent } = scripted([never, 200]);
    void api.post('/poll');
    const ended = new WeakRef(await finish(api.put('/a', 'v1').then(({ config }) => config.retryState)));
    sent.length = 1;
    await collectGarbage();
    expect(ended.deref()).toBeUndefined();
  });
});
