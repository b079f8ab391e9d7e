// Runs the code of the manual, as it stands there. Only the code matters, so a page can be reworded freely.
import { readFileSync } from 'node:fs';
import typescript from 'typescript';
import * as library from '../../src';

export const examplesIn = (page) =>
  [...readFileSync(`${__dirname}/../../${page}`, 'utf8').matchAll(/^```ts\n(.*?)^```/gms)].map(
    ([, code]) => code,
  );

/** Runs an example, with the package's exports and `names` in scope, and returns what it exports. */
export function runExample(source, names = {}) {
  const compilerOptions = {
    module: 'commonjs',
    target: 'es2022',
    experimentalDecorators: true,
    esModuleInterop: true,
  };
  const require = (name) => (name === 'axios-attach-retry' ? library : jest.requireActual(name));
  const scope = { ...library, ...names, require, exports: {} };
  new Function(...Object.keys(scope), typescript.transpile(source, compilerOptions))(...Object.values(scope));
  return scope.exports;
}

/**
 * Tests for the examples of a page. `example(marker, check)` finds the one whose code has the marker, and gives
 * `check` a function that runs it. One more test fails if any example has been left out.
 */
export function examplesOf(page) {
  const untested = new Set(examplesIn(page));
  test(`every example in ${page} has a test`, () => expect([...untested]).toEqual([]));
  return (marker, check) => {
    const matches = examplesIn(page).filter((source) => source.includes(marker));
    untested.delete(matches[0]);
    test(`the example with ${marker}`, () => {
      expect(matches).toHaveLength(1);
      return check((names) => runExample(matches[0], names));
    });
  };
}
