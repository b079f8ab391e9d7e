// Runs the code in docs/recipes.md, as it stands there.
import 'reflect-metadata';
import { createHmac } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { HttpService } from '@nestjs/axios';
import { NestFactory } from '@nestjs/core';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import axios from 'axios';
import { firstValueFrom } from 'rxjs';
import typescript from 'typescript';
import { attachRetry } from '../../src';
import { afterTest } from '../support/cleanup';
import { fail, finish, rejection, sleep, until, useFakeClock } from '../support/clock';
import { scripted } from '../support/scripted';
import { reply, reset, startServer } from '../support/server';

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

recipe('Refreshing a token once for many 401s', async ({ authorize }) => {
  const check = (response, { headers }) =>
    response.writeHead(headers.authorization === 'Bearer new' ? 201 : 401).end();
  const { api, requests } = await setUp([check]);
  const fetchToken = jest.fn(() => sleep(20).then(() => 'new'));
  authorize(api, 'old', fetchToken);
  await Promise.all(Array.from({ length: 20 }, () => api.post('/orders')));
  expect([fetchToken.mock.calls.length, requests.length]).toEqual([1, 40]);
});

recipe('Signing each attempt', async ({ sign }) => {
  const { api, requests } = await setUp([503, 200]);
  sign(api, 'secret');
  await api.get('/a');
  const nonces = requests.map(({ headers }) => headers['x-nonce']);
  expect(new Set(nonces).size).toBe(2);
  expect(requests[1].headers['x-signature']).toBe(
    createHmac('sha256', 'secret').update(`${nonces[1]} /a`).digest('hex'),
  );
});

recipe("A paginated job under GitHub's rate limits", async ({ listAll }) => {
  const firstPage = (response) =>
    reply(200, { link: `<${url}/2>; rel="next", <${url}/9>; rel="last"` }, '[1,2]')(response);
  const spent = (response) =>
    reply(403, { 'x-ratelimit-remaining': 0, 'x-ratelimit-reset': Math.ceil(Date.now() / 1000) })(response);
  const { url, requests } = await setUp([firstPage, spent, reply(200, {}, '[3]')]);
  const items = [];
  for await (const item of listAll(`${url}/1`, 'token')) items.push(item);
  expect([items, requests.map(({ url }) => url)]).toEqual([
    [1, 2, 3],
    ['/1', '/2', '/2'],
  ]);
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

recipe('A backup host', async ({ failOver }) => {
  const [{ api }, backup] = [await setUp([reset]), await setUp([200])];
  failOver(api, backup.url);
  await api.put('/a', 'payload');
  expect(backup.requests).toMatchObject([{ url: '/a', body: 'payload' }]);
});

recipe('A validateStatus that accepts everything', async ({ createClient }) => {
  const api = createClient((await setUp([503, 404, 503, 200])).url);
  expect([(await api.get('/')).status, (await api.post('/')).status]).toEqual([404, 503]);
});

recipe('Logging and OpenTelemetry', async ({ observe }) => {
  const { api } = await setUp([503, 200, 404]);
  const exporter = new InMemorySpanExporter();
  const logger = { warn: jest.fn(), error: jest.fn() };
  observe(
    api,
    new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('test'),
    logger,
  );
  await api.get('/');
  await rejection(api.get('/'));
  const spans = exporter
    .getFinishedSpans()
    .map(({ attributes, status }) => [attributes['http.request.resend_count'], status.code]);
  expect(spans).toEqual([
    [undefined, 2],
    [1, 0],
    [undefined, 2],
  ]);
  expect([logger.warn.mock.calls, logger.error.mock.calls]).toEqual([
    [[expect.stringContaining('503')]],
    [[expect.stringContaining('404')]],
  ]);
});

recipe('NestJS', async ({ RetryingHttpModule }) => {
  const app = await NestFactory.createApplicationContext(RetryingHttpModule, {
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
  await expect(testRecovery(scripted([500], { delay: 600_000 }).api)).resolves.toBeUndefined();
});

test('every recipe has a test', () => {
  expect(sections.map((section) => section.split('\n')[0])).toEqual(tested);
});
