// What a call that the budget holds back keeps of its last response.
import http from 'node:http';
import { buffer, text } from 'node:stream/consumers';
import axios from 'axios';
import { attachRetry, createBudget, retry, wrapFetch } from '../../src';
import { rejection, until } from '../support/clock';
import { collectGarbage } from '../support/gc';
import { scripted } from '../support/scripted';
import { endless, reply, startServer, truncate } from '../support/server';

const BOUND = 16 * 1024;
const noTokens = (maxWait = 0) => ({ budget: createBudget({ capacity: 0, ratio: 0, maxWait }), delay: 0 });

const viaAxios = (adapter) => async (url, options, signal) => {
  const api = axios.create({ adapter, responseType: 'stream' });
  attachRetry(api, options);
  const { status, data } = (await rejection(api.get(url, { signal }))).response ?? {};
  return { status, body: data };
};

describe.each([
  ["axios's http adapter", viaAxios('http')],
  ["axios's fetch adapter", viaAxios('fetch')],
  ['wrapFetch', (url, options, signal) => wrapFetch(fetch, options)(url, { signal })],
  ['retry', (url, options, signal) => retry(() => fetch(url), { ...options, signal })],
])('through %s', (_, send) => {
  test.each([
    ['a short body whole', reply(503, {}, 'busy'), 'busy'],
    ['the start of a long one', reply(503, {}, 'x'.repeat(500_000)), 'x'.repeat(BOUND)],
    ['what came of one that stalls', endless(503), 'part'],
  ])('it delivers %s, and has let go of the connection', async (_, step, expected) => {
    const { url, requests } = await startServer([step]);
    const { status, body } = await send(url, noTokens());
    await until(() => requests[0].closed);
    expect(status).toBe(503);
    expect(await text(body)).toEqual(expected);
  });

  test('an abort while it reads the body ends the call', async () => {
    const controller = new AbortController();
    const { url, requests } = await startServer([
      (response) => {
        endless(503)(response);
        setTimeout(() => controller.abort(), 50);
      },
    ]);
    const onGiveUp = jest.fn();
    await send(url, { ...noTokens(60_000), onGiveUp }, controller.signal).catch(() => {});
    await until(() => requests[0].closed);
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'aborted' }]]);
  });
});

test("fetch's response keeps its headers and its origin, and the hooks can still read it", async () => {
  const { url } = await startServer([
    reply(307, { location: '/there' }),
    (response) => response.writeHead(503, 'Occupé', { mark: '1' }).end('busy'),
  ]);
  const read = [];
  const hook = async ({ response }) => void read.push(await response.text());
  const response = await wrapFetch(fetch, {
    ...noTokens(),
    shouldRetry: hook,
    onRetry: hook,
    onGiveUp: hook,
  })(url);
  expect(response).toMatchObject({
    url: `${url}/there`,
    redirected: true,
    type: 'basic',
    statusText: expect.stringContaining('Occup'),
  });
  expect(response.headers.get('mark')).toBe('1');
  expect(read).toEqual(Array(3).fill('busy'));
  expect(await response.text()).toBe('busy');
});

test('a stream that breaks is kept as far as it came, and has the headers of a Node response', async () => {
  const { url } = await startServer([truncate]);
  const api = axios.create({ responseType: 'stream', validateStatus: () => false });
  attachRetry(api, { ...noTokens(), statusCodes: [200] });
  const { data } = (await rejection(api.get(url))).response;
  expect(data.statusCode).toBe(200);
  expect(data.headers['content-length']).toBe('100');
  expect(String(await buffer(data))).toBe('part');
});

test.each([
  ['text', 'x'.repeat(BOUND + 1), 'x'.repeat(BOUND)],
  ['a Buffer', Buffer.alloc(BOUND + 1), Buffer.alloc(BOUND)],
  ['an ArrayBuffer', new ArrayBuffer(BOUND + 1), expect.objectContaining({ byteLength: BOUND })],
  ['a Blob', new Blob(['x'.repeat(BOUND + 1)]), expect.objectContaining({ size: BOUND })],
  ['parsed JSON', ['x'.repeat(BOUND)], ['x'.repeat(BOUND)]],
  ['nothing', null, null],
])('%s in memory is truncated to the bound, unless it is parsed', async (_, data, kept) => {
  const { api } = scripted([{ status: 503, data }], noTokens());
  expect((await rejection(api.get('/'))).response.data).toEqual(kept);
});

test('the rest of a long body is freed while the call waits', async () => {
  let body;
  const answer = () => ({ status: 503, data: (body = new WeakRef(Buffer.alloc(2 * BOUND))).deref() });
  const controller = new AbortController();
  const call = scripted([answer], noTokens(60_000)).api.get('/', {
    signal: controller.signal,
    retry: { delay: 60_000 },
  });
  await collectGarbage();
  const kept = body.deref();
  controller.abort();
  await rejection(call);
  expect(kept).toBeUndefined();
});

test('300 streamed GETs that each fail once get through a pool of eight sockets', async () => {
  const seen = new Set();
  const failOnce = (response, { url }) => {
    reply(seen.has(url) ? 200 : 503, {}, 'x'.repeat(99_000))(response);
    seen.add(url);
  };
  const { url } = await startServer([failOnce]);
  const httpAgent = new http.Agent({ keepAlive: true, maxSockets: 8 });
  const api = axios.create({ baseURL: url, responseType: 'stream', httpAgent });
  attachRetry(api, { budget: createBudget() });
  const download = async (_, index) => (await text((await api.get(`/${index}`)).data)).length;
  expect(await Promise.all(Array.from({ length: 300 }, download))).toEqual(Array(300).fill(99_000));
});
