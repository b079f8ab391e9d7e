// A real nginx on loopback, which passes each new connection to the next of some servers.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import selfsigned from 'selfsigned';
import { findFreePort } from './add-ons/harness.mjs';

/** Debian has it in the package libnginx-mod-stream. */
const STREAM_MODULE = '/usr/lib/nginx/modules/ngx_stream_module.so';

async function writeCertificate(folder) {
  const pems = await selfsigned.generate([{ name: 'commonName', value: 'localhost' }], {
    keyType: 'ec',
    algorithm: 'sha256',
  });
  writeFileSync(join(folder, 'cert.pem'), pems.cert);
  writeFileSync(join(folder, 'key.pem'), pems.private);
  return 'ssl_certificate cert.pem; ssl_certificate_key key.pem;';
}

async function waitUntilListening(port) {
  for (let tries = 0; tries < 100; tries += 1) {
    const socket = net.connect(port, '127.0.0.1');
    const [{ status }] = await Promise.allSettled([once(socket, 'connect')]);
    socket.destroy();
    if (status === 'fulfilled') return;
    await sleep(50);
  }
  throw new Error('nginx did not start. On Debian: apt-get install nginx libnginx-mod-stream');
}

export async function startBalancer(serverPorts, { isTls = false } = {}) {
  const port = await findFreePort();
  const folder = mkdtempSync(join(tmpdir(), 'axios-attach-retry-'));
  const upstreams = serverPorts.map((each) => `server 127.0.0.1:${each} max_fails=0;`).join(' ');
  const tls = isTls ? await writeCertificate(folder) : '';
  writeFileSync(
    join(folder, 'nginx.conf'),
    `load_module ${STREAM_MODULE}; daemon off; pid nginx.pid; error_log stderr crit;
    events { worker_connections 4000; }
    stream {
      upstream servers { ${upstreams} }
      server { listen 127.0.0.1:${port} ${isTls ? 'ssl' : ''}; ${tls} proxy_pass servers; }
    }`,
  );
  const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'stderr'], { env, stdio: 'inherit' });
  await waitUntilListening(port);
  return {
    url: `${isTls ? 'https' : 'http'}://127.0.0.1:${port}`,
    async stop() {
      if (nginx.kill()) await once(nginx, 'exit');
      rmSync(folder, { recursive: true });
    },
  };
}
