// Bundle sizes: minified and gzipped, without axios. It reports on each target, and fails above a ceiling,
// which stops the size from creeping while a target is missed.
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';

const entries = [
  { name: 'attachRetry', target: 7000, ceiling: 12_000 },
  { name: 'retry', target: 4000, ceiling: 5800 },
  { name: 'wrapFetch' },
  { name: 'retryPostgres' },
  { name: 'retryMongo' },
  { name: 'reconnectWebSocket' },
  { name: 'axios-retry', source: "export { default } from 'axios-retry'" },
  { name: 'retry-axios', source: "export { attach } from 'retry-axios'" },
  { name: 'p-retry', source: "export { default } from 'p-retry'" },
];

for (const { name, target, ceiling, source = `export { ${name} } from 'axios-attach-retry'` } of entries) {
  const [bundle] = buildSync({
    stdin: { contents: source, resolveDir: import.meta.dirname },
    external: ['axios'],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  }).outputFiles;
  const bytes = gzipSync(bundle.contents, { level: 9 }).length;
  const verdict = target
    ? `(target ${target}: ${bytes <= target ? 'met' : 'MISSED'}; ceiling ${ceiling})`
    : '';
  console.log(name.padEnd(20), String(bytes).padStart(5), 'bytes', verdict);
  if (bytes > ceiling) process.exitCode = 1;
}
