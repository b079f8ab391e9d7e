// Real failures on the way to the server. This file must not load nock, whose errors differ from the real ones.
import http from 'node:http';
import https from 'node:https';
import net from 'node:net';
import selfsigned from 'selfsigned';
import { Agent, fetch as undiciFetch, ProxyAgent } from 'undici';
import { afterTest } from '../support/cleanup';
import { axiosClient, fetchClient, many } from '../support/clients';
import { letClientRead, LONG_TIMEOUT, passTimeout, useTickingClock } from '../support/clock';
import { errorWith } from '../support/scripted';
import { freePort, listen, reply, reset, startServer } from '../support/server';

/** Makes a call with one retry to spare, and tells why it stopped. */
async function outcomeOf(connect, url, request) {
  let reason = 'recovered';
  await connect({ delay: 0, retries: 1, onGiveUp: (event) => (reason = event.reason) })(url, request);
  return reason;
}

const viaHttp = (config) => (options) => axiosClient(options, config);
const viaUndici = (dispatcher) => {
  afterTest(() => dispatcher.destroy());
  return (options) =>
    fetchClient(options, (url, init) => undiciFetch(url, { ...init, dispatcher, redirect: 'manual' }));
};
const POST = { method: 'POST', redirect: 'manual' };

const tlsServer = async (options, handler) => {
  const pems = await selfsigned.generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
  });
  const { port } = await listen(
    https.createServer({ key: pems.private, cert: pems.cert, ...options }, handler),
  );
  return `https://127.0.0.1:${port}`;
};
const trusting = (more) => ({ httpsAgent: new https.Agent({ rejectUnauthorized: false, ...more }) });

describe('a POST whose TLS handshake', () => {
  const dropping = async (drop) => {
    const { port } = await listen(net.createServer((socket) => socket.once('data', () => drop(socket))));
    return `https://127.0.0.1:${port}`;
  };

  test.each([
    { name: 'is closed', drop: (socket) => socket.end(), config: {} },
    { name: 'is reset', drop: (socket) => socket.resetAndDestroy(), config: {} },
    {
      name: 'is reset, with redirects off',
      drop: (socket) => socket.resetAndDestroy(),
      config: { maxRedirects: 0 },
    },
  ])('$name is repeated', async ({ drop, config }) => {
    expect(await outcomeOf(viaHttp(config), await dropping(drop), POST)).toBe('retries-exhausted');
  });

  test('is closed is repeated through fetch, if no redirect can hide', async () => {
    const url = await dropping((socket) => socket.end());
    expect(await outcomeOf(fetchClient, url, POST)).toBe('retries-exhausted');
    expect(await outcomeOf(fetchClient, url, { method: 'POST' })).toBe('not-idempotent');
  });

  test('is closed after a redirect is not', async () => {
    const { url } = await startServer([reply(307, { location: await dropping((socket) => socket.end()) })]);
    expect(await outcomeOf(viaHttp(), url, POST)).toBe('not-idempotent');
  });

  test.each([
    ['a reset', (_, response) => response.socket.destroy()],
    ['a 502', (_, response) => response.writeHead(502).end()],
    ['silence', passTimeout],
  ])('is completed, and that then gets %s, is not', async (_, handler) => {
    const url = await tlsServer({}, handler);
    useTickingClock();
    expect(await outcomeOf(viaHttp({ ...trusting(), timeout: LONG_TIMEOUT }), url, POST)).toBe(
      'not-idempotent',
    );
  });
});

test.each([
  { code: 'ETIMEOUT', syscall: 'queryA' },
  { code: 'EREFUSED', syscall: 'queryAaaa' },
  { code: 'ESERVFAIL' },
])('a POST is repeated after the DNS failure %j', async (failure) => {
  const lookup = (host, _, done) => done(errorWith(failure));
  expect(await outcomeOf(viaHttp({ lookup }), 'http://shop.test', POST)).toBe('retries-exhausted');
});

