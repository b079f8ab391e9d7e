// Behind a balancer that chooses a server for each connection, a retry can reach another server only on another connection.
import http from 'node:http';
import net from 'node:net';
import { text } from 'node:stream/consumers';
import KeepAliveAgent from 'agentkeepalive';
import axios from 'axios';
import { HttpsProxyAgent } from 'https-proxy-agent';
import tunnel from 'tunnel';
import { attachRetry } from '../../src';
import { afterTest } from '../support/cleanup';
import { many } from '../support/clients';
import { letClientRead, rejection, until, useFakeClock } from '../support/clock';
import { startHttp2Server, whole } from '../support/http2';
import { listen } from '../support/server';

/** A server that numbers its connections from 0. `answer(connection, response, request)` may return a status to send. */
async function startNumberingServer(answer) {
  const sockets = [];
  const connections = [];
  const server = http.createServer((request, response) => {
    const connection = sockets.indexOf(request.socket);
    connections.push(connection);
    const status = answer(connection, response, request);
    if (typeof status === 'number') response.writeHead(status).end(`from ${connection}`);
  });
  server.on('connection', (socket) => sockets.push(socket));
  return { ...(await listen(server)), connections };
}

const firstIsBad = (connection) => (connection === 0 ? 503 : 200);
const keepAlive = (more) => new http.Agent({ keepAlive: true, ...more });

function client(baseURL, options, httpAgent = keepAlive()) {
  afterTest(() => httpAgent.destroy());
  const api = axios.create({ baseURL, httpAgent });
  attachRetry(api, { delay: 0, ...options });
  return api;
}

test.each([
  [500, [0, 1]],
  [502, [0, 1]],
  [503, [0, 1]],
  [504, [0, 1]],
  [408, [0, 0]],
  [429, [0, 0]],
  [520, [0, 0]],
])('after a %i, the two attempts use the connections %j', async (status, expected) => {
  const { url, connections } = await startNumberingServer(() => (connections.length === 1 ? status : 200));
  await client(url).get('/');
  expect(connections).toEqual(expected);
});

test.each([
  ['a POST, which is not retried', (api) => rejection(api.post('/'))],
  ['a call that accepts every status', (api) => api.post('/', {}, { validateStatus: null })],
])('the call after %s gets a new connection, and keeps it', async (_, meetFailure) => {
  const { url, connections } = await startNumberingServer(firstIsBad);
  const api = client(url);
  await meetFailure(api);
  await api.post('/');
  await api.post('/');
  expect(connections).toEqual([0, 1, 1]);
});

test.each([
  ['retries: 0', { retry: 0 }],
  ['retry: false', { retry: false }],
  ['NTLM', { headers: { authorization: 'NTLM TlRMTVNTUAAD' } }],
  ['Negotiate', { headers: { authorization: 'negotiate YIIG' } }],
])('a request with %s keeps its connection', async (_, config) => {
  const { url, connections } = await startNumberingServer(firstIsBad);
  const api = client(url);
  await rejection(api.get('/', config));
  await rejection(api.get('/', config));
  expect(new Set(connections)).toEqual(new Set([0]));
});

test('an agent with maxTotalSockets keeps its connection', async () => {
  const { url, connections } = await startNumberingServer(firstIsBad);
  await rejection(client(url, {}, keepAlive({ maxTotalSockets: 2 })).get('/'));
  expect(connections).toEqual([0, 0, 0, 0]);
});

test('the other connections of the pool are kept', async () => {
  const held = [];
  const { url, connections } = await startNumberingServer((connection, response) => {
    if (held.length === 3) return connections.length === 4 ? 503 : 200;
    if (held.push(response) === 3) for (const each of held) each.end();
  });
  const api = client(url);
  await many(3, () => api.get('/'));
  await api.get('/');
  const [bad, retried] = connections.slice(3);
  expect(retried).not.toBe(bad);
  expect(retried).toBeLessThan(3);
});

