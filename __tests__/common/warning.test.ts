// The one warning on the console, for a retry that the user asked for and didn't get.
import { Readable } from 'node:stream';
import { refreshAuth } from '../../src';
import { axiosClient, fetchClient } from '../support/clients';
import { startServer } from '../support/server';

const REASONS = ['not-idempotent', 'body-not-replayable'];
const POST = { method: 'POST' };
const upload = () => ({ method: 'PUT', body: Readable.from(['file']), duplex: 'half' });

let warn;
beforeEach(() => {
  warn = jest.spyOn(console, 'warn').mockImplementation(() => {});
  // As in a new process.
  for (const reason of REASONS) delete globalThis[Symbol.for(`axios-attach-retry.${reason}`)];
});

describe.each([
  ['attachRetry', axiosClient],
  ['wrapFetch', fetchClient],
])('through %s', (_, connect) => {
  async function warningsFor(options, requests, steps = [503]) {
    const { url } = await startServer(steps);
    const send = connect({ delay: 0, ...options });
    for (const request of requests) await send(`${url}/hooks/secret?key=secret`, request);
    return warn.mock.calls.map(([line]) => line.replace(url, 'ORIGIN'));
  }

  test.each([
    { name: 'shouldRetry answered true', options: { shouldRetry: () => true }, request: POST },
    { name: 'an async shouldRetry answered true', options: { shouldRetry: async () => true }, request: POST },
    { name: 'the request has retry: 3', request: { ...POST, retry: 3 } },
    { name: 'the request has retries: 3', request: { ...POST, retry: { retries: 3 } } },
  ])(
    'a POST that is not retried, though $name, is warned of without its path',
    async ({ options, request }) => {
      expect(await warningsFor(options, [request])).toEqual([
        'axios-attach-retry: POST ORIGIN: attempt 1 got 503; giving up: not-idempotent (if a repeat is harmless, set idempotent)',
      ]);
    },
  );

  test('there is one warning for each reason', async () => {
    const warnings = await warningsFor({ shouldRetry: () => true }, [POST, upload(), POST, upload()]);
    expect(warnings.map((line) => /giving up: ([\w-]+)/.exec(line)[1])).toEqual(REASONS);
  });

  test.each([
    { name: 'the default options', request: POST },
    { name: "only the client's retries", options: { retries: 5 }, request: POST },
    { name: 'a shouldRetry that gives no answer', options: { shouldRetry() {} }, request: POST },
    { name: 'a request with other options', request: { ...POST, retry: { delay: 1 } } },
    { name: 'no retries left', options: { shouldRetry: () => true, retries: 0 }, request: POST },
    { name: 'a log', options: { log() {} }, request: { ...POST, retry: 3 } },
    { name: 'log: false', options: { log: false }, request: { ...POST, retry: 3 } },
    { name: 'idempotent: false', request: { ...POST, retry: { retries: 3, idempotent: false } } },
    { name: 'a GET that uses up its retries', request: { retry: 1 } },
    { name: 'a POST that is not worth a retry', request: { ...POST, retry: 3 }, steps: [404] },
  ])('there is none with $name', async ({ options, request, steps }) => {
    expect(await warningsFor(options, [request], steps)).toEqual([]);
  });

  test("there is none for an upload that can't be replayed after a refresh", async () => {
    const refresh = jest.fn();
    const { url } = await startServer([401]);
    const send = connect({ use: [refreshAuth({ refresh, origins: [url] })] });
    const { status } = await send(url, { ...upload(), retry: 3 });
    expect(status).toBe(401);
    expect(refresh).toHaveBeenCalledTimes(1);
    expect(warn).not.toHaveBeenCalled();
  });
});

test("a warning leaves out the URL's password", async () => {
  const { url } = await startServer([503]);
  await axiosClient()(url.replace('//', '//user:secret@'), { ...POST, retry: 3 });
  expect(warn.mock.calls).toEqual([[expect.stringContaining(`POST ${url}: attempt 1`)]]);
});

test("a console that throws doesn't replace the call's error", async () => {
  warn.mockImplementation(() => {
    throw new Error('No warnings allowed');
  });
  const { url } = await startServer([503]);
  expect((await axiosClient()(url, { ...POST, retry: 3 })).status).toBe(503);
  expect(warn).toHaveBeenCalledTimes(1);
});
