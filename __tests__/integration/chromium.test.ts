// What only a browser with a driver can show. runtimes.test.ts has the scenarios that every runtime plays.
import { randomBytes } from 'node:crypto';
import http from 'node:http';
import { buildSync } from 'esbuild';
import { WebSocketServer } from 'ws';
import { launchChromium } from '../support/browsers';
import { afterTest } from '../support/cleanup';
import { until } from '../support/clock';
import { startFaultyProxy } from '../support/faulty-proxy';
import { exampleWith, toJavaScript } from '../support/manual';
import { endless, freePort, listen, reply, reset, stall, startServer } from '../support/server';

// The page has `axios`, the package as `lib`, and `send(client, options, request)`, which tells how a call ended.
const PAGE_SOURCE = `
  import axios from 'axios';
  import * as lib from 'axios-attach-retry';
  async function send(client, options, { url, method, body, signal }) {
    const outcome = { delays: [] };
    const onRetry = (event) => {
      outcome.delays.push(event.delay);
      return options.onRetry?.(event);
    };
    const policy = { delay: 1, jitter: 0, ...options, onRetry, onGiveUp: ({ reason }) => (outcome.reason = reason) };
    const api = axios.create({ adapter: client });
    lib.attachRetry(api, policy);
    const call = client === 'wrapFetch'
      ? lib.wrapFetch(fetch, policy)(new Request(url, { method, body, signal }))
      : api.request({ url, method, data: body, signal });
    const { status } = await call.catch((error) => error);
    return { status, ...outcome };
  }
  Object.assign(globalThis, { axios, lib, send });`;

let browser, script;

beforeAll(async () => {
  [{ text: script }] = buildSync({
    stdin: { contents: PAGE_SOURCE, resolveDir: __dirname },
    bundle: true,
    write: false,
  }).outputFiles;
  browser = await launchChromium();
});

afterAll(() => browser?.close());

/** A page whose own origin plays the steps. Each answer closes its connection, so Chromium resends nothing by itself. */
async function open(steps) {
  const html = reply(200, { 'content-type': 'text/html' }, '<link rel="icon" href="data:,">');
  const closing = (step) => (response) =>
    (typeof step === 'number' ? reply(step) : step)(response.setHeader('connection', 'close'));
  const server = await startServer([html, ...steps].map(closing));
  const context = await browser.newContext();
  afterTest(() => context.close());
  const page = await context.newPage();
  await page.goto(`http://app.test:${server.port}/`);
  await page.addScriptTag({ content: script });
  const send = (...parameters) => page.evaluate((given) => window.send(...given), parameters);
  return { page, context, send, requests: () => server.requests.slice(1) };
}

describe.each(['xhr', 'fetch', 'wrapFetch'])('through %s', (client) => {
  test('a POST that was reset is not repeated, unless it has a key', async () => {
    const { send, page, requests } = await open([reset, reset, 201]);
    const post = { url: '/', method: 'POST', body: 'order' };
    expect(await send(client, {}, post)).toMatchObject({ reason: 'not-idempotent' });
    expect(await send(client, { idempotencyKey: true }, post)).toMatchObject({ status: 201 });
    const keys = requests().map(({ headers }) => headers['idempotency-key']);
    const isSecureContext = await page.evaluate('isSecureContext');
    expect(keys).toEqual([undefined, expect.any(String), keys[1]]);
    expect(isSecureContext).toBe(false);
  });

  test('a 429 behind a redirect to the same URL does not repeat a POST', async () => {
    const { send, requests } = await open([reply(303, { location: '/orders' }), 429]);
    await send(client, {}, { url: '/orders', method: 'POST' });
    expect(requests().map(({ method }) => method)).toEqual(['POST', 'GET']);
  });

  test.each([
    ['a wait', 503],
    ['an attempt', stall],
  ])('an abort ends %s', async (_, step) => {
    const { page, requests } = await open([step]);
    const abortSoon = (client) =>
      window.send(client, { delay: 600_000 }, { url: '/', signal: AbortSignal.timeout(500) });
    expect(await page.evaluate(abortSoon, client)).toMatchObject({ reason: 'aborted' });
    await until(() => requests()[0].closed);
  });

  test('a wait of ten minutes ends when the browser comes back online', async () => {
    const { page, context } = await open([200]);
    await context.setOffline(true);
    await page.exposeFunction('reconnect', () => context.setOffline(false));
    const call = (client) =>
      window.send(
        client,
        { delay: 600_000, onRetry: () => void setTimeout(window.reconnect, 100) },
        { url: '/' },
      );
    expect(await page.evaluate(call, client)).toEqual({ status: 200, delays: [600_000] });
  });

  test('waitForOnline holds a POST with no retries until then', async () => {
    const { send, context, page, requests } = await open([201]);
    await context.setOffline(true);
    await page.waitForFunction('!navigator.onLine');
    const call = send(client, { waitForOnline: 600_000, retries: 0 }, { url: '/', method: 'POST' });
    await page.waitForTimeout(300);
    await context.setOffline(false);
    const outcome = await call;
    expect(outcome).toEqual({ status: 201, delays: [] });
    expect(requests()).toHaveLength(1);
  });

  test.each([
    ['obeyed if it is exposed', { 'access-control-expose-headers': 'retry-after' }, 300],
    ['invisible if it is not', {}, 1],
  ])('a cross-origin Retry-After is %s', async (_, exposure, wait) => {
    const allow = { 'access-control-allow-origin': '*' };
    const { url } = await startServer([
      reply(503, { ...allow, ...exposure, 'retry-after': '0.3' }),
      reply(200, allow),
    ]);
    expect(await (await open([])).send(client, {}, { url })).toEqual({ status: 200, delays: [wait] });
  });
});

