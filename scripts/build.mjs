// Builds dist. CONTRIBUTING.md says which program gets which folder.
import { execFileSync } from 'node:child_process';
import { copyFileSync, cpSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { buildSync } from 'esbuild';
import { internalNames } from './internal-names.mjs';

const compiler = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const compile = (...flags) => execFileSync(process.execPath, [compiler, ...flags], { stdio: 'inherit' });

/** Joins a build into one file, which Node loads several times as fast as the separate modules. */
function join(entry, outfile, format) {
  const settings = { bundle: true, platform: 'neutral', packages: 'external', allowOverwrite: true };
  buildSync({ ...settings, entryPoints: [entry], outfile, format, logLevel: 'warning' });
}

rmSync('dist', { recursive: true, force: true });

compile();
join('dist/esm/index.js', 'dist/joined.js', 'esm');

cpSync('dist/esm', 'dist/browser', { recursive: true, filter: (file) => !file.endsWith('.d.ts') });
copyFileSync('dist/esm/node/browser-stub.js', 'dist/browser/node/index.js');
buildSync({
  entryPoints: ['dist/browser/**/*.js'],
  outdir: 'dist/browser',
  allowOverwrite: true,
  mangleProps: new RegExp(`^(${internalNames().join('|')})$`),
  // With a cache, a name is shortened in the same way in every file.
  mangleCache: {},
  logLevel: 'warning',
});

// webpack 4 ignores `exports` and takes the top-level `module`. It can't parse anything newer than ES2019.
buildSync({
  entryPoints: ['dist/esm/**/*.js'],
  outdir: 'dist/es2019',
  target: 'es2019',
  logLevel: 'warning',
});

// axios has separate ESM and CJS typings, so the CJS build must carry its own augmentation. It is joined from the
// compiler's CJS output, which honours axios's `__esModule`.
compile('--module', 'commonjs', '--moduleResolution', 'bundler', '--outDir', 'dist/cjs');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs", "sideEffects": false }\n');
join('dist/cjs/index.js', 'dist/cjs/index.js', 'cjs');
for (const file of readdirSync('dist/cjs', { recursive: true })) {
  if (file.endsWith('.js') && file !== 'index.js') rmSync(`dist/cjs/${file}`);
}
