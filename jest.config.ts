import type { Config } from 'jest';

const shared = {
  testEnvironment: 'node',
  // The tests carry no annotations, so they are transpiled and not type-checked.
  transform: {
    '\\.ts$': [
      'ts-jest',
      {
        diagnostics: false,
        tsconfig: {
          module: 'commonjs',
          moduleResolution: 'bundler',
          target: 'es2022',
          isolatedModules: true,
          rootDir: '.',
        },
      },
    ],
  },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  modulePathIgnorePatterns: ['<rootDir>/dist', '<rootDir>/.stryker-tmp'],
  setupFilesAfterEnv: ['<rootDir>/__tests__/support/setup.ts'],
} satisfies Config;

export default {
  // Stryker runs without projects, on these.
  ...shared,
  testTimeout: 30_000,
  projects: [
    { ...shared, displayName: 'unit', testMatch: ['<rootDir>/__tests__/*.test.ts'] },
    { ...shared, displayName: 'integration', testMatch: ['<rootDir>/__tests__/integration/*.test.ts'] },
  ],
} satisfies Config;
