// Runs the code in docs/recipes.md, as it stands there.
import 'reflect-metadata';
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { HttpService } from '@nestjs/axios';
import { NestFactory } from '@nestjs/core';
import axios from 'axios';
import { firstValueFrom } from 'rxjs';
import typescript from 'typescript';
import { attachRetry } from '../../src';
import { afterTest } from '../support/cleanup';
import { fail, finish, until, useFakeClock } from '../support/clock';
import { scripted } from '../support/scripted';
import { reset, startServer } from '../support/server';

const sections = readFileSync(`${__dirname}/../../docs/recipes.md`, 'utf8').split(/^## /m).slice(1);
const tested = [];

/** A test named after a heading, which gets the exports of the code under it. */
function recipe(heading, check) {
  tested.push(heading);
  test(heading, () => {
    const [, source] = /```ts\n(.*?)```/s.exec(
      sections.find((section) => section.startsWith(`${heading}\n`)),
    );
    const compilerOptions = { module: 'commonjs', target: 'es2022', experimentalDecorators: true };
    const exports = {};
    const load = (name) => jest.requireActual(name === 'axios-attach-retry' ? '../../src' : name);
    new Function('require', 'exports', typescript.transpile(source, compilerOptions))(load, exports);
    return check(exports);
  });
}

async function setUp(steps) {
  const server = await startServer(steps);
  return { ...server, api: axios.create({ baseURL: server.url }) };
}

/** The waits of one call on the fake clock, which ends with the last of the steps. */
async function waitsOf(options, steps, request) {
  useFakeClock();
  const { api, waits } = scripted(steps, { jitter: 0, ...options });
  await finish(api.request({ url: '/', ...request }).catch(() => {}));
  return waits();
}

recipe('GraphQL', async ({ graphql }) => {
  const post = (data) => waitsOf(graphql, [503, 200], { url: '/graphql', method: 'post', data });
  expect(await post({ query: '{ orders { id } }' })).toEqual([500]);
  expect(await post({ query: '# order\nmutation { order }' })).toEqual([]);
  expect([await post({ item: 'book' }), await waitsOf(graphql, [503, 200])]).toEqual([[], [500]]);
});

recipe('Signing each attempt', async ({ sign }) => {
  const { api, requests } = await setUp([503, 200]);
  attachRetry(api, { delay: 0 });
  sign(api, 'secret');
  await api.get('/a');
  const nonces = requests.map(({ headers }) => headers['x-nonce']);
  expect(new Set(nonces).size).toBe(2);
  expect(requests[1].headers['x-signature']).toBe(
    createHmac('sha256', 'secret').update(`${nonces[1]} /a`).digest('hex'),
  );
});

recipe("GitHub's rate limits", async ({ githubLimits }) => {
  const spent = { status: 403, headers: { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': 3600 } };
  const secondary = { status: 403, data: { message: 'You have exceeded a secondary rate limit.' } };
  const steps = [spent, secondary, { ...secondary, headers: { 'retry-after': 5 } }, 403, 503];
  const waits = [];
  for (const step of steps) waits.push(await waitsOf(githubLimits, [step, 200]));
  expect(waits).toEqual([[3_600_000], [60_000], [5000], [], [500]]);
});

recipe('Limits that show only in the body', async ({ limitsInBody }) => {
  const steps = [
    { status: 400, data: { __type: 'ThrottlingException' } },
    { status: 403, data: { error: { errors: [{ reason: 'userRateLimitExceeded' }] } } },
    { status: 429, data: { error: { code: 'insufficient_quota' } } },
    ...[400, 429, 'ECONNRESET'],
  ];
  const retries = [];
  for (const step of steps) retries.push((await waitsOf(limitsInBody, [step, 200])).length);
  expect(retries).toEqual([1, 1, 0, 0, 1, 1]);
});

recipe("A vendor's own wait header", async ({ vendorWait }) => {
  const asking = (seconds) => ({ status: 503, headers: { 'x-wait-seconds': seconds } });
  expect(await waitsOf(vendorWait, [asking('7'), 'ECONNRESET', asking('999'), 200])).toEqual([
    7000, 1000, 60_000,
  ]);
});

recipe("A vendor's own key header", async ({ vendorKey }) => {
  const post = (headers) => waitsOf(vendorKey, [503, 200], { method: 'post', headers });
  expect([await post({ 'paypal-request-id': '7' }), await post({})]).toEqual([[500], []]);
});

recipe('Retries from an environment variable', async ({ fromEnvironment }) => {
  const retries = [];
  for (const text of [' 1 ', '0', '', undefined])
    retries.push((await waitsOf(fromEnvironment(text), [503])).length);
  expect(retries).toEqual([1, 0, 3, 3]);
  expect(() => scripted([200], fromEnvironment('many'))).toThrow('retries must be a whole number');
});

recipe('Safe payments', async ({ pay }) => {
  const { api, requests } = await setUp([reset, 409, 201]);
  attachRetry(api, { delay: 0 });
  await pay(api, { id: '7', cents: 100 });
  expect(requests.map(({ headers }) => headers['idempotency-key'])).toEqual(Array(3).fill('charge-7'));
});

recipe('Uploading a file', async ({ upload }) => {
  const { api, bodies } = await setUp([503, 200]);
  attachRetry(api, { delay: 0 });
  await upload(api, '/file', __filename);
  expect(bodies()).toEqual(Array(2).fill(readFileSync(__filename, 'utf8')));
});

recipe('Polling', async ({ waitForJob }) => {
  useFakeClock();
  const job = (state) => ({ status: 200, data: { state } });
  const { api } = scripted([...Array(9).fill(job('running')), 503, job('done')]);
  expect(await finish(waitForJob(api, '1'))).toEqual({ state: 'done' });
  expect((await fail(waitForJob(scripted([job('running')]).api, '2'))).message).toBe(
    'Job 2 is still running',
  );
});

recipe('A validateStatus that accepts everything', async ({ retryAcceptedFailures }) => {
  const { api } = await setUp([503, 404, 503, 200]);
  api.defaults.validateStatus = () => true;
  attachRetry(api, { ...retryAcceptedFailures, delay: 0 });
  expect([(await api.get('/')).status, (await api.post('/')).status]).toEqual([404, 503]);
});

recipe('Logging', async ({ logTo }) => {
  const logger = { warn: jest.fn(), error: jest.fn() };
  await waitsOf(logTo(logger), [503, 404]);
  expect([logger.warn.mock.calls, logger.error.mock.calls]).toEqual([
    [[expect.stringContaining('503')]],
    [[expect.stringContaining('404')]],
  ]);
});

recipe('NestJS', async ({ httpModuleWith }) => {
  const app = await NestFactory.createApplicationContext(httpModuleWith(attachRetry), {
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

recipe('Testing code that retries', async ({ testRecovery }) => {
  const onRetry = jest.fn();
  await testRecovery(scripted([500], { delay: 600_000, onRetry }).api);
  expect(onRetry.mock.calls).toMatchObject([[{ delay: 0 }]]);
});

test('every recipe has a test', () => {
  expect(sections.map((section) => section.split('\n')[0])).toEqual(tested);
});
