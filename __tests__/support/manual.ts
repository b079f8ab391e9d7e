// Runs the code of the manual, as it stands there. Only the code matters, so a page can be reworded freely.
import { readFileSync } from 'node:fs';
import { buildSync } from 'esbuild';
import typescript from 'typescript';
import * as library from '../../src';

export const examplesIn = (page) =>
  [...readFileSync(`${__dirname}/../../${page}`, 'utf8').matchAll(/^ *```[jt]s\n(.*?)^ *```/gms)].map(
    ([, code]) => code,
  );

export function exampleWith(page, marker) {
  const matches = examplesIn(page).filter((source) => source.includes(marker));
  if (matches.length !== 1) throw new Error(`${page} has ${matches.length} examples with ${marker}`);
  return matches[0];
}

export const toJavaScript = (source, module = 'esnext') =>
  typescript.transpile(source, {
    module,
    target: 'es2022',
    experimentalDecorators: true,
    esModuleInterop: true,
  });

const AsyncFunction = (async () => {}).constructor;

function callExample(FunctionClass, source, { modules = {}, ...names }) {
  const require = (name) =>
    modules[name] ?? (name === 'axios-attach-retry' ? library : jest.requireActual(name));
  const scope = { ...library, require, exports: {}, ...names };
  const code = `${toJavaScript(source, 'commonjs')}\nreturn exports;`;
  return new FunctionClass(...Object.keys(scope), code)(...Object.values(scope));
}

/** Runs an example, with the package's exports and `names` in scope, and returns what it exports. */
const runExample = (source, names = {}) => callExample(Function, source, names);

/** The same, for one that has an `await` at its top level. */
export const runAsyncExample = (source, names = {}) => callExample(AsyncFunction, source, names);

/** jest runs CJS, so this loads a package that has only an ESM build, or a file of TypeScript. */
export function loadEsm(path) {
  const settings = { bundle: true, format: 'cjs', platform: 'node', external: ['axios'], write: false };
  const [bundle] = buildSync({ entryPoints: [path], absWorkingDir: __dirname, ...settings }).outputFiles;
  const module = { exports: {} };
  new Function('module', 'require', bundle.text)(module, jest.requireActual);
  return module.exports;
}

/**
 * Tests for the examples of a page. `example(marker, check)` finds the one whose code has the marker, and gives
 * `check` two functions that run it, the second for a top-level `await`. One more test fails if any example has been left out.
 */
export function examplesOf(page, testedElsewhere = []) {
  const untested = new Set(examplesIn(page));
  for (const marker of testedElsewhere) untested.delete(exampleWith(page, marker));
  test(`every example in ${page} has a test`, () => expect([...untested]).toEqual([]));
  return (marker, check) => {
    const source = exampleWith(page, marker);
    untested.delete(source);
    test(`the example with ${marker}`, () =>
      check(
        (names) => runExample(source, names),
        (names) => runAsyncExample(source, names),
      ));
  };
}
