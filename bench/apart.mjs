// What must be measured with each contender in a process of its own: loading, and work that leaves much garbage.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { interleave } from './measure.mjs';

/** Each contender is the arguments of a Node process, which prints one measurement. */
async function compare(title, contenders, rounds) {
  const measure = (parameters) =>
    Number(execFileSync(process.execPath, parameters, { cwd: import.meta.dirname }));
  const results = await interleave(contenders, measure, { rounds, warmUp: 1 });
  console.log(`${title}\n  ${results.map(({ name, ratio }) => `${name} ${ratio.toFixed(2)}x`).join(', ')}`);
}

/** The time to load a package, after the ones before it. */
function loading(type, ...packages) {
  const loads = packages.map((name) =>
    type === 'module' ? `await import('${name}');` : `require('${name}');`,
  );
  const timed = `const start = performance.now(); ${loads.pop()} console.log(performance.now() - start);`;
  return ['--input-type', type, '--eval', loads.join('') + timed];
}

for (const type of ['module', 'commonjs']) {
  const contenders = { axios: loading(type, 'axios'), ours: loading(type, 'axios', 'axios-attach-retry') };
  await compare(`Loading the package, as ${type}`, contenders, 21);
}

const worker = join(import.meta.dirname, 'read-body-worker.mjs');
await compare(
  'CPU for a PUT of 1,000 rows, with an interceptor that reads the body',
  Object.fromEntries(['bare', 'ours', 'axios-retry', 'retry-axios'].map((name) => [name, [worker, name]])),
  9,
);
