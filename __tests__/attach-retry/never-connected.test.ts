// A POST that was destroyed before it had a connected socket wasn't applied. This file must not load nock.
import http from 'node:http';
import net from 'node:net';
import tunnel from 'tunnel';
import {
  letClientRead,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  until,
  useTickingClock,
} from '../support/clock';
import { startServerWithFullBacklog } from '../support/full-backlog';
import { stopReason } from '../support/scripted';
import { freePort, listen, reply, reset, stall, startServer } from '../support/server';

function clientOn(version, config, options) {
  jest.resetModules();
  const axios = jest.requireActual(version);
  jest.doMock('axios', () => axios);
  const api = axios.create(config);
  const attach = () => jest.requireActual('../../src').attachRetry(api, { delay: 0, retries: 1, ...options });
  return { api, attach };
}

// Each of these limits a client's attempts, and returns a function that makes the attempt under way time out.

function axiosTimeout(api) {
  useTickingClock();
  api.defaults.timeout = LONG_TIMEOUT;
  return passTimeout;
}

function ourTimeout(api) {
  useTickingClock();
  api.defaults.retry = { timeout: LONG_TIMEOUT };
  // Only that timer, since older axios needs a moment after it to report the abort.
  return () => void jest.advanceTimersToNextTimerAsync();
}

function timeoutSignal(api) {
  let controller;
  api.interceptors.request.use((config) => {
    controller = new AbortController();
    return Object.assign(config, { signal: controller.signal });
  });
  return () => controller.abort(new DOMException('Too slow', 'TimeoutError'));
}

/** An agent that lists the sockets that it makes. Its first DNS lookup gets no answer until `answerLate` is called. */
function slowDns() {
  const sockets = [];
  const answers = [];
  function lookup(host, { all }, done) {
    const answer = () =>
      all ? done(null, [{ address: '127.0.0.1', family: 4 }]) : done(null, '127.0.0.1', 4);
    if (answers.push(answer) > 1) setImmediate(answer);
  }
  const agent = new http.Agent({ lookup });
  agent.createConnection = (options) => {
    const socket = net.createConnection(options);
    sockets.push(socket);
    return socket;
  };
  async function stuck() {
    await until(() => answers.length > 0);
    await letClientRead();
  }
  return { agent, sockets, stuck, answerLate: () => answers[0]() };
}

const startProxy = async (onConnect) => {
  const server = http.createServer().on('connect', (request, socket) => onConnect(socket.on('error', stall)));
  return { host: '127.0.0.1', port: (await listen(server)).port };
};

