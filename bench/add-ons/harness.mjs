// What the add-ons' benchmarks share: servers, a steady load, and ways to compare contenders.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import http from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import axios from 'axios';

export const createApi = (config) => axios.create({ proxy: false, ...config });
export const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(2)} s`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const countSaved = (calls) => calls.filter(({ saved }) => saved).length;
export const printRow = (name, summary) => console.log(`  ${name.padEnd(38)} ${summary}`);

/** Serves on a free loopback port. */
export async function startServer(handle) {
  const server = http.createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address();
  return { port, url: `http://127.0.0.1:${port}`, stop: () => server.close().closeAllConnections() };
}

export async function findFreePort() {
  const { port, stop } = await startServer();
  stop();
  return port;
}

/** The next message from a forked process. It rejects if the process ends without one. */
export function nextMessage(child) {
  return new Promise((resolve, reject) => {
    child.once('message', resolve);
    child.once('disconnect', () => reject(new Error(`${child.spawnargs.join(' ')} ended early`)));
  });
}

/** Starts a server in a process of its own, so that its work doesn't count as the client's. */
export async function forkServer(file) {
  const child = fork(file);
  const port = await nextMessage(child);
  return { url: `http://127.0.0.1:${port}`, stop: () => child.disconnect() };
}

/** Makes one call, and tells how it went. It never rejects. */
export async function timeCall(call) {
  const startedAt = performance.now();
  const [{ status }] = await Promise.allSettled([call()]);
  return { saved: status === 'fulfilled', startedAt, duration: performance.now() - startedAt };
}

/** Starts evenly spaced calls, however slow the earlier ones are, and tells how each went. */
export async function callSteadily(call, { perSecond, count, until = () => false }) {
  const start = performance.now();
  const calls = [];
  for (let index = 0; index < count && !until(); index += 1) {
    const wait = start + (index * 1000) / perSecond - performance.now();
    if (wait > 0) await sleep(wait);
    calls.push(timeCall(() => call(index)));
  }
  return Promise.all(calls);
}

/** Measures all the contenders at once, and prints the summary that `measure` gives for each. */
export async function compareTogether(title, contenders, measure) {
  const summaries = await Promise.all(Object.values(contenders).map((contender) => measure(contender)));
  console.log(title);
  for (const [index, name] of Object.keys(contenders).entries()) printRow(name, summaries[index]);
}
