// Runs the code in docs/recipes.md, against the real libraries.
import 'reflect-metadata';
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { HttpService } from '@nestjs/axios';
import { NestFactory } from '@nestjs/core';
import axios from 'axios';
import { firstValueFrom } from 'rxjs';
import { attachRetry, retry, wrapFetch } from '../../src';
import { afterTest, stubGlobal } from '../support/cleanup';
import {
  advance,
  fail,
  finish,
  letClientRead,
  rejection,
  sleep,
  until,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { examplesOf, loadEsm } from '../support/manual';
import { scratchFolder } from '../support/programs';
import { errorWith, scripted } from '../support/scripted';
import { reply, reset, stall, startServer } from '../support/server';

// integration/runtimes.test.ts runs the recipes for Next.js and for Workers, and integration/csrf.test.ts the one for CSRF.
const recipe = examplesOf('docs/recipes.md', ['getFresh', 'env.ORIGIN', 'csrfToken']);

async function setUp(steps) {
  const server = await startServer(steps);
  const api = axios.create({ baseURL: server.url });
  attachRetry(api, { delay: 0 });
  return { ...server, api };
}

/** The waits of one call on the fake clock, which ends with the last of the steps. */
async function waitsOf(options, steps, request) {
  useFakeClock();
  const { api, waits } = scripted(steps, { jitter: 0, ...options });
  await finish(api.request({ url: '/', ...request }).catch(() => {}));
  return waits();
}

recipe('QueryClient', async (run) => {
  useFakeClock();
  // It retries only in a page.
  stubGlobal('window', {});
  const { QueryClient, QueryObserver } = jest.requireActual('@tanstack/query-core');
  async function requestsThrough(client) {
    const { api, sent } = scripted([503]);
    await finish(new QueryObserver(client, { queryKey: [], queryFn: () => api.get('/') }).refetch());
    client.clear();
    return sent.length;
  }
  expect(await requestsThrough(new QueryClient())).toBe(16);
  expect(await requestsThrough(run().queryClient)).toBe(4);
});

recipe('OpenAI(', async (run) => {
  useTickingClock();
  const pass = (time) => jest.advanceTimersByTime(time);
  const embeddings = reply(200, { 'content-type': 'application/json' }, '{"data":[]}');
  const hang = () => pass(120_000);
  const { url, requests } = await startServer([
    hang,
    409,
    reply(429, { 'retry-after': 90 }),
    embeddings,
    503,
  ]);
  jest.replaceProperty(process, 'env', { OPENAI_BASE_URL: url, OPENAI_API_KEY: 'key' });
  const onRetry = ({ delay }) => void setImmediate(() => pass(delay));
  const { openai } = run({ wrapFetch: (options) => wrapFetch({ ...options, onRetry }) });
  const embed = () => openai.embeddings.create({ model: 'small', input: 'text' });

  expect((await embed()).data).toEqual([]);
  expect(requests).toHaveLength(4);
  // The SDK's own retries would make these 12.
  expect((await rejection(embed())).status).toBe(503);
  expect(requests).toHaveLength(8);
});

recipe('EventSource', async (run) => {
  const session = { token: 'old' };
  const send = (text, end) => (response) => {
    response.writeHead(200, { 'content-type': 'text/event-stream' }).write(`retry: 1\n${text}\n\n`);
    void letClientRead().then(() => end(response));
  };
  const { url, requests } = await startServer([
    send('id: 1\ndata: a', reset),
    503,
    401,
    send('data: b', stall),
  ]);
  const { events } = run({
    url,
    session,
    renewSession: () => (session.token = 'new'),
    wrapFetch: (options) => wrapFetch({ ...options, delay: 0 }),
  });
  afterTest(() => events.close());
  const received = [];
  events.onmessage = ({ data }) => received.push(data);
  await until(() => received.length === 2);
  expect(received).toEqual(['a', 'b']);
  expect(requests.at(-1).headers).toMatchObject({ authorization: 'Bearer new', 'last-event-id': '1' });
});

recipe('runJob', async (run) => {
  useFakeClock();
  const { runJob } = run({ axios });
  const { api, sent } = scripted([503]);
  const counts = [];
  for (const repeat of [retry, runJob])
    counts.push(await fail(repeat(() => api.get('/'))).then(() => sent.splice(0).length));
  expect(counts).toEqual([16, 4]);
  const mapped = () => api.post('/').catch((cause) => Promise.reject(new Error('mapped', { cause })));
  await fail(runJob(mapped));
  expect(sent).toHaveLength(1);
  const commit = jest.fn().mockRejectedValue(errorWith({ code: 'ERR_COMMIT_UNKNOWN' }));
  await fail(runJob(commit));
  expect(commit).toHaveBeenCalledTimes(1);
  expect(await finish(runJob(jest.fn(() => 'done').mockRejectedValueOnce(new Error('busy'))))).toBe('done');
});

recipe('/charges', async (run) => {
  const { api, requests } = await setUp([reset, 409, 201]);
  await run({ api }).pay({ id: '7', cents: 100 });
  expect(requests.map(({ headers }) => headers['idempotency-key'])).toEqual(Array(3).fill('charge-7'));
});

recipe('const graphql', async (run) => {
  const { graphql } = run();
  const post = (data) => waitsOf(graphql, [503, 200], { url: '/graphql', method: 'post', data });
  expect(await post({ query: '{ orders { id } }' })).toEqual([500]);
  expect(await post({ query: '# order\nmutation { order }' })).toEqual([]);
  expect(await post({ item: 'book' })).toEqual([]);
  expect(await waitsOf(graphql, [503, 200])).toEqual([500]);
});

recipe('waitForJob', async (run) => {
  useFakeClock();
  const job = (done) => ({ status: 200, data: { done } });
  const waitThrough = (steps) => run({ api: scripted(steps).api }).waitForJob('1');
  expect(await finish(waitThrough([...Array(9).fill(job(false)), 503, job(true)]))).toEqual({ done: true });
  expect((await fail(waitThrough([job(false)]))).message).toBe('Job 1 is still running');
});

recipe('retryAccepted', async (run) => {
  const { api } = await setUp([503, 404, 503, 200]);
  Object.assign(api.defaults, { validateStatus: () => true, retry: run().retryAccepted });
  expect((await api.get('/')).status).toBe(404);
  expect((await api.post('/')).status).toBe(503);

  const messages = [];
  const withHook = await setUp([503, 200]);
  const retry = { ...run().retryAccepted, onRetry: ({ error }) => messages.push(error.message) };
  await withHook.api.get('/', { validateStatus: () => true, retry });
  expect(messages).toEqual(['Request failed with status code 503']);
});

recipe('githubLimits', async (run) => {
  const spent = { status: 403, headers: { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 3600 } };
  const secondary = { status: 403, data: { message: 'You have exceeded a secondary rate limit.' } };
  const steps = [spent, secondary, { ...secondary, headers: { 'retry-after': 5 } }, 403, 503];
  const waits = [];
  for (const step of steps) waits.push(await waitsOf(run().githubLimits, [step, 200]));
  expect(waits).toEqual([[3_600_000], [60_000], [5000], [], [500]]);

  useFakeClock();
  const { api, sent } = scripted([secondary, 200], { jitter: 0, ...run().githubLimits });
  await finish(Promise.all([api.get('/first'), sleep(10).then(() => api.get('/second'))]));
  expect(sent.find(({ url }) => url === '/second').at).toBeGreaterThanOrEqual(60_000);
});

recipe('limitsInBody', async (run) => {
  const steps = [
    { status: 400, data: { __type: 'ThrottlingException' } },
    { status: 403, data: { error: { errors: [{ reason: 'userRateLimitExceeded' }] } } },
    { status: 429, data: { error: { code: 'insufficient_quota' } } },
    400,
    429,
    'ECONNRESET',
  ];
  const retries = [];
  for (const step of steps) retries.push((await waitsOf(run().limitsInBody, [step, 200])).length);
  expect(retries).toEqual([1, 1, 0, 0, 1, 1]);
});

recipe('vendorHeaders', async (run) => {
  const { vendorHeaders } = run();
  const asking = (seconds) => ({ status: 503, headers: { 'x-wait-seconds': seconds } });
  expect(await waitsOf(vendorHeaders, [asking('7'), 'ECONNRESET', asking('999'), 200])).toEqual([7000, 1000]);
  const post = (headers) => waitsOf(vendorHeaders, [503, 200], { method: 'post', headers });
  expect(await post({ 'paypal-request-id': '7' })).toEqual([500]);
  expect(await post({})).toEqual([]);
});

recipe('pLimit', async (run) => {
  useFakeClock();
  let open = 0;
  let maxOpen = 0;
  async function answer({ retryState }) {
    maxOpen = Math.max(maxOpen, (open += 1));
    await sleep(100);
    open -= 1;
    return retryState.attempts > 1 ? 200 : 503;
  }
  const { getAll } = run({ api: scripted([answer]).api, modules: { 'p-limit': loadEsm('p-limit') } });
  expect(await finish(getAll(Array(20).fill('/')))).toHaveLength(20);
  expect(maxOpen).toBe(5);
});

recipe('abortUsersCalls', async (run) => {
  useFakeClock();
  const { api, sent } = scripted([503, 503, 200]);
  const { abortUsersCalls } = run({ api });
  const waiting = [{}, { signal: new AbortController().signal }].map((config) =>
    rejection(api.get('/', config)),
  );
  await advance(100);
  abortUsersCalls();
  expect((await finish(Promise.all(waiting))).map(axios.isCancel)).toEqual([true, true]);
  expect((await finish(api.get('/'))).status).toBe(200);
  expect(sent).toHaveLength(3);
});

recipe('client.gen', async (run) => {
  const { path, remove } = scratchFolder();
  afterTest(remove);
  const paths = {
    '/user': { get: { operationId: 'getUser', responses: { 200: { description: 'The user' } } } },
  };
  writeFileSync(
    `${path}/api.json`,
    JSON.stringify({ openapi: '3.0.0', info: { title: 'API', version: '1' }, paths }),
  );
  const generator = `${__dirname}/../../node_modules/.bin/openapi-ts`;
  execFileSync(
    generator,
    ['-i', `${path}/api.json`, '-o', `${path}/generated`, '-c', '@hey-api/client-axios'],
    { cwd: path },
  );
  writeFileSync(
    `${path}/both.ts`,
    "export * from './generated/sdk.gen'; export * from './generated/client.gen';",
  );
  const generated = loadEsm(`${path}/both.ts`);

  const { url } = await startServer([503, 200]);
  run({ api: axios.create({ baseURL: url }), modules: { './generated/client.gen': generated } });
  expect((await generated.getUser()).data).toBe('answer 2');
});

recipe('HttpModule', async (run) => {
  const app = await NestFactory.createApplicationContext(run().RetryingHttpModule, {
    logger: false,
    abortOnError: false,
  });
  afterTest(() => app.close());
  const http = app.get(HttpService, { strict: false });
  const { url } = await setUp([503, 200, 503]);
  expect((await firstValueFrom(http.get(url))).data).toBe('answer 2');

  const onGiveUp = jest.fn();
  const subscription = http
    .get(url, { retry: { delay: 60_000, onRetry: () => subscription.unsubscribe(), onGiveUp } })
    .subscribe();
  await until(() => onGiveUp.mock.calls.length);
  expect(onGiveUp.mock.calls[0][0].reason).toBe('aborted');
});