test.each([
  { name: 'alone', config: {} },
  { name: 'with onDownloadProgress', config: { hasProgress: true } },
  { name: 'with a timeout', config: { timeout: 600_000 } },
])(
  "streamed 503s that stall don't use up a page's six connections, through axios's fetch adapter $name",
  async ({ config }) => {
    // Chromium holds a body back while it sniffs its type, and makes requests for one URL wait for its cache.
    const stalled = (response) =>
      endless(503)(
        response.setHeader('content-type', 'application/json').setHeader('cache-control', 'no-store'),
      );
    const { page, requests } = await open([...Array(8).fill(stalled), reply(200, {}, 'fine')]);
    async function download({ hasProgress, timeout }) {
      const onDownloadProgress = hasProgress ? () => {} : undefined;
      const api = window.axios.create({
        adapter: 'fetch',
        responseType: 'stream',
        onDownloadProgress,
        timeout,
      });
      // Meanwhile the stream that axios wraps around the body starts a read, behind which a cancel would wait for ever.
      const onRetry = () => new Promise((resolve) => setTimeout(resolve, 20));
      window.lib.attachRetry(api, { delay: 0, retries: 8, onRetry });
      const { data } = await api.get('/report');
      return new Response(data).text();
    }
    const text = await page.evaluate(download, config);
    expect(text).toBe('fine');
    await until(() => requests().every(({ closed }) => closed));
  },
);

describe("the browser's WebSocket", () => {
  const serve = (onConnection, port) => {
    const server = http.createServer();
    new WebSocketServer({ server }).on('connection', onConnection);
    return listen(server, port);
  };

  test('survives a refused connection, a drop and a restart', async () => {
    const port = await freePort();
    const { page } = await open([]);
    const steps = [
      (socket) => socket.terminate(),
      () => server.stop(),
      (socket) => socket.close(1000, 'bye'),
    ];
    let server;
    await page.exposeFunction(
      'restart',
      async () => void (server = await serve((socket) => steps.shift()(socket), port)),
    );
    const connect = (url) =>
      window.lib.reconnectWebSocket(() => new WebSocket(url), {
        delay: 1,
        onRetry: ({ attempt }) => attempt % 2 && window.restart(),
      });
    expect(await page.evaluate(connect, `ws://127.0.0.1:${port}`)).toEqual({ code: 1000, reason: 'bye' });
  });

  test('gives up on a server that accepts and closes at once', async () => {
    const onConnection = jest.fn((socket) => socket.close(1012));
    const { port } = await serve(onConnection);
    const { page } = await open([]);
    const connect = (url) =>
      window.lib.reconnectWebSocket(() => new WebSocket(url), { delay: 1 }).catch(({ code }) => code);
    const closeCode = await page.evaluate(connect, `ws://127.0.0.1:${port}`);
    expect(closeCode).toBe(1012);
    expect(onConnection).toHaveBeenCalledTimes(4);
  });
});