describe.each([
  { version: 'axios', limit: axiosTimeout, by: "axios's timeout" },
  { version: 'axios', limit: axiosTimeout, by: "axios's timeout with redirects off", maxRedirects: 0 },
  { version: 'axios', limit: timeoutSignal, by: 'a signal' },
  { version: 'axios', limit: timeoutSignal, by: 'a signal with redirects off', maxRedirects: 0 },
  { version: 'axios-1.13', limit: axiosTimeout, by: "axios's timeout" },
  { version: 'axios-1.13', limit: timeoutSignal, by: 'a signal' },
  { version: 'axios-1.6', limit: timeoutSignal, by: 'a signal' },
  { version: 'axios-1.1', limit: timeoutSignal, by: 'a signal' },
  { version: 'axios-0', limit: axiosTimeout, by: "axios's timeout" },
  { version: 'axios-0', limit: timeoutSignal, by: 'a signal' },
  { version: 'axios', limit: ourTimeout, by: 'our timeout' },
  { version: 'axios-1.6', limit: ourTimeout, by: 'our timeout' },
  { version: 'axios-1.1', limit: ourTimeout, by: 'our timeout' },
  { version: 'axios-0', limit: ourTimeout, by: 'our timeout' },
])('on $version, a POST that is ended by $by', ({ version, limit, maxRedirects }) => {
  function setUp(config, options) {
    const { api, attach } = clientOn(version, { maxRedirects, ...config }, options);
    const timeOut = limit(api);
    attach();
    return { api, timeOut };
  }

  test('during DNS is repeated, and arrives once', async () => {
    const { port, bodies } = await startServer([201]);
    const dns = slowDns();
    const { api, timeOut } = setUp({ httpAgent: dns.agent });
    const call = api.post(`http://shop.test:${port}`, 'order');
    await dns.stuck();
    timeOut();
    const { status } = await call;
    dns.answerLate();
    await letClientRead();
    expect(status).toBe(201);
    expect(dns.sockets[0].destroyed).toBe(true);
    expect(bodies()).toEqual(['order']);
  });

  test('while its SYN has no answer is repeated, and arrives once', async () => {
    const { url, resume } = await startServerWithFullBacklog();
    const httpAgent = new http.Agent();
    const { api, timeOut } = setUp({ httpAgent }, { onRetry: resume });
    const call = api.post(url, 'order');
    await until(() => Object.values(httpAgent.sockets).flat().length > 0);
    await letClientRead();
    timeOut();
    const { data: requests, config } = await call;
    expect(config.retryState.attempts).toBe(2);
    expect(requests).toBe(1);
  });

  test('during its TLS handshake is repeated', async () => {
    let handshakes = 0;
    function onHello(socket) {
      handshakes += 1;
      if (handshakes === 1) timeOut();
      else socket.end();
    }
    const { port } = await listen(net.createServer((socket) => socket.once('data', () => onHello(socket))));
    const { api, timeOut } = setUp();
    const error = await rejection(api.post(`https://127.0.0.1:${port}`, 'order'));
    expect(stopReason(error)).toBe('retries-exhausted');
  });

  test.each([
    { name: 'a new socket', earlierCalls: 0 },
    { name: 'a reused socket', earlierCalls: 1 },
  ])('after it was sent on $name is not', async ({ earlierCalls }) => {
    const { url, requests } = await startServer([...Array(earlierCalls).fill(200), () => timeOut(), 201]);
    const { api, timeOut } = setUp({ httpAgent: new http.Agent({ keepAlive: true }) });
    if (earlierCalls) await api.get(url);
    const error = await rejection(api.post(url, 'order'));
    expect(stopReason(error)).toBe('not-idempotent');
    expect(requests).toHaveLength(earlierCalls + 1);
  });

  if (maxRedirects === 0) return;

  test('during the DNS of a redirect is not', async () => {
    const { url, requests } = await startServer([reply(303, { location: 'http://receipts.test/' })]);
    const dns = slowDns();
    const { api, timeOut } = setUp({ httpAgent: dns.agent });
    const call = rejection(api.post(url, 'order'));
    await dns.stuck();
    timeOut();
    expect(stopReason(await call)).toBe('not-idempotent');
    expect(requests).toHaveLength(1);
  });
});

test.each(['axios-1.1', 'axios-1.6'])(
  "%s's timeout abandons a POST, which can still connect, so it is not repeated",
  async (version) => {
    const { port, requests } = await startServer([201]);
    const dns = slowDns();
    const { api, attach } = clientOn(version, { httpAgent: dns.agent });
    const timeOut = axiosTimeout(api);
    attach();
    const call = rejection(api.post(`http://shop.test:${port}`, 'order'));
    await dns.stuck();
    timeOut();
    expect(stopReason(await call)).toBe('not-idempotent');
    dns.answerLate();
    await until(() => requests.length === 1);
  },
);

test('a POST that AbortSignal.timeout ends during DNS is repeated', async () => {
  const { port, bodies } = await startServer([201]);
  const { api, attach } = clientOn('axios', { httpAgent: slowDns().agent });
  api.interceptors.request.use((config) => {
    const isFirst = config.retryState.attempts === 1;
    return { ...config, signal: AbortSignal.timeout(isFirst ? 1000 : LONG_TIMEOUT) };
  });
  attach();
  await api.post(`http://shop.test:${port}`, 'order');
  expect(bodies()).toEqual(['order']);
});

test('a POST that times out while it queues for a socket is repeated, and arrives once', async () => {
  const held = [];
  const { url, bodies } = await startServer([(response) => held.push(response), 201]);
  const httpAgent = new http.Agent({ keepAlive: true, maxSockets: 1 });
  http.get(url, { agent: httpAgent }, (response) => response.resume());
  await until(() => held.length === 1);
  const { api, attach } = clientOn('axios', { httpAgent }, { onRetry: () => held[0].end() });
  const timeOut = timeoutSignal(api);
  attach();
  const call = api.post(url, 'order');
  await until(() => Object.keys(httpAgent.requests).length === 1);
  timeOut();
  await call;
  expect(bodies()).toEqual(['', 'order']);
});