test.each(['read', 'write'])(
  'a POST that was delivered is not repeated after "%s ECONNREFUSED"',
  async (syscall) => {
    const httpAgent = new http.Agent();
    const error = Object.assign(new Error(`${syscall} ECONNREFUSED`), { code: 'ECONNREFUSED', syscall });
    const { url, requests } = await startServer([
      () => Object.values(httpAgent.sockets).flat()[0].destroy(error),
      200,
    ]);
    expect(await outcomeOf(viaHttp({ httpAgent }), url, POST)).toBe('not-idempotent');
    expect(requests).toHaveLength(1);

    const failingFetch = () => Promise.reject(new TypeError('fetch failed', { cause: error }));
    expect(await outcomeOf((options) => fetchClient(options, failingFetch), url, POST)).toBe(
      'not-idempotent',
    );
  },
);

describe.each([
  ['axios', (port) => viaHttp({ proxy: { protocol: 'http', host: '127.0.0.1', port }, ...trusting() })],
  [
    'undici',
    (port) =>
      viaUndici(
        new ProxyAgent({ uri: `http://127.0.0.1:${port}`, requestTls: { rejectUnauthorized: false } }),
      ),
  ],
])("through %s's proxy support", (_, viaProxy) => {
  const proxy = async (onConnect) => (await listen(http.createServer().on('connect', onConnect))).port;
  const refusing = (status) =>
    proxy((_, socket) => socket.end(`HTTP/1.1 ${status} No\r\ncontent-length: 0\r\n\r\n`));
  const target = async () => `https://127.0.0.1:${await freePort()}`;

  test.each([
    ['is down', freePort],
    ['refuses the tunnel', () => refusing(502)],
  ])('a POST is repeated if the proxy %s', async (_, start) => {
    expect(await outcomeOf(viaProxy(await start()), await target(), POST)).toBe('retries-exhausted');
  });

  test('a 407 is permanent', async () => {
    expect(await outcomeOf(viaProxy(await refusing(407)), await target())).toBe('not-retryable');
  });

  test('a 502 that comes through the tunnel proves nothing', async () => {
    const url = await tlsServer({}, (_, response) => response.writeHead(502).end());
    const tunnel = (_, socket) => {
      const upstream = net.connect(new URL(url).port, '127.0.0.1', () =>
        socket.write('HTTP/1.1 200 OK\r\n\r\n'),
      );
      socket
        .on('error', () => {})
        .pipe(upstream.on('error', () => {}))
        .pipe(socket);
    };
    // A proxy agent gives the host as the TLS server name, and Node warns if that is an address. Only the proxy connects.
    expect(await outcomeOf(viaProxy(await proxy(tunnel)), url.replace('127.0.0.1', 'shop.test'), POST)).toBe(
      'not-idempotent',
    );
  });
});

describe.each([
  ['the http adapter', (tls) => viaHttp(trusting(tls))],
  ['fetch', (tls) => viaUndici(new Agent({ connect: { rejectUnauthorized: false, ...tls } }))],
])('through %s', (_, via) => {
  test('a server with no TLS version in common is permanent', async () => {
    const url = await tlsServer({ minVersion: 'TLSv1.3' });
    expect(await outcomeOf(via({ maxVersion: 'TLSv1.2' }), url)).toBe('not-retryable');
  });

  test('headers that are too large are permanent', async () => {
    const { url } = await startServer([reply(200, { cookie: 'x'.repeat(99_000) })]);
    expect(await outcomeOf(via(), url)).toBe('not-retryable');
  });
});

