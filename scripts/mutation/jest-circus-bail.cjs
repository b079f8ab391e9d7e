// jest's own runner, but it stops at the first failure and skips files with no test to run. Stryker does neither,
// and would load every file and run every covering test for each mutant.
const { createEmptyTestResult } = require('@jest/test-result');
const runFile = require('jest-circus/runner');
const { killers } = require('./sequencer.cjs');

const failedRuns = new WeakSet();
const testNames = new Map();

module.exports = async (run, config, environment, runtime, path, ...rest) => {
  const pattern = new RegExp(run.testNamePattern ?? '', 'i');
  if (failedRuns.has(run) || testNames.get(path)?.some((name) => pattern.test(name)) === false) {
    return { ...createEmptyTestResult(), testFilePath: path };
  }
  const handle = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (event, state) => {
    if (event.name === 'test_done' && event.test.errors.length) failedRuns.add(run);
    if (event.name === 'test_start' && failedRuns.has(run)) event.test.mode = 'skip';
    return handle?.(event, state);
  };
  const result = await runFile.default(run, config, environment, runtime, path, ...rest);
  if (result.numFailingTests) killers.set(path, Date.now());
  else if (result.testResults.length)
    testNames.set(
      path,
      result.testResults.map(({ fullName }) => fullName),
    );
  return result;
};
