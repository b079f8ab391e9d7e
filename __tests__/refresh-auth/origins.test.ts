// Only the allowed origins see the token, and only their 401 causes a refresh.
import axios from 'axios';
import nodeFetch from 'node-fetch';
import { attachRetry, failover, rateLimit, refreshAuth, wrapFetch } from '../../src';
import { fakePage } from '../support/browser';
import { stubGlobal } from '../support/cleanup';
import { many, scriptedClients } from '../support/clients';
import { fail, finish, rejection, sleep, useFakeClock } from '../support/clock';
import { scripted, stopReason } from '../support/scripted';
import { reply, startServer } from '../support/server';
import { API, auth, checkToken, session, slowly, tokens } from '../support/sessions';
import { bearerOf } from '../support/tokens';

describe.each(scriptedClients)('through %s', (_, connect) => {
  beforeEach(useFakeClock);

  test("a recent token that the caller passes on from an earlier request doesn't reach another origin", async () => {
    const { send, sent } = connect(checkToken, { use: [session().auth] });
    await finish(send(API));
    for (const authorization of ['Bearer t0', 'Bearer t1', 'Bearer theirs'])
      await finish(send('https://other.test', { headers: { authorization } }));
    expect(tokens(sent).slice(2)).toEqual([undefined, undefined, 'Bearer theirs']);
  });

  test.each([
    ['https://API.test:443/a', true],
    ['https://other.test/a', false],
    ['http://api.test/a', false],
    ['https://api.test:8443/a', false],
    ['https://sub.api.test/a', false],
    ['https://api.test.other.test/a', false],
    ['https://api.test@other.test/a', false],
    ['https://other.test\\@api.test/a', false],
    ['https://other.test#@api.test', false],
    ['/a', false],
  ])('%s gets the token and a refresh: %s', async (url, isAllowed) => {
    const { auth, refresh } = session();
    const { send, sent } = connect(() => 401, { use: [auth] });
    await finish(send(url));
    expect(tokens(sent)[0]).toBe(isAllowed ? 'Bearer t0' : undefined);
    expect(refresh).toHaveBeenCalledTimes(isAllowed ? 1 : 0);
  });

  test.each([
    ['/a', true],
    ['a', true],
    ['//app.test/a', true],
    ['//other.test/a', false],
    ['/\\other.test/a', false],
    ['/\t/other.test/a', false],
    [' ///other.test/a', false],
    [API, false],
  ])("in a page, %j is the page's own origin: %s", async (url, isOwn) => {
    fakePage('https://app.test/page');
    const { send, sent } = connect(() => 200, { use: [session({ origins: undefined }).auth] });
    await finish(send(url));
    expect(tokens(sent)).toEqual([isOwn ? 'Bearer t0' : undefined]);
  });

  test('a <base> that points elsewhere takes a relative URL away from the page', async () => {
    fakePage('https://app.test/page');
    stubGlobal('document', { baseURI: 'https://cdn.test/' });
    const { send, sent } = connect(() => 200, { use: [session({ origins: undefined }).auth] });
    await finish(send('/a'));
    expect(tokens(sent)).toEqual([undefined]);
  });

  test('with no origin to go by, the call fails before anything is sent', async () => {
    const { send, sent } = connect(() => 200, { use: [session({ origins: undefined }).auth] });
    expect((await finish(send(API))).error).toEqual(
      new TypeError(
        'axios-attach-retry: refreshAuth needs origins, unless the instance has a baseURL or runs in a page',
      ),
    );
    expect(sent).toEqual([]);
  });

  test.each([
    [[API, 'https://b.test'], 'Bearer t0'],
    [['https://a.test', 'https://b.test'], undefined],
  ])('with the failover list %j, the backup gets %s', async (endpoints, token) => {
    const { send, sent } = connect((_, number) => (number === 1 ? 503 : 200), {
      use: [session().auth, failover(endpoints)],
    });
    await finish(send(endpoints[0]));
    expect(sent[1]).toMatchObject({ url: 'https://b.test' });
    expect(tokens(sent)[1]).toBe(token);
  });

  describe('origins as a function', () => {
    const OTHER = 'https://other.test';

    test('follows the server that the user picks', async () => {
      let picked;
      const { send, sent } = connect(() => 200, {
        use: [auth({ token: () => picked, origins: () => [picked] })],
      });
      for (picked of [undefined, API, OTHER]) await finish(many(2, (index) => send([API, OTHER][index])));
      const withToken = sent.filter(bearerOf).map((request) => `${bearerOf(request)} to ${request.url}`);
      expect(withToken).toEqual([`${API} to ${API}`, `${OTHER} to ${OTHER}`]);
      expect(sent).toHaveLength(6);
    });

    test('stops a write to a host that stays listed, once the user has picked another server', async () => {
      let picked = API;
      function answer() {
        picked = 'https://picked.test';
        return 503;
      }
      const use = [auth({ token: () => picked, account: () => 'admin', origins: () => [picked, OTHER] })];
      const { send, sent } = connect(answer, { use });
      expect((await finish(send(OTHER, { method: 'PUT' }))).error.code).toBe('ERR_ACCOUNT_CHANGED');
      expect(sent).toHaveLength(1);
    });

    test("never gives one server's token to another, though the user picks that while token() is answering", async () => {
      let picked = API;
      const token = () => slowly().then(() => picked);
      const { send, sent } = connect(() => 200, { use: [auth({ token, origins: () => [picked] })] });
      setTimeout(() => (picked = OTHER), 50);
      await finish(send(API));
      expect(sent.map(bearerOf)).toEqual([undefined]);
    });

    test.each([() => API, () => ['api.test'], async () => [API]])(
      'must give a list of origins: %s',
      async (origins) => {
        const { send, sent } = connect(() => 200, { use: [auth({ token: () => 'secret', origins })] });
        expect((await finish(send(API))).error.message).toContain('origins() must be an array of origins');
        expect(sent).toEqual([]);
      },
    );
  });

  test.each([
    { name: 'a token', token: () => 'secret', status: 401, lines: 1 },
    { name: 'a cookie', token: undefined, status: 401, lines: 1 },
    { name: 'a token', token: () => 'secret', status: 403, lines: 0 },
  ])(
    'with $name, a $status from another origin makes $lines line in the log',
    async ({ token, status, lines }) => {
      const log = jest.fn();
      await finish(connect(() => status, { log, use: [auth({ token })] }).send('https://other.test/me'));
      const line =
        "GET https://other.test/me: attempt 1 got 401; refreshAuth ignores this 401, since its server isn't among origins";
      expect(log.mock.calls).toEqual(Array(lines).fill([line]));
    },
  );
});