/** A site whose pages have the script. A loopback address is a secure context, which locks and service workers need. */
async function startSite(answer) {
  const page = reply(
    200,
    { 'content-type': 'text/html' },
    '<link rel="icon" href="data:,"><script src="/lib.js"></script>',
  );
  const files = { '/': page, '/lib.js': reply(200, { 'content-type': 'text/javascript' }, script) };
  const server = await startServer([
    (response, request) => (files[request.url] ?? answer)(response.setHeader('connection', 'close'), request),
  ]);
  const context = await browser.newContext();
  afterTest(() => context.close());
  const openTab = async (url = server.url) => {
    const tab = await context.newPage();
    await tab.goto(url);
    return tab;
  };
  return { ...server, openTab };
}

describe.each(['localStorage', 'a cookie'])('two tabs that keep the token in %s', (store) => {
  // A lock can reach the second tab before the stored token does. That is a race, so one round would seldom show it.
  const ROUNDS = 15;

  function attach({ store, hasLock }) {
    const [read, write] =
      store === 'localStorage'
        ? [() => localStorage.getItem('token'), (token) => localStorage.setItem('token', token)]
        : [() => /token=(\w+)/.exec(document.cookie)?.[1], (token) => (document.cookie = `token=${token}`)];
    const auth = window.lib.refreshAuth({
      token: () => read() ?? 'expired',
      refresh: async ({ signal }) => write((await window.api.post('/token', null, { signal })).data),
      lock: hasLock ? (run) => navigator.locks.request('auth', run) : undefined,
    });
    window.api = window.axios.create();
    window.lib.attachRetry(window.api, { use: [auth] });
  }

  /** Answers requests in groups of this size, so that those of both tabs end at the same moment. */
  function inGroupsOf(size, answer) {
    const waiting = [];
    return (response) => waiting.push(response) === size && waiting.splice(0).forEach(answer);
  }

  test.each([
    { name: 'with a lock', hasLock: true, refreshes: 1 },
    { name: 'without a lock', hasLock: false, refreshes: 2 },
  ])('$name, refresh $refreshes time(s) for each expiry', async ({ hasLock, refreshes }) => {
    let validToken;
    const refuse = inGroupsOf(2, reply(401));
    // The pause gives the second tab time to queue for the lock, which it then gets as early as it can.
    const issue = inGroupsOf(refreshes, (response) => setTimeout(() => response.end(validToken), 50));
    const { openTab, requests } = await startSite((response, { url, headers }) => {
      if (url === '/token') issue(response);
      else if (headers.authorization === `Bearer ${validToken}`) response.end();
      else refuse(response);
    });
    const tabs = [await openTab(), await openTab()];
    for (const tab of tabs) await tab.evaluate(attach, { store, hasLock });

    const order = async () => (await window.api.post('/orders')).status;
    for (let round = 1; round <= ROUNDS; round += 1) {
      validToken = `token${round}`;
      expect(await Promise.all(tabs.map((tab) => tab.evaluate(order)))).toEqual([200, 200]);
      expect(requests.filter(({ url }) => url === '/token')).toHaveLength(round * refreshes);
    }
  });
});

test("the manual's lock example refreshes on plain http, where there are no locks", async () => {
  const { page, requests } = await open([401, reply(200, {}, '{"token":"new"}'), 200]);
  const example = toJavaScript(exampleWith('docs/refresh-auth.md', 'navigator.locks'));
  const status = await page.evaluate(`(async ({ attachRetry, refreshAuth }, api) => {
    localStorage.setItem('token', 'old');
    ${example}
    return (await api.get('/me')).status;
  })(lib, axios.create())`);
  expect(status).toBe(200);
  expect(await page.evaluate('navigator.locks')).toBeUndefined();
  expect(requests().at(-1).headers.authorization).toBe('Bearer new');
});

