// CPU time per call, as ratios to the first contender. Rounds are interleaved, and the median ratio counts.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import axios from 'axios';
import { circuitBreaker, retry } from 'axios-attach-retry';
import pRetry from 'p-retry';
import { importTool } from '../tools/index.mjs';
import { addToken, createClient, makeRows, plugins } from './clients.mjs';
import { cpuTime, interleave } from './measure.mjs';

const cockatiel = await importTool('cockatiel');

async function compare(title, calls, { count, together = 1, rounds = 61, warmUp = 5 }) {
  const results = await interleave(calls, (call) => cpuTime(call, count, together), { rounds, warmUp });
  console.log(`${title}\n  ${results.map(({ name, ratio }) => `${name} ${ratio.toFixed(2)}x`).join(', ')}`);
}

const defaults = { bare: {}, ours: {}, 'axios-retry': {}, 'retry-axios': {} };

/** A function for each contender that makes one call. */
function callsOn(options, makeClient, call) {
  const clients = Object.entries(options).map(([name, set]) => [name, makeClient(name, set)]);
  return Object.fromEntries(clients.map(([name, api]) => [name, () => call(api)]));
}

const answering = (answer, before) => (name, options) => createClient(name, options, answer, before);
const ok = () => ({ status: 200, data: '{"id":1}' });
const get = (api) => api.get('/items');

// The server has a process of its own, so that only the client's time counts.
const server = fork(new URL('servers/ok.mjs', import.meta.url));
const [port] = await once(server, 'message');
function overSocket(name, options) {
  const api = axios.create({ baseURL: `http://127.0.0.1:${port}`, proxy: false });
  addToken(api);
  plugins[name](api, options);
  return api;
}
await compare('A GET with a token interceptor, over a socket', callsOn(defaults, overSocket, get), {
  count: 300,
  together: 10,
  // Calls are slow here, so the compiler needs more rounds to finish.
  warmUp: 40,
});
await compare(
  'The same with an add-on',
  callsOn({ bare: {}, ours: { use: [circuitBreaker()] } }, overSocket, get),
  { count: 300, together: 10, warmUp: 40 },
);
server.disconnect();

await compare(
  'A GET with a token interceptor, with no I/O',
  callsOn(defaults, answering(ok, addToken), get),
  { count: 2000 },
);
await compare('The same with no interceptor', callsOn(defaults, answering(ok), get), { count: 2000 });

const addBoth = (api) => {
  addToken(api);
  api.interceptors.response.use((response) => response);
};
await compare(
  'With no I/O, and a per-attempt response interceptor too',
  callsOn(defaults, answering(ok, addBoth), get),
  { count: 2000 },
);

const rows = makeRows(1000);
const put = (api) => api.put('/items', { rows });
await compare(
  'A PUT of 1,000 rows, with a token interceptor',
  callsOn(defaults, answering(ok, addToken), put),
  { count: 30 },
);

class Row {
  constructor(id) {
    Object.assign(this, { id, name: `row ${id}`, tags: ['a', 'b'] });
  }
  label() {
    return this.name;
  }
}
const instances = Array.from({ length: 20_000 }, (_, id) => new Row(id));
const signBody = (api) =>
  api.interceptors.request.use((config) => {
    config.headers.set('x-length', JSON.stringify(config.data).length);
    return config;
  });
await compare(
  'A PUT of 20,000 class instances, with an interceptor that reads the body',
  callsOn({ bare: {}, ours: {} }, answering(ok, signBody), (api) => api.put('/items', instances)),
  { count: 1, rounds: 21 },
);
instances.length = 0;

const manyRows = makeRows(1_000_000);
await compare(
  'A PUT of a million rows that gets a 400',
  callsOn(
    { bare: {}, ours: {} },
    answering(() => ({ status: 400 }), addToken),
    (api) => api.put('/items', { rows: manyRows }).catch(() => {}),
  ),
  { count: 1, rounds: 5, warmUp: 1 },
);
manyRows.length = 0;

const noWait = {
  ours: { delay: 0 },
  'axios-retry': {},
  'retry-axios': { backoffType: 'static', retryDelay: 0 },
};
const failures = new Map();
let lastId = 0;
const failThrice = ({ url }) => {
  const count = failures.get(url) ?? 0;
  if (count === 3) failures.delete(url);
  else failures.set(url, count + 1);
  return { status: count === 3 ? 200 : 503 };
};
await compare(
  'A GET with three retries and no wait',
  callsOn(noWait, answering(failThrice), (api) => api.get(`/items/${(lastId += 1)}`)),
  { count: 200, together: 50 },
);

const work = async () => 1;
const policy = cockatiel.retry(cockatiel.handleAll, {
  maxAttempts: 3,
  backoff: new cockatiel.ExponentialBackoff(),
});
await compare(
  'A function that succeeds',
  {
    'p-retry': () => pRetry(work, { retries: 3 }),
    ours: () => retry(work, { retries: 3 }),
    cockatiel: () => policy.execute(work),
  },
  { count: 20_000 },
);
