import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { buffer } from 'node:stream/consumers';
import { afterTest } from './cleanup';

/** Starts any kind of server on loopback, until the test ends. */
export async function listen(server, port = 0) {
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  await once(server.listen(port, '127.0.0.1'), 'listening');
  const stop = () => {
    for (const socket of sockets) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  };
  afterTest(stop);
  const bound = server.address().port;
  return { port: bound, url: `http://127.0.0.1:${bound}`, sockets, stop };
}

export async function freePort() {
  const { port, stop } = await listen(net.createServer());
  await stop();
  return port;
}

export const reset = (response) => response.socket.resetAndDestroy();
export const hangUp = (response) => response.socket.end();
export const stall = () => {};
export const truncate = (response) =>
  response.writeHead(200, { 'content-length': 100 }).write('part', () => response.socket.end());
export const reply =
  (status, headers, body = '') =>
  (response) =>
    response.writeHead(status, headers).end(body);
/** A response whose body never ends. */
export const endless = (status) => (response) => response.writeHead(status).write('part');

/** A server that reads each request whole, then plays the next step: a status, or a function of the response. */
export async function startServer(steps, port = 0) {
  const requests = [];
  const server = http.createServer((request, response) =>
    buffer(request).then((body) => {
      const { method, url, headers } = request;
      const record = { method, url, headers, body: body.toString(), closed: false };
      const number = requests.push(record);
      response.on('close', () => (record.closed = true));
      const step = steps[Math.min(number, steps.length) - 1];
      (typeof step === 'number' ? reply(step, {}, `answer ${number}`) : step)(response, record);
    }, stall),
  );
  return { ...(await listen(server, port)), requests, bodies: () => requests.map(({ body }) => body) };
}
