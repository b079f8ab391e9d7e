// Three servers behind nginx's `stream`, which chooses a server for each connection, as a Kubernetes Service does. Each
// contender has an nginx and servers of its own, and its default options.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { callSteadily, compareTogether, countSaved, createApi, sum, timeCall } from './add-ons/harness.mjs';
import { plugins } from './clients.mjs';
import { startBalancer } from './nginx.mjs';

const contenders = {
  ours: plugins.ours,
  'axios-retry': plugins['axios-retry'],
  'retry-axios': plugins['retry-axios'],
};

/** A server that answers with its `status`, after 5 ms. */
class Backend {
  status = 200;
  connections = 0;
  server = http
    .createServer((_, response) => setTimeout(() => response.writeHead(this.status).end(), 5))
    .on('connection', () => (this.connections += 1));

  async start() {
    await once(this.server.listen(this.port ?? 0, '127.0.0.1'), 'listening');
    this.port = this.server.address().port;
    return this;
  }

  stop() {
    this.server.close().closeAllConnections();
  }
}

/** Runs `scenario(backends, createClient)` for each contender. A client has a pool of kept-alive connections of its own. */
const compare = (title, scenario, balancerOptions) =>
  compareTogether(title, contenders, async (plugin) => {
    const backends = await Promise.all(Array.from({ length: 3 }, () => new Backend().start()));
    const ports = backends.map(({ port }) => port);
    const balancer = await startBalancer(ports, balancerOptions);
    function createClient() {
      const api = createApi({
        baseURL: balancer.url,
        httpAgent: new http.Agent({ keepAlive: true }),
        httpsAgent: new https.Agent({ keepAlive: true, rejectUnauthorized: false }),
      });
      plugin(api);
      return api;
    }
    try {
      return await scenario(backends, createClient);
    } finally {
      await balancer.stop();
      for (const backend of backends) backend.stop();
    }
  });

function shareFailed(calls) {
  const failed = calls.length - countSaved(calls);
  return `${((100 * failed) / calls.length).toFixed(1)}% fail (${failed} of ${calls.length})`;
}

for (const method of ['GET', 'POST']) {
  const title = `One server of three answers 503: 15 clients make 10 ${method}s each, one after another`;
  await compare(title, async ([bad], createClient) => {
    bad.status = 503;
    const calls = [];
    async function callInTurn(api) {
      for (let call = 0; call < 10; call += 1) calls.push(await timeCall(() => api.request({ method })));
    }
    await Promise.all(Array.from({ length: 15 }, () => callInTurn(createClient())));
    return shareFailed(calls);
  });
}

await compare(
  'A rolling restart, with 10 GETs every half second: each server answers 503 for 5 s, and is then down for 1 s',
  async (backends, createClient) => {
    const api = createClient();
    const calls = [];
    const traffic = setInterval(() => {
      for (let call = 0; call < 10; call += 1) calls.push(timeCall(() => api.get('/')));
    }, 500);
    await sleep(2000);
    for (const backend of backends) {
      backend.status = 503;
      await sleep(5000);
      backend.stop();
      await sleep(1000);
      backend.status = 200;
      await backend.start();
    }
    await sleep(2000);
    clearInterval(traffic);
    return shareFailed(await Promise.all(calls));
  },
);

await compare(
  'All three answer 503 behind TLS, with 100 GETs a second for 10 s',
  async (backends, createClient) => {
    const api = createClient();
    const connections = () => sum(backends.map((backend) => backend.connections));
    await callSteadily(() => api.get('/'), { perSecond: 100, count: 100 });
    const before = connections();
    for (const backend of backends) backend.status = 503;
    const calls = await callSteadily(() => api.get('/'), { perSecond: 100, count: 1000 });
    return `${((connections() - before) / calls.length).toFixed(2)} new connections for each call`;
  },
  { isTls: true },
);