describe.each([
  ["Node's agent", (options) => keepAlive(options)],
  ['agentkeepalive', (options) => new KeepAliveAgent(options)],
])('with %s', (_, makeAgent) => {
  test('a retry gets a new connection', async () => {
    const { url, connections } = await startNumberingServer(firstIsBad);
    await client(url, {}, makeAgent()).get('/');
    expect(connections).toEqual([0, 1]);
  });

  test('a POST that is made straight after a 5xx gets a healthy idle socket, and not the closed one', async () => {
    const { url } = await startNumberingServer((connection, response, request) =>
      request.url === '/bad' ? 500 : 200,
    );
    const api = client(url, {}, makeAgent());
    await many(2, () => api.get('/'));
    await rejection(api.post('/bad'));
    expect((await api.post('/')).status).toBe(200);
  });

  test('a POST that was queueing, and has taken the socket, gets its whole answer', async () => {
    const { url, connections } = await startNumberingServer((connection, response, request) => {
      if (request.url === '/bad') return 503;
      response.write('slow ');
      void letClientRead().then(() => response.end('answer'));
    });
    const api = client(url, {}, makeAgent({ maxSockets: 1 }));
    const [, queued] = await Promise.all([rejection(api.post('/bad')), api.post('/queued')]);
    await api.post('/later');
    expect(queued.data).toBe('slow answer');
    expect(connections).toEqual([0, 0, 1]);
  });

  test('no POST is lost among 200 that share two sockets, though every third gets a 503', async () => {
    const { url, connections } = await startNumberingServer((connection, response, request) =>
      request.url === '/0' ? 503 : 200,
    );
    const api = client(url, {}, makeAgent({ maxSockets: 2 }));
    const responses = await many(200, (index) => api.post(`/${index % 3}`, {}, { validateStatus: null }));
    expect(responses.filter(({ status }) => status === 200)).toHaveLength(133);
    expect(connections).toHaveLength(200);
    expect(new Set(connections).size).toBeGreaterThan(2);
  });

  test("an error's body that is a stream can be read to its end, and its connection is closed afterwards", async () => {
    let finishBody;
    const { url, sockets } = await startNumberingServer((connection, response) => {
      response.writeHead(503).write('the reason ');
      finishBody = () => response.end('in full');
    });
    const error = await rejection(client(url, {}, makeAgent()).post('/', {}, { responseType: 'stream' }));
    await letClientRead();
    finishBody();
    expect(await text(error.response.data)).toBe('the reason in full');
    await until(() => sockets.size === 0);
  });
});

/** A proxy that makes a tunnel to one port. */
function startProxy(port) {
  const proxy = http.createServer().on('connect', (_, socket) => {
    const upstream = net.connect(port, '127.0.0.1', () => socket.write('HTTP/1.1 200 OK\r\n\r\n'));
    afterTest(() => upstream.destroy());
    socket
      .on('error', () => {})
      .pipe(upstream.on('error', () => {}))
      .pipe(socket);
  });
  return listen(proxy);
}

test('through a proxy agent that keeps its tunnels, a retry gets a new tunnel', async () => {
  const { url, port, connections } = await startNumberingServer(() => (connections.length === 3 ? 503 : 200));
  const proxy = await startProxy(port);
  const api = client(url, {}, new HttpsProxyAgent(proxy.url, { keepAlive: true }));
  for (let call = 0; call < 3; call += 1) await api.get('/');
  expect(connections).toEqual([0, 0, 0, 1]);
});

test("through the tunnel package's agent, the POSTs that queue behind a 503 all arrive", async () => {
  const { url, port } = await startNumberingServer((connection, response, request) =>
    request.url === '/0' ? 503 : 200,
  );
  const proxy = { host: '127.0.0.1', port: (await startProxy(port)).port };
  const httpAgent = tunnel.httpOverHttp({ maxSockets: 1, proxy });
  const api = axios.create({ baseURL: url, httpAgent, headers: { connection: 'keep-alive' } });
  attachRetry(api);
  const responses = await many(4, (index) => api.post(`/${index}`, {}, { validateStatus: null }));
  expect(responses.map(({ status }) => status)).toEqual([503, 200, 200, 200]);
});

test('an agent closes at most ten connections a second', async () => {
  useFakeClock();
  const { url, connections } = await startNumberingServer(() => 503);
  const api = client(url);
  const makeCalls = async () => {
    for (let call = 0; call < 30; call += 1) await rejection(api.post('/'));
    return new Set(connections).size;
  };
  expect(await makeCalls()).toBe(11);
  jest.advanceTimersByTime(999);
  expect(await makeCalls()).toBe(11);
  jest.advanceTimersByTime(1);
  expect(await makeCalls()).toBe(21);
});

describe('over HTTP/2', () => {
  const http2Client = (baseURL) => {
    const api = axios.create({ baseURL, httpVersion: 2 });
    attachRetry(api, { delay: 0 });
    return api;
  };

  test.each([
    [503, [0, 1]],
    [429, [0, 0]],
  ])('after a %i, the two attempts use the connections %j', async (status, expected) => {
    const { url, requests } = await startHttp2Server([whole('', { ':status': status }), whole('fine')]);
    await http2Client(url).get('/');
    expect(requests.map(({ connection }) => connection)).toEqual(expected);
  });

  test('another request on the bad connection gets its answer', async () => {
    let slowStream;
    const { url, requests } = await startHttp2Server([
      (stream) => (slowStream = stream),
      whole('', { ':status': 503 }),
      whole('fine'),
    ]);
    const api = http2Client(url);
    const slow = api.post('/slow');
    await until(() => slowStream);
    await api.get('/');
    whole('late')(slowStream);
    expect((await slow).data).toBe('late');
    expect(requests.map(({ connection }) => connection)).toEqual([0, 0, 1]);
  });
});
