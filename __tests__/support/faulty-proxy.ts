import net from 'node:net';
import { listen } from './server';

/**
 * A TCP proxy to a loopback port. Its nth connection meets the nth fault: `{ cut }` or `{ stall }` after that many
 * bytes of answers, and then `then()`. `passed` counts the bytes that got through.
 */
export async function startFaultyProxy(port, faults) {
  const proxy = { connections: 0, passed: 0 };
  const accept = (client) => {
    const { cut, stall, then } = faults[proxy.connections] ?? {};
    proxy.connections += 1;
    let left = cut ?? stall ?? Infinity;
    const upstream = net.connect(port, '127.0.0.1').on('error', () => {});
    client
      .on('error', () => {})
      .on('close', () => upstream.destroy())
      .pipe(upstream);
    upstream.on('end', () => left > 0 && client.end());
    upstream.on('data', (chunk) => {
      const part = chunk.subarray(0, left);
      proxy.passed += part.length;
      left -= part.length;
      client.write(part);
      if (left > 0) return;
      upstream.destroy();
      then?.();
      if (cut) client.end();
    });
  };
  return Object.assign(proxy, await listen(net.createServer(accept)));
}
