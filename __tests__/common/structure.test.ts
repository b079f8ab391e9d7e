// The rules of CONTRIBUTING.md about which file may import which.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const SOURCE = `${__dirname}/../../src`;
const files = readdirSync(SOURCE, { recursive: true })
  .map((file) => file.replaceAll('\\', '/'))
  .filter((file) => file.endsWith('.ts'));

/** A file's imports: other files by their paths, and packages by their names. */
function importsOf(file) {
  const statements = readFileSync(`${SOURCE}/${file}`, 'utf8').matchAll(
    /^(?:import|export) [^;=]*?from '(.+)';/gm,
  );
  return [...statements].map(([, path]) =>
    path.startsWith('.') ? posix.join(posix.dirname(file), path).replace(/js$/, 'ts') : `package:${path}`,
  );
}

test.each([
  ['core', []],
  ['http', ['core', 'node']],
  ['node', ['core', 'package:axios']],
  ['axios', ['core', 'http', 'node', 'package:axios']],
  ['fetch', ['core', 'http', 'node']],
  ['function', ['core', 'http', 'node']],
  ['database', ['core', 'function', 'node']],
  ['websocket', ['core', 'function', 'http']],
  ['add-ons', ['core', 'http', 'node', 'axios', 'package:axios']],
])('%s imports from %j, and nothing else', (folder, allowed) => {
  const imported = files.filter((file) => file.startsWith(`${folder}/`)).flatMap((file) => importsOf(file));
  expect(new Set(imported.map((path) => path.split('/')[0]))).toEqual(new Set([folder, ...allowed]));
});

test('no file imports itself by way of others, not even for a type', () => {
  const cleared = new Set();
  const cycles = [];
  function visit(file, path) {
    if (path.includes(file)) cycles.push([...path.slice(path.indexOf(file)), file].join(' > '));
    if (path.includes(file) || cleared.has(file) || !files.includes(file)) return;
    for (const next of importsOf(file)) visit(next, [...path, file]);
    cleared.add(file);
  }
  for (const entry of ['index.ts', 'node/browser-stub.ts']) visit(entry, []);
  expect(cycles).toEqual([]);
  expect(files.filter((file) => !cleared.has(file))).toEqual([]);
});

test('shared code reaches node/ only through the file that the browser build replaces', () => {
  const imported = files.filter((file) => /^(http|axios|fetch)\//.test(file)).flatMap(importsOf);
  expect(new Set(imported.filter((path) => path.startsWith('node/')))).toEqual(new Set(['node/index.ts']));
});
