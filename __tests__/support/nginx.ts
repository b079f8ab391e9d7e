import { chmodSync, writeFileSync } from 'node:fs';
import { afterTest } from './cleanup';
import { until } from './clock';
import { accepts, findProgram, scratchFolder, startProgram } from './programs';
import { freePort } from './server';

/** Starts nginx on loopback until the test ends. `http` and `server` are directives for those two blocks. */
export async function startNginx({ http = '', server }) {
  const port = await freePort();
  const folder = scratchFolder();
  afterTest(folder.remove);
  chmodSync(folder.path, 0o755);
  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (kind) => `${kind}_temp_path ${kind};`,
  );
  writeFileSync(
    `${folder.path}/nginx.conf`,
    `daemon off; pid nginx.pid; error_log stderr;
    events { worker_connections 1000; }
    http {
      access_log off; ${temporaryPaths.join(' ')} ${http}
      server { listen 127.0.0.1:${port}; ${server} }
    }`,
  );
  const stop = startProgram(findProgram('nginx', 'nginx'), [
    '-p',
    folder.path,
    '-c',
    'nginx.conf',
    '-e',
    'stderr',
  ]);
  afterTest(() => stop('SIGTERM'));
  await until(() => accepts(port), 'nginx');
  return port;
}
