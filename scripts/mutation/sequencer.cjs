// Neighbouring mutants are mostly killed by the same file, so the file that last killed one goes first.
const { default: Sequencer } = require('@jest/test-sequencer');

const killers = new Map();

module.exports = class extends Sequencer {
  static killers = killers;

  sort(tests) {
    return tests.toSorted((a, b) => (killers.get(b.path) ?? 0) - (killers.get(a.path) ?? 0));
  }
};