test.each([
  ['the http adapter', () => viaHttp({ httpAgent: new http.Agent({ keepAlive: true }) })],
  ["axios's fetch adapter", () => viaHttp({ adapter: 'fetch' })],
  ['wrapFetch', () => fetchClient],
])('through %s, one retry gets past a pool of eight stale sockets', async (_, via) => {
  const stale = new Set();
  // Holding the first answers until all eight requests have come gives each a socket of its own.
  const held = [];
  const hold = (response) => {
    held.push(response);
    if (held.length === 8) held.forEach(reply(200));
  };
  const answer = (response) =>
    stale.has(response.socket) ? response.socket.destroy() : reply(200)(response);
  const { url, sockets } = await startServer([...Array(8).fill(hold), answer]);
  const send = via()({ delay: 10, retries: 1 });
  await many(8, () => send(url));
  for (const socket of sockets) stale.add(socket);
  expect(stale.size).toBe(8);
  expect((await send(url)).status).toBe(200);
});

test("a stale socket doesn't cost another host its idle ones", async () => {
  const httpAgent = new http.Agent({ keepAlive: true });
  const flaky = await startServer([200, (response) => response.socket.destroy(), 200]);
  const steady = await startServer([200]);
  const send = viaHttp({ httpAgent, lookup: async () => ['127.0.0.1', 4] })({ delay: 0 });
  await send(`http://steady.test:${steady.port}`);
  await send(flaky.url).then(() => send(flaky.url));
  expect(flaky.requests).toHaveLength(3);
  expect(steady.sockets.size).toBe(1);
});

describe.each([
  { name: 'at once', onRetry() {} },
  { name: 'after its agent has forgotten it', onRetry: letClientRead },
])('a stale socket that is retried $name', ({ onRetry }) => {
  const idleSockets = (agent, port) =>
    Object.entries(agent.freeSockets)
      .filter(([name]) => name.includes(`:${port}:`))
      .flatMap(([, sockets]) => sockets);

  test.each([
    { name: 'is reset', fault: reset, maxRedirects: 5 },
    { name: 'times out', fault: passTimeout, maxRedirects: 5 },
    { name: 'times out with redirects off', fault: passTimeout, maxRedirects: 0 },
  ])(
    "and $name closes its own pool's idle sockets, and not another port's",
    async ({ fault, maxRedirects }) => {
      useTickingClock();
      const httpAgent = new http.Agent({ keepAlive: true });
      const steady = await startServer([200]);
      const flaky = await startServer([200, 200, 200, fault, 200]);
      const send = viaHttp({ httpAgent, maxRedirects, timeout: LONG_TIMEOUT })({ delay: 0, onRetry });
      await send(steady.url);
      await many(3, () => send(flaky.url));
      const [steadySocket] = idleSockets(httpAgent, steady.port);
      const flakySockets = idleSockets(httpAgent, flaky.port);

      const { status } = await send(flaky.url);
      const areClosed = flakySockets.map(({ destroyed }) => destroyed);
      expect(status).toBe(200);
      expect(areClosed).toEqual([true, true, true]);
      expect(steadySocket.destroyed).toBe(false);
    },
  );
});

test('behind a proxy, a stale socket closes the idle ones to the proxy', async () => {
  const httpAgent = new http.Agent({ keepAlive: true });
  const { port } = await startServer([200, 200, 200, reset, 200]);
  const proxy = { protocol: 'http', host: '127.0.0.1', port };
  const send = viaHttp({ httpAgent, proxy })({ delay: 0, onRetry: letClientRead });
  await many(3, () => send('http://shop.test'));
  const sockets = Object.values(httpAgent.freeSockets).flat();
  await send('http://shop.test');
  const areClosed = sockets.map(({ destroyed }) => destroyed);
  expect(areClosed).toEqual([true, true, true]);
});

test('a stale socket leaves alone the idle ones of another pool to the same port', async () => {
  const httpAgent = new http.Agent({ keepAlive: true });
  const { url } = await startServer([200, 200, reset, 200]);
  const send = viaHttp({ httpAgent })({ delay: 0 });
  // An agent has a pool for each address family that is asked for.
  await send(url, { family: 4 });
  const [otherSocket] = Object.values(httpAgent.freeSockets).flat();
  await send(url);
  const { status } = await send(url);
  expect(status).toBe(200);
  expect(otherSocket.destroyed).toBe(false);
});
