// Sizes in a browser bundle: minified and gzipped, without axios. It fails if a bundle passes its ceiling, or has an add-on
// in it that wasn't imported.
import { gzipSync } from 'node:zlib';
import { buildSync } from 'esbuild';

const CEILINGS = { attachRetry: 20_000, retry: 7900 };
const ENTRY_POINTS = [
  'attachRetry',
  'wrapFetch',
  'retry',
  'reconnectWebSocket',
  'retryPostgres',
  'retryMongo',
];
const ADD_ONS = [
  'createBudget',
  'refreshAuth',
  'failover',
  'circuitBreaker',
  'resumeDownloads',
  'rateLimit',
  'openTelemetry',
];
const PEERS = { 'axios-retry': 'default', 'retry-axios': 'attach', 'p-retry': 'default' };

function bundle(names, from = 'axios-attach-retry') {
  const exported = names === '*' ? names : `{ ${names} }`;
  const { outputFiles, metafile } = buildSync({
    stdin: { contents: `export ${exported} from '${from}'`, resolveDir: import.meta.dirname },
    external: ['axios'],
    bundle: true,
    minify: true,
    format: 'esm',
    platform: 'browser',
    write: false,
    metafile: true,
  });
  const [{ inputs }] = Object.values(metafile.outputs);
  return {
    bytes: gzipSync(outputFiles[0].contents, { level: 9 }).length,
    hasAddOn: Object.keys(inputs).some((file) => file.includes('/add-ons/')),
  };
}

const show = (name, bytes, sign = '') =>
  console.log(name.padEnd(20), `${sign}${(bytes / 1000).toFixed(2)} kB`.padStart(9));

function fail(message) {
  console.error(message);
  process.exitCode = 1;
}

for (const name of ENTRY_POINTS) {
  const { bytes, hasAddOn } = bundle(name);
  show(name, bytes);
  const excess = bytes - CEILINGS[name];
  if (excess > 0) fail(`  ${name} is ${excess} bytes over its ceiling of ${CEILINGS[name]}`);
  if (hasAddOn) fail(`${name} brings an add-on with it`);
}
const base = bundle('attachRetry').bytes;
for (const name of ADD_ONS) show(name, bundle(`attachRetry, ${name}`).bytes - base, '+');
// Metro shakes nothing out, and takes the build in one file.
show('everything, in Metro', bundle('*', '../dist/joined.js').bytes);
for (const [name, exported] of Object.entries(PEERS)) show(name, bundle(exported, name).bytes);
