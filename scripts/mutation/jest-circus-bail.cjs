// jest's own way of running a file, but it skips the tests that follow a failure.
const { default: runFile } = require('jest-circus/runner');

module.exports = (globalConfig, config, environment, ...rest) => {
  const handle = environment.handleTestEvent?.bind(environment);
  let failed = false;
  environment.handleTestEvent = (event, state) => {
    if (event.name === 'test_done' && event.test.errors.length) failed = true;
    if (event.name === 'test_start' && failed) event.test.mode = 'skip';
    return handle?.(event, state);
  };
  return runFile(globalConfig, config, environment, ...rest);
};