describe('with axios', () => {
  beforeEach(useFakeClock);

  const onRequest = (edit) => (api) =>
    api.interceptors.request.use((config) => {
      edit(config);
      return config;
    });

  test("the instance's baseURL is the origin, and a request's own is not", async () => {
    const { api, sent } = scripted([200], { use: [session({ origins: undefined }).auth] });
    await finish(api.get('/a', { auth: { username: 'u' } }));
    await finish(api.get('/a', { baseURL: 'https://other.test' }));
    expect(tokens(sent)).toEqual(['Bearer t0', undefined]);
    expect(sent[0].config.auth).toBeUndefined();
  });

  test('a request that gets its host from an interceptor has the token only at an allowed one', async () => {
    const { api, sent } = scripted(
      [200],
      { use: [session().auth] },
      onRequest((config) => (config.baseURL = config.host)),
    );
    for (const host of [API, 'https://other.test']) await finish(api.get('/', { baseURL: '', host }));
    expect(tokens(sent)).toEqual(['Bearer t0', undefined]);
  });

  const move = (config) => (config.baseURL = 'https://other.test');

  test.each([
    { name: 'an interceptor', steps: [401], options: {}, before: onRequest(move) },
    { name: 'onRetry', steps: [503, 401], options: { onRetry: ({ config }) => move(config) } },
  ])(
    'an attempt that $name sends elsewhere has no token, and causes no refresh',
    async ({ steps, options, before }) => {
      const { auth, refresh } = session();
      const { api, sent } = scripted(steps, { use: [auth], ...options }, before);
      await fail(api.get('/'));
      expect(sent.at(-1).baseURL).toBe('https://other.test');
      expect(tokens(sent).at(-1)).toBeUndefined();
      expect(refresh).not.toHaveBeenCalled();
    },
  );

  test.each([401, 503])(
    'a write that got a %i is not sent to the server that the user picks meanwhile',
    async (status) => {
      let picked = API;
      const pickAnother = () => {
        picked = 'https://other.test';
        return status;
      };
      const { auth, refresh } = session({ origins: () => [picked], account: () => 'admin' });
      const { api, sent } = scripted(
        [pickAnother, 200],
        { use: [auth] },
        onRequest((config) => (config.baseURL = picked)),
      );
      await fail(api.delete('/items/7', { baseURL: '' }));
      expect(sent).toHaveLength(1);
      expect(refresh).not.toHaveBeenCalled();
    },
  );

  test('a credential that an interceptor sets for the other host stays', async () => {
    const elsewhere = onRequest((config) => {
      move(config);
      config.headers.set('authorization', 'theirs');
    });
    const { api, sent } = scripted([200], { use: [session().auth] }, elsewhere);
    await finish(api.get('/'));
    expect(tokens(sent)).toEqual(['theirs']);
  });

  test('of 2,000 calls with a token each, none takes it to the origin that an interceptor chose', async () => {
    let count = 0;
    const move = (api) =>
      api.interceptors.request.use((config) =>
        sleep(10).then(() => ({ ...config, baseURL: 'https://other.test' })),
      );
    const { api, sent } = scripted(
      [200],
      { use: [auth({ token: () => `secret-${count++}`, refresh() {} })] },
      move,
    );
    await finish(many(2000, () => api.get('/')));
    expect(sent).toHaveLength(2000);
    expect(sent.map(bearerOf).filter(Boolean)).toEqual([]);
  });

  describe('with allowAbsoluteUrls: false, which older axios ignores', () => {
    const moveTo = (url) => (api) => api.interceptors.request.use((config) => ({ ...config, url }));

    test.each([
      { name: 'an absolute url', url: 'https://other.test/a' },
      { name: 'a url with no scheme', url: '//other.test/a' },
      { name: 'a url that an interceptor sets', url: '/a', before: moveTo('https://other.test/a') },
    ])('$name on another origin gets no token, and causes no refresh', async ({ url, before }) => {
      const refresh = jest.fn();
      const { api, sent } = scripted([401], { use: [auth({ token: () => 'secret', refresh })] }, before);
      const { cause } = await fail(api.get(url, { allowAbsoluteUrls: false }));
      expect(sent.map(bearerOf)).toEqual([undefined]);
      expect(cause.message).toContain('origins');
      expect(refresh).not.toHaveBeenCalled();
    });

    test('an absolute url on an allowed origin gets the token', async () => {
      const { api, sent } = scripted([200], { use: [auth({ token: () => 'secret' })] });
      await finish(api.get(`${API}/a`, { allowAbsoluteUrls: false }));
      expect(sent.map(bearerOf)).toEqual(['secret']);
    });
  });

  test.each([() => 'secret', undefined])(
    'a 401 from another origin says so in its cause, with the token %s',
    async (token) => {
      const { api } = scripted([401], { use: [auth({ token })] });
      expect((await fail(api.get('https://other.test'))).cause.message).toContain('origins');
    },
  );

  describe.each(['', 'https://placeholder.test'])(
    'in a page, an interceptor that replaces the baseURL %j',
    (baseURL) => {
      const pickServer = onRequest((config) => (config.baseURL = API));
      beforeEach(() => fakePage());

      test('brings the token, the refresh and the replay with it', async () => {
        const { api, sent } = scripted([401, 200], { use: [session().auth] }, pickServer);
        await finish(api.post('/orders', {}, { baseURL }));
        expect(sent.map(bearerOf)).toEqual(['t0', 't1']);
      });

      test('gets a write its token before a rate limit holds it', async () => {
        const { auth, state } = session();
        const { api, sent } = scripted(
          [200],
          { use: [auth, rateLimit({ limit: 1, per: 1000 })] },
          pickServer,
        );
        setTimeout(() => (state.token = 'bob'), 500);
        await finish(many(2, () => api.post('/orders', {}, { baseURL })));
        expect(sent.map(bearerOf)).toEqual(['t0', 't0']);
      });
    },
  );
});

