import { readdirSync, readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { resolve } from 'node:path';

// A whole run takes hours. SAMPLE=4 mutates only every fourth block of lines, and OFFSET=1 the blocks after those.
const [SAMPLE, OFFSET] = [Number(process.env.SAMPLE ?? 1), Number(process.env.OFFSET ?? 0)];
const BLOCK = 12;

function sampleOfSource() {
  const files = readdirSync('src', { recursive: true }).filter((file) => file.endsWith('.ts'));
  const blocks = files.sort().flatMap((file) => {
    const lines = readFileSync(`src/${file}`, 'utf8').split('\n').length;
    const starts = Array.from({ length: Math.ceil(lines / BLOCK) }, (_, block) => block * BLOCK + 1);
    return starts.map((start) => `src/${file}:${start}-${start + BLOCK - 1}`);
  });
  return blocks.filter((_, index) => index % SAMPLE === OFFSET);
}

export default {
  testRunner: 'jest',
  mutate: SAMPLE > 1 ? sampleOfSource() : ['src/**/*.ts'],
  reporters: ['clear-text', 'progress-append-only', 'html', 'json'],
  clearTextReporter: { reportMutants: false, reportTests: false },
  thresholds: { high: 90, low: 90, break: 90 },
  incremental: true,
  // With more workers than cores, a slow test times out, and that would count as a kill.
  concurrency: availableParallelism(),
  timeoutMS: 30_000,
  jest: {
    configFile: 'jest.config.ts',
    enableFindRelatedTests: false,
    config: {
      // The slow files are left out, which can only lower the score.
      testMatch: [
        '**/__tests__/*.test.ts',
        '**/__tests__/!(integration|traffic|docs)/!(fake-timers|editor|properties|pollution|structure|ecosystem|axios-versions).test.ts',
      ],
      testTimeout: 20_000,
      testRunner: resolve('scripts/mutation/jest-circus-bail.cjs'),
      runner: resolve('scripts/mutation/runner.cjs'),
    },
  },
};
