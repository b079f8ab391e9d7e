// Uses the package as its users do: packed, installed outside the checkout, and compiled against.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import {
  cpSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { importTool } from '../tools/index.mjs';

const vite = await importTool('vite');
const { default: webpack } = await importTool('webpack');
const { default: webpack4 } = await importTool('webpack-4');

const root = dirname(import.meta.dirname);
const { devDependencies } = JSON.parse(readFileSync(join(root, 'package.json')));
const scratch = mkdtempSync(join(tmpdir(), 'axios-attach-retry-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

const rootProgram = (name) => join(root, 'node_modules/.bin', name);
const tool = (name) => join(root, 'tools/node_modules/.bin', name);

function run(cwd, program, parameters, timeout = 600_000) {
  console.log(`> ${[program, ...parameters].join(' ').replaceAll(`${root}/`, '')}`.slice(0, 160));
  const env = { ...process.env, DENO_NO_UPDATE_CHECK: '1' };
  execFileSync(program, parameters, { cwd, env, timeout, stdio: 'inherit' });
}

/** An empty project with the package and axios installed. */
function install(name, source) {
  const project = join(scratch, name);
  cpSync(join(root, 'scripts/consumer'), project, { recursive: true });
  writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }');
  run(project, 'npm', ['install', '--silent', '--no-audit', source, `axios@${devDependencies.axios}`]);
  return project;
}

/** Links one of the checkout's packages into a project. */
function linkPackage(project, name, as = name, from = root) {
  const link = join(project, 'node_modules', as);
  rmSync(link, { recursive: true, force: true });
  mkdirSync(dirname(link), { recursive: true });
  symlinkSync(join(from, 'node_modules', name), link);
}

const compile = (project, ...parameters) =>
  run(project, rootProgram('tsc'), ['--noEmit', '--strict', '--module', 'nodenext', ...parameters]);

/** The smoke test pauses an origin for 50 s. A runtime that is still there after 30 s is holding a timer. */
const smoke = (project, runtime, ...flags) => run(project, runtime, [...flags, 'smoke.mjs'], 30_000);

run(root, 'npm', ['pack', '--silent', '--pack-destination', scratch]);
const tarball = join(scratch, readdirSync(scratch)[0]);
run(root, tool('publint'), ['--strict', tarball]);
run(root, tool('attw'), [tarball]);

const project = install('tarball', tarball);
smoke(project, process.execPath);
smoke(project, tool('bun'));
smoke(project, tool('deno'), 'run', '--allow-net=127.0.0.1', '--allow-read', '--allow-env', '--allow-sys');
smoke(install('git', `git+${pathToFileURL(root)}`), process.execPath);

linkPackage(project, 'openai');
run(project, process.execPath, ['server.mjs'], 30_000);
for (const program of ['smoke', 'server']) {
  buildSync({
    entryPoints: [join(project, `${program}.mjs`)],
    outfile: join(project, `${program}.min.mjs`),
    bundle: true,
    minify: true,
    platform: 'node',
    format: 'esm',
    // axios's CJS dependencies call `require`, which an ES module lacks.
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
  });
  run(project, process.execPath, [`${program}.min.mjs`], 30_000);
}

// From an .mjs file, webpack 4 would ignore the `module` of every package.
const entry = join(project, 'page.js');
const withWebpack = (compiler) => async (path) => {
  const stats = await promisify(compiler)({ mode: 'production', context: project, entry, output: { path } });
  assert(!stats.hasErrors() && !stats.hasWarnings(), stats.toString());
};
const bundlers = {
  vite: (outDir) =>
    vite.build({
      root: project,
      logLevel: 'warn',
      build: { outDir, rolldownOptions: { input: entry, output: { entryFileNames: 'main.js' } } },
    }),
  webpack: withWebpack(webpack),
  'webpack-4': withWebpack(webpack4),
};
for (const [name, bundle] of Object.entries(bundlers)) {
  console.log(`A page built by ${name}`);
  const script = join(project, name, 'main.js');
  await bundle(dirname(script));
  assert.equal(execFileSync(process.execPath, [script], { encoding: 'utf8' }), 'fine after 2 attempts\n');
  // webpack 4 gets one build, whatever its target.
  if (name === 'webpack-4') continue;
  assert.doesNotMatch(readFileSync(script, 'utf8'), /UND_ERR_SOCKET/, 'The page has code for Node in it');
}

const testEnvironment = join(root, 'tools/node_modules/jest-environment-jsdom');
run(project, rootProgram('jest'), ['--config', JSON.stringify({ testEnvironment, transform: {} })]);

linkPackage(project, 'msw');
linkPackage(project, 'vitest', 'vitest', join(root, 'tools'));
writeFileSync(join(project, 'vitest.config.mjs'), "export default { test: { include: ['*.vitest.mjs'] } };");
const [, mockFromManual] = /```js\n(vi\.mock.*?)```/s.exec(
  readFileSync(join(root, 'docs/testing.md'), 'utf8'),
);
writeFileSync(
  join(project, 'mocked.vitest.mjs'),
  `import axios from 'axios';
  import { attachRetry } from 'axios-attach-retry';
  import { expect, test, vi } from 'vitest';
  ${mockFromManual}
  test('a mocked axios is left alone', () => expect(attachRetry(axios.create())).toHaveProperty('detach'));`,
);
run(project, tool('vitest'), ['run']);

cpSync(join(project, 'types.ts'), join(project, 'types.cts'));
for (const name of ['axios-0', 'axios-1.1', 'axios-1.6', 'axios-1.13', 'axios']) {
  console.log(`Types with ${name}`);
  linkPackage(project, name, 'axios');
  // With or without this package, the typings of axios 0.x fail from ESM, and those of 1.1 from CJS.
  compile(
    project,
    ...({ 'axios-0': ['types.cts'], 'axios-1.1': ['types.ts'] }[name] ?? ['types.ts', 'types.cts']),
  );
}

console.log('Types for a consumer that targets ES5');
compile(project, '--target', 'es5', '--lib', 'es2020,dom', '--ignoreDeprecations', '6.0', 'types.cts');

const pages = ['README.md', ...readdirSync(join(root, 'docs')).map((page) => `docs/${page}`)];
const examples = pages.flatMap((page) =>
  [...readFileSync(join(root, page), 'utf8').matchAll(/^ *```ts\n(.*?)^ *```/gms)].map(([, code], index) => {
    const file = `${page.replace(/\W/g, '-')}-${index + 1}.ts`;
    writeFileSync(join(project, file), `${code}\nexport {};\n`);
    return file;
  }),
);
for (const name of [
  '@nestjs',
  '@opentelemetry',
  '@tanstack',
  '@types',
  'eventsource',
  'ioredis',
  'mongodb',
  'nock',
  'openai',
  'p-limit',
  'rate-limiter-flexible',
])
  linkPackage(project, name);
compile(
  project,
  '--skipLibCheck',
  '--experimentalDecorators',
  ...['--module', 'preserve', '--types', 'node,jest'],
  'examples.d.ts',
  ...examples,
);
console.log(`The package installs and runs, and ${examples.length} examples compile.`);
