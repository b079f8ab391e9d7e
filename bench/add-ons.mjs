// Each add-on beside its peers, in a process of its own. Names on the command line choose among them.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';

const files = {
  refreshAuth: 'refresh-auth.mjs',
  resumeDownloads: 'resume-downloads.mjs',
  failover: 'failover.mjs',
  circuitBreaker: 'circuit-breaker.mjs',
  rateLimit: 'rate-limit.mjs',
  openTelemetry: 'open-telemetry.mjs',
};

const names = Object.keys(files);
const chosen = process.argv.slice(2);
const unknown = chosen.find((name) => !names.includes(name));
if (unknown !== undefined) {
  console.error(`There is no add-on called "${unknown}". Choose from: ${names.join(', ')}`);
  process.exit(2);
}

for (const name of chosen.length ? chosen : names) {
  console.log(`\n-- ${name}`);
  const file = join(import.meta.dirname, 'add-ons', files[name]);
  const { status } = spawnSync(process.execPath, ['--expose-gc', file], { stdio: 'inherit' });
  if (status !== 0) process.exitCode = 1;
}