describe('on real sockets', () => {
  describe.each(['http', 'fetch'])('on the %s adapter', (adapter) => {
    async function setUp(steps) {
      const server = await startServer(steps);
      const api = axios.create({ baseURL: server.url, adapter });
      const { auth, refresh } = session({ origins: undefined });
      attachRetry(api, { use: [auth] });
      return { api, refresh, ...server };
    }

    test('a POST is replayed, unless its 401 came after a redirect', async () => {
      const { api, requests } = await setUp([401, 201]);
      expect((await api.post('/')).status).toBe(201);
      const other = await setUp([reply(303, { location: '/receipt' }), 401]);
      expect(stopReason(await rejection(other.api.post('/')))).toBe('not-idempotent');
      expect(requests).toHaveLength(2);
    });

    test('a 401 from another origin, after a redirect, causes no refresh', async () => {
      const { api, refresh } = await setUp([reply(302, { location: (await startServer([401])).url })]);
      await rejection(api.get('/'));
      expect(refresh).not.toHaveBeenCalled();
    });
  });

  test('a redirect to a subdomain loses the token, and its 401 causes no refresh', async () => {
    const redirect = (host) => (response) => reply(302, { location: `http://${host}:${port}/` })(response);
    const { port, requests } = await startServer([redirect('shop.test'), redirect('files.shop.test'), 401]);
    const { auth, refresh } = session({ origins: undefined });
    const beforeRedirect = jest.fn();
    const api = axios.create({
      baseURL: `http://shop.test:${port}`,
      lookup: async () => ['127.0.0.1', 4],
      beforeRedirect,
    });
    attachRetry(api, { use: [auth] });
    const error = await rejection(api.get('/'));
    expect(tokens(requests)).toEqual(['Bearer t0', 'Bearer t0', undefined]);
    expect(refresh).not.toHaveBeenCalled();
    expect(beforeRedirect).toHaveBeenCalledTimes(2);
    expect(error.config.beforeRedirect).toBe(beforeRedirect);
  });

  test('node-fetch takes no token through a redirect to another origin on the same host', async () => {
    const other = await startServer([200]);
    const own = await startServer([reply(302, { location: '/moved' }), reply(302, { location: other.url })]);
    const use = [refreshAuth({ token: () => 'secret', refresh() {}, origins: [own.url] })];
    expect((await wrapFetch(nodeFetch, { use })(own.url)).status).toBe(200);
    expect([...own.requests, ...other.requests].map(bearerOf)).toEqual(['secret', 'secret', undefined]);
  });
});
