// HTTP behaviour through nock, and the mocks that users' own tests rely on.
import axios from 'axios';
import MockAdapter from 'axios-mock-adapter';
import { attachRetry } from '../../src';
import { rejection } from '../support/clock';
import { errorWith, scripted, stopReason } from '../support/scripted';
import { nock } from '../support/nock';

const ORIGIN = 'http://shop.test';

function client(options, config) {
  const api = axios.create({ baseURL: ORIGIN, ...config });
  attachRetry(api, { delay: 0, ...options });
  return api;
}

/** Sends a request that gets `status` and then 200, and tells which it ended with. */
async function finalStatus(method, status, options, config) {
  nock(ORIGIN).intercept('/', method).reply(status).intercept('/', method).reply(200);
  return (
    await client(options)
      .request({ url: '/', method, ...config })
      .catch((error) => error.response)
  ).status;
}

beforeAll(() => nock.disableNetConnect());
afterEach(() => nock.cleanAll());

test.each([408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 529, 530])(
  'a GET is retried after %i',
  async (status) => {
    expect(await finalStatus('GET', status)).toBe(200);
  },
);

test.each([304, 400, 401, 403, 404, 409, 410, 425, 501, 507, 526])(
  'a GET is not retried after %i',
  async (status) => {
    expect(await finalStatus('GET', status)).toBe(status);
  },
);

test.each(['HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY'])(
  '%s is repeated after a 502',
  async (method) => {
    // On Node 24, nock takes a TRACE for a GET.
    expect((await scripted([502, 200], { delay: 0 }).api.request({ method })).status).toBe(200);
  },
);

test.each([
  { method: 'POST', status: 502, options: {}, expected: 502 },
  { method: 'PATCH', status: 500, options: {}, expected: 500 },
  { method: 'POST', status: 408, options: {}, expected: 408 },
  { method: 'POST', status: 429, options: {}, expected: 200 },
  { method: 'POST', status: 400, options: { statusCodes: [400] }, expected: 200 },
  { method: 'POST', status: 304, options: { statusCodes: [304] }, expected: 304 },
  { method: 'POST', status: 502, options: { methods: [' post '] }, expected: 200 },
  { method: 'GET', status: 502, options: { methods: ['POST'] }, expected: 502 },
  { method: 'POST', status: 502, options: { idempotent: true }, expected: 200 },
  { method: 'GET', status: 502, options: { idempotent: false }, expected: 502 },
  { method: 'GET', status: 429, options: { idempotent: false }, expected: 200 },
  { method: 'POST', status: 502, options: { idempotent: false, idempotencyKey: true }, expected: 502 },
  { method: 'GET', status: 404, options: { statusCodes: [404] }, expected: 200 },
  { method: 'GET', status: 503, options: { statusCodes: [404] }, expected: 503 },
])(
  '$method after $status with $options ends with $expected',
  async ({ method, status, options, expected }) => {
    expect(await finalStatus(method, status, options)).toBe(expected);
  },
);

test('QUERY is repeated too, though nock cannot parse it on Node 20', async () => {
  const { api, sent } = scripted([502, 200], { delay: 0 });
  await api.request({ method: 'query' });
  expect(sent).toHaveLength(2);
});

test('a status that validateStatus accepts is a success', async () => {
  expect(await finalStatus('GET', 503, {}, { validateStatus: null })).toBe(503);
});

test('a 200 that validateStatus rejects is permanent', async () => {
  nock(ORIGIN).get('/').reply(200);
  expect(stopReason(await rejection(client().get('/', { validateStatus: () => false })))).toBe(
    'not-retryable',
  );
});

test("the caller gets the last attempt's own error, and a state that serialises", async () => {
  nock(ORIGIN)
    .get('/')
    .reply(500)
    .get('/')
    .replyWithError(errorWith({ code: 'ECONNRESET' }))
    .get('/')
    .reply(503, 'last');
  const error = await rejection(client({ retries: 2 }).get('/'));
  expect(error).toBeInstanceOf(axios.AxiosError);
  expect(error.response.data).toBe('last');
  expect(error.toJSON().config.retryState).toEqual(error.config.retryState);
  expect(error.config.retryState).toStrictEqual({
    attempts: 3,
    history: [
      { status: 500, delay: 0 },
      { code: 'ECONNRESET', delay: 0 },
    ],
    stopReason: 'retries-exhausted',
  });
});

test('a call that succeeds at once has a state too', async () => {
  nock(ORIGIN).get('/').reply(200);
  expect((await client().get('/')).config.retryState).toStrictEqual({ attempts: 1, history: [] });
});

