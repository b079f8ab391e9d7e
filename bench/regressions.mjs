// CPU time per call, as a ratio to that of an earlier release. BASELINE is the folder of a built checkout of that release,
// which must use the same node_modules as this one.
import { fork } from 'node:child_process';
import { once, setMaxListeners } from 'node:events';
import { resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import axios from 'axios';
import * as current from 'axios-attach-retry';
import { addToken, createClient } from './clients.mjs';
import { cpuTime, interleave } from './measure.mjs';

if (!process.env.BASELINE) throw new Error('Set BASELINE to the folder of a built earlier release');
const baseline = await import(pathToFileURL(resolve(process.env.BASELINE, 'dist/joined.js')));

// The server has a process of its own, so that only the client's time counts.
const server = fork(new URL('servers/ok.mjs', import.meta.url));
const [port] = await once(server, 'message');

const failsOnce = ({ retryState }) => ({ status: retryState.attempts === 1 ? 503 : 200 });
const overSocket = {
  create: () => axios.create({ baseURL: `http://127.0.0.1:${port}`, proxy: false }),
  count: 200,
};
const withoutIo = {
  create: (answer = () => ({ status: 200 })) => createClient('bare', {}, answer),
  count: 1000,
};

const { signal } = new AbortController();
// axios adds a listener for each request that is under way.
setMaxListeners(0, signal);
const cases = [
  { name: 'A success' },
  { name: 'A signal', call: (api) => api.get('/', { signal }) },
  { name: 'A deadline', options: () => ({ deadline: 60_000 }) },
  { name: 'An add-on', options: (library) => ({ use: [library.circuitBreaker()] }) },
  {
    name: 'A stream',
    on: { overSocket },
    call: async (api) => text((await api.get('/', { responseType: 'stream' })).data),
  },
  { name: 'One retry', on: { withoutIo }, options: () => ({ delay: 0 }), answer: failsOnce },
];

for (const { name, on = { overSocket, withoutIo }, options, answer, call = (api) => api.get('/') } of cases) {
  for (const [transportName, { create, count }] of Object.entries(on)) {
    function callWith(library) {
      const api = create(answer);
      addToken(api);
      library.attachRetry(api, options?.(library));
      return () => call(api);
    }
    const contenders = { baseline: callWith(baseline), current: callWith(current) };
    const [, { ratio }] = await interleave(contenders, (each) => cpuTime(each, count, 10), {
      rounds: 41,
      warmUp: 20,
    });
    console.log(
      `${name}, ${transportName === 'overSocket' ? 'over a socket' : 'with no I/O'}: ${ratio.toFixed(2)}x`,
    );
  }
}
server.disconnect();
