// Bundle sizes: minified and gzipped, without axios. It fails if one of ours is over its limit.
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';

const entries = [
  { name: 'attachRetry', limit: 7000 },
  { name: 'retry', limit: 4000 },
  { name: 'wrapFetch' },
  { name: 'retryPostgres' },
  { name: 'retryMongo' },
  { name: 'reconnectWebSocket' },
  { name: 'axios-retry', source: "export { default } from 'axios-retry'" },
  { name: 'retry-axios', source: "export { attach } from 'retry-axios'" },
  { name: 'p-retry', source: "export { default } from 'p-retry'" },
];

for (const { name, limit, source = `export { ${name} } from 'axios-attach-retry'` } of entries) {
  const [bundle] = buildSync({
    stdin: { contents: source, resolveDir: import.meta.dirname },
    external: ['axios'],
    bundle: true,
    minify: true,
    format: 'esm',
    write: false,
  }).outputFiles;
  const bytes = gzipSync(bundle.contents, { level: 9 }).length;
  const verdict = limit ? `${bytes <= limit ? 'within' : 'OVER'} the limit of ${limit}` : '';
  console.log(name.padEnd(20), String(bytes).padStart(5), 'bytes', verdict);
  if (bytes > limit) process.exitCode = 1;
}
