import http2 from 'node:http2';
import net from 'node:net';
import { afterTest } from './cleanup';
import { letClientRead } from './clock';
import { listen } from './server';

/**
 * An HTTP/2 server behind a relay. Each request plays the next step, a function of the stream and of the connection
 * that it came on, which can `close()` or `fallSilent()`.
 */
export async function startHttp2Server(steps) {
  const requests = [];
  const connections = [];
  const server = http2.createServer().on('sessionError', () => {});
  server.on('stream', (stream, headers) => {
    const connection = connections.find(({ port }) => port() === stream.session.socket.remotePort);
    const number = requests.push({ headers, connection: connections.indexOf(connection) });
    steps[Math.min(number, steps.length) - 1](
      stream.on('error', () => {}),
      connection,
    );
  });
  const { port } = await listen(server);
  const relay = net.createServer((client) => {
    const upstream = net.connect(port, '127.0.0.1').on('error', () => {});
    afterTest(() => upstream.destroy());
    client
      .on('error', () => {})
      .pipe(upstream)
      .pipe(client);
    const fallSilent = () => {
      client.unpipe().resume();
      upstream.unpipe();
    };
    connections.push({ port: () => upstream.localPort, close: () => client.end(), fallSilent });
  });
  return { ...(await listen(relay)), requests };
}

export const whole = (body, headers) => (stream) => {
  stream.respond({ 'content-length': body.length, ...headers });
  stream.end(body);
};

/** Sends the start of a body, and then does `fault(stream, connection)`. */
export const partly = (start, headers, fault) => (stream, connection) => {
  stream.respond(headers);
  stream.write(start, () => letClientRead().then(() => fault(stream, connection)));
};
