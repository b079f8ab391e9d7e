// What depends on axios's internals, on each version that the peer range names.
import http from 'node:http';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import NodeForm from 'form-data';
import { LONG_TIMEOUT, passTimeout, rejection, useFakeClock, useTickingClock } from '../support/clock';
import { never, stopReason } from '../support/scripted';
import { endless, freePort, reply, reset, stall, startServer, truncate } from '../support/server';

describe.each(['axios-0', 'axios-1.1', 'axios-1.6', 'axios-1.13', 'axios'])('%s', (name) => {
  let axios, attachRetry, circuitBreaker;
  beforeAll(() => {
    jest.resetModules();
    axios = jest.requireActual(name);
    jest.doMock('axios', () => axios);
    ({ attachRetry, circuitBreaker } = jest.requireActual('../../src'));
  });

  async function setUp(steps, options, before) {
    const server = await startServer(steps);
    const api = axios.create({ baseURL: server.url });
    before?.(api);
    attachRetry(api, { delay: 0, ...options });
    return { api, ...server };
  }

  test.each([
    { name: 'unwraps the data', wrap: (next) => next().then(({ data }) => data), read: (data) => data },
    { name: 'maps errors', wrap: (next) => next().catch(() => Promise.reject(new Error('mapped'))) },
    { name: 'tries once more', wrap: (next) => next().catch(next) },
    { name: 'reads the URL', wrap: (next, { url }) => url.toUpperCase() && next() },
  ])(
    'a wrapper on Axios.prototype that $name leaves the retries alone',
    async ({ wrap, read = ({ data }) => data }) => {
      const { request } = axios.Axios.prototype;
      jest.spyOn(axios.Axios.prototype, 'request').mockImplementation(function (config) {
        return wrap(() => request.call(this, config), config);
      });
      const { api, requests } = await setUp([503, 503, 200]);
      expect(read(await api.get('/a'))).toBe('answer 3');
      expect(requests).toHaveLength(3);
    },
  );

  test('under a wrapper on Axios.prototype that joins equal requests, each retry gets its own answer', async () => {
    const { request } = axios.Axios.prototype;
    const underWay = new Map();
    jest.spyOn(axios.Axios.prototype, 'request').mockImplementation(function (config) {
      const key = JSON.stringify([config.url, config.params]);
      if (!underWay.has(key)) underWay.set(key, request.call(this, config));
      return underWay.get(key);
    });
    const seen = new Set();
    function answer(response, { url }) {
      response.writeHead(seen.has(url) ? 200 : 503).end(url);
      seen.add(url);
    }
    const { api } = await setUp([answer]);
    const responses = await Promise.all([undefined, { id: 2 }].map((params) => api.get('/a', { params })));
    expect(responses.map(({ data }) => data)).toEqual(['/a', '/a?id=2']);
  });

  test.each([{ addOns: () => [] }, { addOns: () => [circuitBreaker()] }])(
    'a body that cannot be serialised ends its call, and leaves no timer (%#)',
    async ({ addOns }) => {
      const onGiveUp = jest.fn();
      const { api } = await setUp([200], { deadline: 60_000, onGiveUp, use: addOns() });
      useFakeClock();
      await expect(api.post('/', { id: 1n })).rejects.toThrow('BigInt');
      await expect(api.get('/', { transformRequest: () => JSON.stringify(1n) })).rejects.toThrow('BigInt');
      expect(onGiveUp).toHaveBeenCalledTimes(2);
      expect(jest.getTimerCount()).toBe(0);
    },
  );

  test('a GET recovers from a status, a reset, a timeout and a truncated body', async () => {
    useTickingClock();
    const steps = [reply(429, { 'retry-after': '0.02' }), reset, passTimeout, truncate, 200];
    const { api } = await setUp(steps, { retries: 4, jitter: 0 });
    const { data, config } = await api.get('/', { timeout: LONG_TIMEOUT });
    expect(data).toBe('answer 5');
    expect(config.retryState.history[0]).toEqual({ status: 429, delay: 20 });
  });

  test.each([{}, { deadline: 60_000 }])(
    'a retry has the body and headers of the first attempt: %j',
    async (options) => {
      const { api, requests } = await setUp([503, 200], { idempotencyKey: true, ...options });
      api.defaults.headers.common.token = 't';
      await api.post('/', { a: 1 }, { params: { b: 2 } });
      expect(requests[0]).toMatchObject({
        url: '/?b=2',
        body: '{"a":1}',
        headers: { token: 't', 'content-type': 'application/json' },
      });
      expect(requests[1]).toMatchObject({ ...requests[0], closed: expect.anything() });
    },
  );

  test.each([undefined, { synchronous: true }])(
    'interceptors keep their order and sides: %j',
    async (options) => {
      const seen = [];
      const prefix = (api, part) => {
        api.interceptors.request.use(
          (config) => Object.assign(config, { url: part + config.url }),
          null,
          options,
        );
        api.interceptors.response.use(null, (error) => {
          seen.push(part);
          return Promise.reject(error);
        });
      };
      const { api, requests } = await setUp([503], { retries: 1 }, (api) =>
        ['/a', '/b'].forEach((part) => prefix(api, part)),
      );
      ['/y', '/z'].forEach((part) => prefix(api, part));
      await rejection(api.get('/end'));
      expect(requests.map(({ url }) => url)).toEqual(['/a/b/y/z/end', '/a/b/y/z/end']);
      expect(seen.join('')).toBe('/a/b/a/b/y/z');
    },
  );

  test.each([
    ['JSON.parse as the transform', { transformResponse: (body) => JSON.parse(body) }],
    ['strict JSON', { responseType: 'json', transitional: { silentJSONParsing: false } }],
  ])('with %s, an HTML error page is classified by its status', async (_, config) => {
    const page = (status, headers) => reply(status, headers, '<html>');
    const { api } = await setUp(
      [page(504), page(429, { 'retry-after': '0.02' }), reply(200, {}, '7'), page(404)],
      { jitter: 0 },
    );
    const response = await api.get('/', config);
    expect(response.data).toBe(7);
    expect(response.config.retryState.history).toEqual([
      { status: 504, delay: 0 },
      { status: 429, delay: 20 },
    ]);
    const onGiveUp = jest.fn();
    expect((await rejection(api.get('/', { ...config, retry: { onGiveUp } }))).name).toBe('SyntaxError');
    expect(onGiveUp.mock.calls).toMatchObject([[{ attempt: 1, status: 404 }]]);
  });

  test('add-ons work together, and a changed body is resent as it was', async () => {
    const { failover, refreshAuth } = jest.requireActual('../../src');
    const nowhere = `http://127.0.0.1:${await freePort()}`;
    const rows = [{ n: 1 }];
    const { api, url, requests } = await setUp([401, 201]);
    let token = 'old';
    const refresh = () => {
      token = 'new';
      rows[0].n = 2;
    };
    const use = [failover([nowhere, url]), refreshAuth({ token: () => token, refresh })];
    api.defaults.headers.common.Authorization = 'Basic other';
    await api.post('/a', rows, { retry: { use } });
    expect(requests[1]).toMatchObject({
      url: '/a',
      body: '[{"n":1}]',
      headers: { authorization: 'Bearer new' },
    });
  });

  test('a retry gets past a wrapper of request() that never passes it on', async () => {
    useTickingClock();
    const { api } = await setUp([503, 200]);
    api.request = () => {
      // A wrapper may hold a retry for a second.
      setImmediate(() => jest.advanceTimersByTime(1000));
      return never();
    };
    expect((await api.get('/')).data).toBe('answer 2');
  });

  test('a POST is repeated only if it certainly was not applied', async () => {
    const nowhere = `http://127.0.0.1:${await freePort()}`;
    const { api } = await setUp([reset, reply(307, { location: nowhere }), 429], { retries: 1 });
    const reasons = [];
    for (const url of ['/', '/', '/', nowhere]) reasons.push(stopReason(await rejection(api.post(url))));
    expect(reasons).toEqual(['not-idempotent', 'not-idempotent', 'retries-exhausted', 'retries-exhausted']);
  });

  test('a form is resent and a stream is not', async () => {
    const { api, bodies } = await setUp([503, 200, 503]);
    const form = new NodeForm();
    form.append('name', 'payload');
    await api.put('/', form);
    expect(stopReason(await rejection(api.put('/', Readable.from(['once']))))).toBe('body-not-replayable');
    expect(bodies()).toEqual([expect.stringContaining('payload'), bodies()[0], 'once']);
  });

  test('a discarded stream frees its socket', async () => {
    const { api } = await setUp([endless(503), 200]);
    const { data } = await api.get('/', {
      responseType: 'stream',
      httpAgent: new http.Agent({ maxSockets: 1 }),
    });
    expect(await text(data)).toBe('answer 2');
  });

  test('a size limit is permanent, and a bad option sends nothing', async () => {
    const { api, requests } = await setUp([200]);
    expect(stopReason(await rejection(api.get('/', { maxContentLength: 2 })))).toBe('not-retryable');
    await expect(api.get('/', { retry: -1 })).rejects.toThrow('retries must be');
    expect(requests).toHaveLength(1);
  });

  test("abort, a cancel token and the deadline give this version's own errors", async () => {
    const controller = new AbortController();
    const { token, cancel } = axios.CancelToken.source();
    const { api } = await setUp([503, 503, stall], { delay: 60_000 });
    const aborted = await rejection(
      api.get('/', { signal: controller.signal, retry: { onRetry: () => controller.abort() } }),
    );
    const cancelled = await rejection(
      api.get('/', { cancelToken: token, retry: { onRetry: () => cancel() } }),
    );
    const late = await rejection(api.get('/', { retry: { deadline: 50 } }));
    expect(axios.isCancel(aborted)).toBe(true);
    expect(axios.isCancel(cancelled)).toBe(true);
    expect(axios.isCancel(late)).toBe(false);
    expect(late).toBeInstanceOf(axios.AxiosError);
    expect(late.code).toBe('ETIMEDOUT');
  });
});
