// Read this file first. It shows the plugin's main jobs with jest and nock alone.
import axios from 'axios';
import { attachRetry } from '../src';
import { nock } from './support/nock';

const API = 'https://api.test';

/** An axios instance with the plugin. It doesn't wait between attempts, unless the test gives a delay. */
function createApi(options = {}) {
  const api = axios.create({ baseURL: API });
  attachRetry(api, { delay: 0, ...options });
  return api;
}

beforeAll(() => nock.disableNetConnect());
afterEach(() => {
  nock.cleanAll();
  jest.useRealTimers();
});

test('a 503 is retried', async () => {
  nock(API).get('/report').reply(503);
  nock(API).get('/report').reply(200, 'the report');

  const response = await createApi().get('/report');

  expect(response.data).toBe('the report');
});

test('a 404 is not retried', async () => {
  nock(API).get('/report').reply(404);
  const retry = nock(API).get('/report').reply(200);

  await expect(createApi().get('/report')).rejects.toMatchObject({ status: 404 });

  expect(retry.isDone()).toBe(false);
});

test('statusCodes replaces the statuses that are retried', async () => {
  const api = createApi({ statusCodes: [404] });
  nock(API).get('/late').reply(404);
  nock(API).get('/late').reply(200);
  nock(API).get('/busy').reply(503);
  nock(API).get('/busy').reply(200);

  await expect(api.get('/late')).resolves.toMatchObject({ status: 200 });
  await expect(api.get('/busy')).rejects.toMatchObject({ status: 503 });
});

test('the wait doubles with each retry', async () => {
  // nock needs these three to stay real.
  jest.useFakeTimers({ doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'], now: 0 });
  const sentAt = [];
  nock(API)
    .get('/report')
    .times(4)
    .reply(() => {
      sentAt.push(Date.now());
      return [503];
    });
  // onRetry runs just before each wait. Once the wait has begun, this moves the clock to its end.
  const skipWait = () => setImmediate(() => jest.advanceTimersToNextTimer());
  // Without `jitter: 0`, each wait would be spread at random.
  const api = createApi({ delay: 500, jitter: 0, onRetry: skipWait });

  await expect(api.get('/report')).rejects.toMatchObject({ status: 503 });

  expect(sentAt).toEqual([0, 500, 500 + 1000, 500 + 1000 + 2000]);
});

test("a request overrides the instance's options", async () => {
  const api = createApi({ retries: 1 });
  nock(API).get('/report').times(3).reply(503);
  nock(API).get('/report').reply(200);
  nock(API).get('/health').reply(503);
  nock(API).get('/health').reply(200);

  await expect(api.get('/report', { retry: { retries: 3 } })).resolves.toMatchObject({ status: 200 });
  await expect(api.get('/health', { retry: false })).rejects.toMatchObject({ status: 503 });
});

test("the caller gets the last attempt's error, and retryState says what the call did", async () => {
  nock(API).get('/report').reply(500);
  nock(API).get('/report').reply(502);
  nock(API).get('/report').reply(503);
  const api = createApi({ retries: 2 });

  const error = await api.get('/report').catch((error) => error);

  expect(error.status).toBe(503);
  expect(error.config.retryState).toEqual({
    attempts: 3,
    history: [
      { status: 500, delay: 0 },
      { status: 502, delay: 0 },
    ],
    stopReason: 'retries-exhausted',
  });
});

test('a POST with no idempotency key is not retried, since the server may have applied it', async () => {
  nock(API).post('/orders').reply(503);
  const retry = nock(API).post('/orders').reply(201);
  const api = createApi();

  const error = await api.post('/orders', { item: 'book' }).catch((error) => error);

  expect(error.config.retryState.stopReason).toBe('not-idempotent');
  expect(retry.isDone()).toBe(false);
});

test('a POST with an idempotency key is retried, with the same key and body', async () => {
  const keys = [];
  nock(API)
    .post('/orders', { item: 'book' })
    .twice()
    .reply(function () {
      keys.push(this.req.headers['idempotency-key']);
      return [keys.length === 1 ? 503 : 201];
    });

  const response = await createApi().post('/orders', { item: 'book' }, { retry: { idempotencyKey: true } });

  expect(response.status).toBe(201);
  expect(keys[0]).toEqual(expect.any(String));
  expect(keys[1]).toBe(keys[0]);
});
