import { resolve } from 'node:path';

export default {
  testRunner: 'jest',
  mutate: ['src/**/*.ts'],
  reporters: ['clear-text', 'progress-append-only', 'html', 'json'],
  clearTextReporter: { reportMutants: false, reportTests: false },
  thresholds: { high: 90, low: 90, break: 90 },
  incremental: true,
  concurrency: 3,
  timeoutMS: 20_000,
  jest: {
    configFile: 'jest.config.ts',
    enableFindRelatedTests: false,
    config: {
      // The slow files are left out, which can only lower the score.
      testMatch: ['**/__tests__/!(load|properties|recipes|ecosystem|axios-versions).test.ts'],
      testTimeout: 10_000,
      testRunner: resolve('scripts/mutation/jest-circus-bail.cjs'),
      runner: resolve('scripts/mutation/runner.cjs'),
    },
  },
};
