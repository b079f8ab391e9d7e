// A user's tests under vitest, with MSW. The instance is private to the code under test.
import axios from 'axios';
import { attachRetry, skipRetryWaits } from 'axios-attach-retry';
import { http, HttpResponse } from 'msw';
import { setupServer } from 'msw/node';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test, vi } from 'vitest';

const REPORT = 'http://shop.test/report';
const server = setupServer();

/** A real wait would outlast the test. */
function getReport() {
  const api = axios.create();
  attachRetry(api, { delay: 30_000 });
  return api.get(REPORT);
}

/** Answers with each status in turn, and returns the handler. */
function serve(...statuses) {
  const handler = vi.fn(() => new HttpResponse('report', { status: statuses.shift() }));
  server.use(http.get(REPORT, handler));
  return handler;
}

beforeAll(() => server.listen({ onUnhandledRequest: 'error' }));
afterAll(() => server.close());
afterEach(() => vi.useRealTimers());

describe.each([
  ['real timers', () => {}],
  ['fake timers', () => vi.useFakeTimers()],
])('with skipRetryWaits, on %s', (_, useClock) => {
  beforeEach(() => {
    useClock();
    return skipRetryWaits();
  });

  test('a call recovers', async () => {
    serve(503, 200);
    expect((await getReport()).data).toBe('report');
  });

  test('a call that fails makes all its attempts', async () => {
    const handler = serve(500, 500, 500, 500);
    await expect(getReport()).rejects.toMatchObject({ status: 500 });
    expect(handler).toHaveBeenCalledTimes(4);
  });
});

test('axios.defaults.retry switches off the retries of an instance that is made later', async ({
  onTestFinished,
}) => {
  axios.defaults.retry = false;
  onTestFinished(() => delete axios.defaults.retry);
  const handler = serve(500, 200);
  await expect(getReport()).rejects.toMatchObject({ status: 500 });
  expect(handler).toHaveBeenCalledTimes(1);
});
