// Ordinary incidents on real sockets, and what the user or the server ends up with. Each plugin has its default options, as in
// the first example of its README. Every instance has a timeout of 1 s, and keeps its connections alive.
import { once } from 'node:events';
import http from 'node:http';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { createApi, timeCall } from './add-ons/harness.mjs';
import { plugins } from './clients.mjs';

const contenders = {
  'Bare axios': plugins.bare,
  'axios-retry': plugins['axios-retry'],
  'retry-axios': plugins['retry-axios'],
  'axios-attach-retry': plugins.ours,
};

const succeed = (response) => response.setHeader('content-type', 'application/json').end('{"name":"Ada"}');
const failWith = (status, headers) => (response) => response.writeHead(status, headers).end();
const reset = (response) => response.socket.resetAndDestroy();
const hang = () => {};

/** The server does the request's work, and then `answer`. */
const save = (answer) => (response, request, stored) => {
  stored.push(request.body);
  answer(response);
};

const orders = (stored) => (stored.length === 1 ? '1 order' : `${stored.length} orders`);
const ending = (call) => (call.saved ? 'succeeds' : 'fails');
const timed = (call) => `${ending(call)} after ${(call.duration / 1000).toFixed(1)} s`;

const get = async (api) => ending(await timeCall(() => api.get('/')));
const getTimed = async (api) => timed(await timeCall(() => api.get('/')));
const order = async (api, { stored }) =>
  `${ending(await timeCall(() => api.post('/', { item: 'book' })))}, ${orders(stored)}`;

/** The server plays `steps` in turn, and repeats the last. `play` makes the call, and describes how it ended. */
const incidents = [
  {
    name: 'The server restarts, which takes 2 s',
    steps: [succeed],
    async play(api, { server, port }) {
      server.close();
      const restart = sleep(2000).then(() => once(server.listen(port, '127.0.0.1'), 'listening'));
      const [outcome] = await Promise.all([get(api), restart]);
      return outcome;
    },
  },
  {
    name: 'A load balancer connects us to a bad server',
    steps: [(response, { isOnFirstConnection }) => (isOnFirstConnection ? failWith(503) : succeed)(response)],
    play: get,
  },
  { name: 'A GET hangs once', steps: [hang, succeed], play: get },
  { name: "A POST's answer is lost", steps: [save(reset), save(succeed)], play: order },
  { name: 'A POST gets a 429', steps: [failWith(429, { 'retry-after': 1 }), save(succeed)], play: order },
  {
    name: 'An upload from a stream gets a 503',
    steps: [failWith(503), save(succeed)],
    async play(api, { stored }) {
      const call = await timeCall(() => api.put('/', Readable.from(['the file'])));
      const file = stored.length === 0 ? 'no file' : `a file of ${stored[0].length} bytes`;
      return `${ending(call)}, ${file}`;
    },
  },
  {
    name: 'A 503, and a later interceptor unwraps `data`',
    steps: [failWith(503), succeed],
    play(api) {
      api.interceptors.response.use((response) => response.data);
      return api.get('/').then(
        (user) => (user?.name === 'Ada' ? 'succeeds' : `resolves with ${user}`),
        () => 'fails',
      );
    },
  },
  { name: 'A POST is dropped before the server acts', steps: [reset, save(succeed)], play: order },
  { name: 'A GET hangs every time', steps: [hang], play: getTimed },
  { name: 'A GET gets one 503', steps: [failWith(503), succeed], play: getTimed },
];

async function run({ steps, play }, plugin) {
  const stored = [];
  let requests = 0;
  let firstSocket;
  const server = http.createServer(async (request, response) => {
    firstSocket ??= request.socket;
    const step = steps[Math.min(requests, steps.length - 1)];
    requests += 1;
    const [{ value: body }] = await Promise.allSettled([text(request)]);
    if (body !== undefined)
      step(response, { body, isOnFirstConnection: request.socket === firstSocket }, stored);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  const httpAgent = new http.Agent({ keepAlive: true });
  const api = createApi({ baseURL: `http://127.0.0.1:${port}`, timeout: 1000, httpAgent });
  plugin(api);
  try {
    return await play(api, { server, port, stored });
  } finally {
    server.close().closeAllConnections();
  }
}

const rows = [['Incident', ...Object.keys(contenders)]];
for (const incident of incidents) {
  const cells = await Promise.all(Object.values(contenders).map((plugin) => run(incident, plugin)));
  rows.push([incident.name, ...cells]);
}

console.log('Each library has its default options, and each instance a timeout of 1 s.\n');
const widths = rows[0].map((_, column) => Math.max(...rows.map((row) => row[column].length)));
rows.splice(
  1,
  0,
  widths.map((width) => '-'.repeat(width)),
);
for (const row of rows)
  console.log(`| ${row.map((cell, column) => cell.padEnd(widths[column])).join(' | ')} |`);
