import { once } from 'node:events';
import net from 'node:net';
import { Worker } from 'node:worker_threads';
import { afterTest } from './cleanup';
import { letClientRead } from './clock';

// Node accepts every connection at once, unless its thread is blocked.
const BLOCKED_SERVER = `
  const { parentPort, workerData } = require('node:worker_threads');
  let requests = 0;
  const server = require('node:http').createServer((request, response) => response.end(String((requests += 1))));
  server.listen({ host: '127.0.0.1', port: 0, backlog: 1 }, () => {
    parentPort.postMessage(server.address().port);
    Atomics.wait(workerData, 0, 0);
  });`;

/**
 * A server on loopback whose backlog is full, so that the kernel answers no SYN until `resume` is called. Each answer is
 * the number of requests so far.
 */
export async function startServerWithFullBacklog() {
  const isResumed = new Int32Array(new SharedArrayBuffer(4));
  const worker = new Worker(BLOCKED_SERVER, { eval: true, workerData: isResumed });
  const fillers = [];
  function resume() {
    for (const filler of fillers) filler.destroy();
    Atomics.store(isResumed, 0, 1);
    Atomics.notify(isResumed, 0);
  }
  afterTest(() => {
    resume();
    return worker.terminate();
  });

  const [port] = await once(worker, 'message');
  do {
    fillers.push(net.connect(port, '127.0.0.1').on('error', () => {}));
    await letClientRead();
  } while (!fillers.at(-1).connecting);
  return { url: `http://127.0.0.1:${port}`, resume };
}