test.each(['http', 'fetch'])("nock's replyWithError is retried on the %s adapter", async (adapter) => {
  nock(ORIGIN).get('/').replyWithError('boom').get('/').reply(200, 'fine');
  expect((await client({}, { adapter }).get('/')).data).toBe('fine');
});

test.each(['http', 'fetch'])('nock\'s "no match" is permanent on the %s adapter', async (adapter) => {
  nock(ORIGIN).get('/expected').reply(200);
  expect(stopReason(await rejection(client({}, { adapter }).get('/other')))).toBe('not-retryable');
  expect(stopReason(await rejection(client({}, { adapter }).get('http://unmocked.test')))).toBe(
    'not-retryable',
  );
});

test.each([
  { method: 'GET', status: 500, headers: { 'x-should-retry': 'false' }, options: {}, expected: 500 },
  { method: 'GET', status: 429, headers: { 'Stripe-Should-Retry': ' False ' }, options: {}, expected: 429 },
  { method: 'GET', status: 400, headers: { 'X-Should-Retry': 'TRUE' }, options: {}, expected: 200 },
  { method: 'GET', status: 400, headers: { 'x-should-retry': 'true, true' }, options: {}, expected: 200 },
  { method: 'GET', status: 503, headers: { 'x-should-retry': 'perhaps' }, options: {}, expected: 200 },
  { method: 'GET', status: 304, headers: { 'x-should-retry': 'true' }, options: {}, expected: 304 },
  {
    method: 'GET',
    status: 400,
    headers: { 'x-should-retry': 'true' },
    options: { shouldRetry: () => false },
    expected: 400,
  },
  { method: 'POST', status: 500, headers: { 'x-should-retry': 'true' }, options: {}, expected: 500 },
])(
  '$method after $status with $headers and $options ends with $expected',
  async ({ method, status, headers, options, expected }) => {
    nock(ORIGIN).intercept('/', method).reply(status, '', headers).intercept('/', method).reply(200);
    const response = await client(options)
      .request({ url: '/', method })
      .catch((error) => error.response);
    expect(response.status).toBe(expected);
  },
);

test("the server's no outranks the rule for a 409 to a keyed retry", async () => {
  const { api, sent } = scripted([503, { status: 409, headers: { 'stripe-should-retry': 'false' } }], {
    delay: 0,
    idempotencyKey: true,
  });
  await rejection(api.post('/'));
  expect(sent).toHaveLength(2);
});

describe('idempotent as a function', () => {
  const idempotent = ({ data }) => data?.query.startsWith('query');

  test.each([
    { method: 'post', data: { query: 'query { a }' }, attempts: 4 },
    { method: 'post', data: { query: 'mutation { a }' }, attempts: 1 },
    { method: 'put', data: { query: 'mutation { a }' }, attempts: 1 },
    { method: 'put', data: undefined, attempts: 4 },
    { method: 'post', data: undefined, attempts: 1 },
  ])('lets a $method of $data be sent $attempts times', async ({ method, data, attempts }) => {
    const { api, sent } = scripted([503], { delay: 0, idempotent });
    await rejection(api.request({ method, data }));
    expect(sent).toHaveLength(attempts);
  });

  test('may answer null, and must not answer with a promise', async () => {
    const { api, sent } = scripted([200]);
    await api.post('/', {}, { retry: { idempotent: () => null } });
    await expect(api.post('/', {}, { retry: { idempotent: async () => false } })).rejects.toThrow(
      'idempotent() must be true, false or undefined',
    );
    expect(sent).toHaveLength(1);
  });
});

describe('axios-mock-adapter', () => {
  test.each(['networkErrorOnce', 'timeoutOnce'])(
    '%s is retried for a GET, and not for a POST',
    async (fault) => {
      const api = client();
      const mock = new MockAdapter(api);
      mock.onGet()[fault]().onGet().reply(200);
      mock.onPost()[fault]().onPost().reply(200);
      await api.get('/');
      expect(stopReason(await rejection(api.post('/')))).toBe('not-idempotent');
      expect(mock.history.map(({ method }) => method)).toEqual(['get', 'get', 'post']);
    },
  );

  test('a 429 proves that a POST was not applied', async () => {
    const api = client();
    new MockAdapter(api).onPost().replyOnce(429).onPost().reply(201);
    expect((await api.post('/')).status).toBe(201);
  });

  test('its history shows each attempt as it was sent', async () => {
    const api = axios.create();
    const mock = new MockAdapter(api).onGet().replyOnce(503).onGet().reply(200);
    let nonce = 0;
    api.interceptors.request.use((config) => Object.assign(config, { params: { nonce: (nonce += 1) } }));
    attachRetry(api, { delay: 0 });
    api.interceptors.request.use((config) => config);
    await api.get('/');
    expect(mock.history.get.map(({ params }) => params.nonce)).toEqual([1, 2]);
  });
});
