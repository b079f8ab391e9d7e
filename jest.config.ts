import type { Config } from 'jest';

export default {
  // `npm run test:integration` and `npm run test:traffic` give patterns of their own.
  testMatch: ['**/__tests__/*.test.ts', '**/__tests__/!(integration|traffic)/*.test.ts'],
  // By default jest leaves one core free, which on two cores means a single worker.
  maxWorkers: '100%',
  // A worker has a heap of about 600 MB by its end. On a busy machine, freeing that can take longer than jest's default of
  // 500 ms, and jest would then report a leak.
  workerGracefulExitTimeout: 5000,
  roots: ['<rootDir>/src', '<rootDir>/__tests__'],
  testTimeout: 30_000,
  setupFilesAfterEnv: ['<rootDir>/__tests__/support/setup.ts'],
  // The tests carry no annotations, so they are transpiled and not type-checked.
  transform: {
    '\\.ts$|/bench/traffic\\.js$': [
      'ts-jest',
      {
        diagnostics: false,
        tsconfig: {
          module: 'commonjs',
          moduleResolution: 'bundler',
          target: 'es2022',
          allowJs: true,
          isolatedModules: true,
          rootDir: '.',
        },
      },
    ],
  },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
} satisfies Config;