describe('through the tunnel package, a POST', () => {
  function clientThrough(proxy) {
    const agents = { httpAgent: tunnel.httpOverHttp({ proxy }), httpsAgent: tunnel.httpsOverHttp({ proxy }) };
    return clientOn('axios', agents);
  }

  test.each([
    { name: 'is down', start: async () => ({ host: '127.0.0.1', port: await freePort() }) },
    { name: 'hangs up', start: () => startProxy((socket) => socket.end()) },
    { name: 'answers 502', start: () => startProxy((socket) => socket.end('HTTP/1.1 502 No\r\n\r\n')) },
    { name: 'sends a body', start: () => startProxy((socket) => socket.end('HTTP/1.1 200 OK\r\n\r\nHello')) },
  ])('is repeated if the proxy $name', async ({ start }) => {
    const { api, attach } = clientThrough(await start());
    attach();
    const error = await rejection(api.post(`https://127.0.0.1:${await freePort()}`, 'order'));
    expect(stopReason(error)).toBe('retries-exhausted');
  });

  /** Makes a proxy's socket a tunnel to a port. */
  function openTunnel(socket, port) {
    const upstream = net.connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    upstream.on('error', () => socket.destroy());
    socket.pipe(upstream).pipe(socket);
  }

  test('that times out before CONNECT is answered is repeated, and arrives once', async () => {
    const { url, port, bodies } = await startServer([201]);
    const connections = [];
    function onConnect(socket) {
      if (connections.push(socket) === 1) timeOut();
      else for (const waiting of connections) openTunnel(waiting, port);
    }
    const { api, attach } = clientThrough(await startProxy(onConnect));
    const timeOut = timeoutSignal(api);
    attach();
    await api.post(url, 'order');
    await until(() => connections[0].readableEnded || connections[0].destroyed);
    expect(bodies()).toEqual(['order']);
  });

  test('is not repeated if the tunnel breaks after it was sent', async () => {
    const { url, port, requests } = await startServer([reset, 201]);
    const { api, attach } = clientThrough(await startProxy((socket) => openTunnel(socket, port)));
    attach();
    const error = await rejection(api.post(url, 'order'));
    expect(stopReason(error)).toBe('not-idempotent');
    expect(requests).toHaveLength(1);
  });
});

describe('where a private field is missing', () => {
  /** Removes a field from the request on each error, as if its library had renamed it. */
  function clientWithout(remove, config) {
    const { api, attach } = clientOn('axios', config);
    const transport = jest.requireActual('follow-redirects').http;
    const { request } = transport;
    jest.spyOn(transport, 'request').mockImplementation((...parameters) => {
      const wrapper = request(...parameters);
      // By the next microtask follow-redirects has no more use for it, and we haven't yet read it.
      const removeSoon = () => queueMicrotask(() => remove(wrapper));
      return wrapper.on('response', removeSoon).on('error', removeSoon);
    });
    return { api, attach };
  }

  describe.each([
    { field: '_redirectCount', remove: (wrapper) => delete wrapper._redirectCount },
    { field: '_redirectable', remove: (wrapper) => delete wrapper._currentRequest._redirectable },
    { field: '_currentRequest', remove: (wrapper) => delete wrapper._currentRequest },
  ])("without follow-redirects' $field, a POST is sent once", ({ remove }) => {
    test.each([
      { name: 'a closed port', target: async () => `http://127.0.0.1:${await freePort()}` },
      { name: 'a 429', target: async () => (await startServer([429])).url },
    ])('if it is redirected to $name', async ({ target }) => {
      const { url, requests } = await startServer([reply(303, { location: await target() })]);
      const { api, attach } = clientWithout(remove);
      attach();
      const error = await rejection(api.post(url, 'order'));
      expect(stopReason(error)).toBe('not-idempotent');
      expect(requests).toHaveLength(1);
    });
  });

  test("without follow-redirects' _redirectCount, a refused connection proves nothing", async () => {
    const { api, attach } = clientWithout((wrapper) => delete wrapper._redirectCount);
    attach();
    const error = await rejection(api.post(`http://127.0.0.1:${await freePort()}`, 'order'));
    expect(stopReason(error)).toBe('not-idempotent');
  });

  test("without Node's _pendingData, a timeout during DNS proves nothing", async () => {
    const dns = slowDns();
    const { api, attach } = clientOn('axios', { httpAgent: dns.agent });
    const timeOut = timeoutSignal(api);
    attach();
    const call = rejection(api.post(`http://shop.test:${await freePort()}`, 'order'));
    await dns.stuck();
    delete dns.sockets[0]._pendingData;
    timeOut();
    expect(stopReason(await call)).toBe('not-idempotent');
  });
});