// Capacitor's own script patches fetch and XMLHttpRequest. Only the native side is imitated: the URL that it serves on the
// page's origin, and the bridge through which it makes any other request.
describe.each(['xhr', 'fetch', 'wrapFetch'])('under CapacitorHttp, through %s,', (client) => {
  const BRIDGE = `${__dirname}/../../tools/node_modules/@capacitor/android/capacitor/src/main/assets/native-bridge.js`;
  const API = 'https://api.test';

  function imitateAndroid() {
    async function postMessage(message) {
      const { callbackId, methodName, options } = JSON.parse(message);
      if (methodName !== 'request') return;
      const { status } = await window.CapacitorWebFetch('/native', {
        method: 'POST',
        headers: options.headers,
      });
      window.Capacitor.fromNative({
        callbackId,
        success: true,
        data: { status, headers: {}, data: '', url: options.url },
      });
    }
    Object.assign(window, {
      WEBVIEW_SERVER_URL: location.origin,
      CapacitorNativeConfig: { httpEnabled: true },
      androidBridge: { postMessage },
    });
  }

  test.each([
    ['GET', '/_capacitor_http_interceptor_'],
    ['POST', '/native'],
  ])("a %s's 401 is refreshed and replayed", async (method, path) => {
    const { page, requests } = await open([401, 200]);
    await page.evaluate(imitateAndroid);
    await page.addScriptTag({ path: BRIDGE });
    const { status } = await page.evaluate(
      ({ client, method, url }) => {
        let token = 'old';
        const auth = window.lib.refreshAuth({
          token: () => token,
          refresh: () => (token = 'new'),
          origins: [url],
        });
        return window.send(client, { use: [auth] }, { url, method });
      },
      { client, method, url: `${API}/orders` },
    );
    expect(status).toBe(200);
    expect(requests().map(({ url, headers }) => `${url.split('?')[0]} ${headers.authorization}`)).toEqual([
      `${path} Bearer old`,
      `${path} Bearer new`,
    ]);
  });
});

test.each([
  ['strong', '"v1"'],
  ['weak', 'W/"v1"'],
])('a download with a %s ETag resumes after an interruption and a stall', async (_, etag) => {
  const file = randomBytes(2 ** 20).toString('hex');
  const site = await startSite((response, { headers }) => {
    const start = Number(/\d+/.exec(headers.range)?.[0] ?? 0);
    const range = start && { 'content-range': `bytes ${start}-${file.length - 1}/${file.length}` };
    reply(
      start ? 206 : 200,
      { etag, 'cache-control': 'no-store', 'content-length': file.length - start, ...range },
      file.slice(start),
    )(response);
  });
  const faults = [];
  const proxy = await startFaultyProxy(site.port, faults);
  const tab = await site.openTab(proxy.url);
  // Chromium may have opened a connection ahead of time, which would meet no fault.
  for (const socket of proxy.sockets) socket.destroy();
  Object.assign(faults, {
    [proxy.connections]: { cut: 500_000 },
    [proxy.connections + 1]: { stall: 900_000 },
  });
  const download = async () => {
    const use = [window.lib.resumeDownloads({ stallTimeout: 500 })];
    return (await window.lib.wrapFetch(fetch, { delay: 1, use })('/file')).text();
  };
  expect((await tab.evaluate(download)) === file).toBe(true);
  expect(site.requests.filter(({ url }) => url === '/file')).toHaveLength(3);
});

test("in a service worker, a navigation and a media element's range are retried as they came", async () => {
  const worker = `importScripts('/lib.js');
    const send = lib.wrapFetch(fetch, { delay: 1, timeout: 9000 });
    addEventListener('fetch', (event) => event.respondWith(send(event.request)));`;
  const seen = new Set();
  const { openTab, url, requests } = await startSite((response, request) => {
    if (request.url === '/worker.js') {
      reply(200, { 'content-type': 'text/javascript' }, worker)(response);
    } else if (!seen.has(request.url)) {
      seen.add(request.url);
      reply(503)(response);
    } else {
      reply(
        200,
        { 'content-type': 'text/html' },
        '<link rel="icon" href="data:,"><audio src="/sound" preload="auto">',
      )(response);
    }
  });
  const tab = await openTab();
  await tab.evaluate(() =>
    navigator.serviceWorker
      .register('/worker.js')
      .then(() => navigator.serviceWorker.ready)
      .then(() => {}),
  );
  await tab.goto(`${url}/player`);
  const sent = (path, header) =>
    requests.filter(({ url }) => url === path).map(({ headers }) => headers[header]);
  await until(() => sent('/sound').length >= 2);
  const modes = sent('/player', 'sec-fetch-mode');
  const ranges = sent('/sound', 'range').slice(0, 2);
  expect(modes).toEqual(['navigate', 'navigate']);
  expect(ranges).toEqual(['bytes=0-', 'bytes=0-']);
});
