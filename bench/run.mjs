// Every benchmark, each in a process of its own. Names on the command line choose among them.
import { spawnSync } from 'node:child_process';
import { cpus } from 'node:os';
import { join } from 'node:path';

const chosen = process.argv.slice(2);
console.log(`Node ${process.version}, ${process.platform} ${process.arch}, ${cpus().length} cores`);
for (const name of chosen.length
  ? chosen
  : ['cpu', 'apart', 'files', 'heap', 'size', 'load', 'scale', 'balancer', 'add-ons']) {
  console.log(`\n== ${name}`);
  const { status } = spawnSync(process.execPath, ['--expose-gc', join(import.meta.dirname, `${name}.mjs`)], {
    stdio: 'inherit',
  });
  if (status !== 0) process.exitCode = 1;
}
