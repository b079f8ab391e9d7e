// For each mutant, Stryker has jest load every test file and run every covering test. This runner loads only the
// files that have such a test, and stops at the first that fails, which turns hours into minutes.
const { default: Runner } = require('jest-runner');

const testNames = new Map();
const lastKill = new Map();

module.exports = class extends Runner {
  async runTests(files, ...rest) {
    const pattern = new RegExp(this._globalConfig.testNamePattern ?? '', 'i');
    let killed = false;
    this.on('test-file-success', ([{ path }, { numFailingTests, testResults }]) => {
      killed = numFailingTests > 0;
      if (killed) lastKill.set(path, Date.now());
      testNames.set(
        path,
        testResults.map(({ fullName }) => fullName),
      );
    });
    // Neighbouring mutants are mostly killed by the same file.
    const ordered = files.toSorted((a, b) => (lastKill.get(b.path) ?? 0) - (lastKill.get(a.path) ?? 0));
    for (const file of ordered) {
      const covers = testNames.get(file.path)?.some((name) => pattern.test(name)) ?? true;
      if (covers && !killed) await super.runTests([file], ...rest);
    }
  }
};
