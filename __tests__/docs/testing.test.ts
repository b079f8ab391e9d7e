// Runs the code in docs/testing.md. scripts/check-package.mjs runs the example for vitest.
import axios from 'axios';
import { attachRetry } from '../../src';
import { afterTest } from '../support/cleanup';
import { rejection } from '../support/clock';
import { examplesOf } from '../support/manual';
import { nock } from '../support/nock';

const example = examplesOf('docs/testing.md', ['vi.mock(']);

/** Runs an example that is itself a test. */
function runAsTest(run, names) {
  let body;
  run({ jest, afterAll: afterTest, ...names, test: (_, given) => (body = given) });
  return body();
}

function client() {
  const api = axios.create({ baseURL: 'https://api.example.com', proxy: false });
  // A real wait would outlast the test.
  attachRetry(api, { delay: 600_000, maxDelay: Infinity });
  return api;
}

beforeAll(() => nock.disableNetConnect());
afterEach(() => nock.cleanAll());

example('skipRetryWaits', async (run) => {
  await runAsTest(run, { api: client() });
  expect(nock.pendingMocks()).toEqual([]);
});

example('axios.defaults.retry', async (run) => {
  afterTest(() => delete axios.defaults.retry);
  run({ axios });
  nock('https://api.example.com').get('/').reply(500);
  expect((await rejection(client().get('/'))).status).toBe(500);
});

test('a default of retries: 0 covers a request with options of its own', async () => {
  afterTest(() => delete axios.defaults.retry);
  axios.defaults.retry = { retries: 0 };
  nock('https://api.example.com').post('/').reply(500);
  expect((await rejection(client().post('/', {}, { retry: { idempotent: true } }))).status).toBe(500);
});

example('jest.mock(', async (run) => {
  afterTest(() => jest.dontMock('axios'));
  const mocked = jest.createMockFromModule('axios');
  await runAsTest(run, { axios: mocked });
  expect(mocked.get).toHaveBeenCalledTimes(1);
});
