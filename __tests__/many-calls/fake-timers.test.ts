// The budget and shared rate limits inside an application's own tests.
import sinon from '@sinonjs/fake-timers';
import { createBudget, rateLimit } from '../../src';
import { afterTest } from '../support/cleanup';
import { flush, rejection } from '../support/clock';
import { limited, scripted } from '../support/scripted';

const withJest = (toFake) => () => {
  const others = ['nextTick', 'setImmediate', 'queueMicrotask', 'performance', 'Date', 'hrtime'];
  jest.useFakeTimers({ doNotFake: others.filter((name) => !toFake.includes(name)) });
  return { tick: (ms) => jest.advanceTimersByTime(ms), restore: () => jest.useRealTimers() };
};
const withSinon = (toFake) => () => {
  const clock = sinon.withGlobal(globalThis).install({ toFake: ['setTimeout', 'clearTimeout', ...toFake] });
  afterTest(() => clock.uninstall());
  return { tick: (ms) => clock.tick(ms), restore: () => clock.uninstall() };
};

describe.each([
  ["jest's timers alone", withJest([])],
  ["jest's timers and clocks", withJest(['performance', 'Date'])],
  ["sinon's timers alone", withSinon([])],
  ["sinon's timers and clocks", withSinon(['performance', 'Date'])],
])('under %s', (_, install) => {
  async function advance(clock, ms) {
    for (let passed = 0; passed < ms; passed += 50) await flush().then(() => clock.tick(50));
  }

  describe.each([
    ['the budget', 503, () => ({ budget: createBudget() })],
    ['rateLimit()', limited(0.2), () => ({ use: [rateLimit()] })],
  ])('%s', (_, failure, options) => {
    function setUp() {
      const server = { isUp: false };
      const { api } = scripted([() => (server.isUp ? 200 : failure)], { delay: 100, ...options() });
      const settled = [];
      const start = (count) => {
        for (let call = 0; call < count; call += 1)
          api
            .get('/')
            .catch((error) => error)
            .then(({ status }) => settled.push(status));
      };
      return { api, server, settled, start };
    }

    test('lets every call end while the server refuses, and succeed when it is back', async () => {
      const clock = install();
      const { server, settled, start } = setUp();
      start(200);
      await advance(clock, 25_000);
      expect(settled.splice(0)).toHaveLength(200);
      start(200);
      await advance(clock, 300);
      server.isUp = true;
      await advance(clock, 15_000);
      expect(settled).toEqual(Array(200).fill(200));
    });

    test('works on the real clock afterwards, though calls were left waiting on the fake one', async () => {
      const clock = install();
      const { api, server, start } = setUp();
      clock.tick(3_600_000);
      start(120);
      await advance(clock, 100);
      clock.restore();
      await rejection(api.get('/', { retry: { retries: 0, use: [] } }));
      server.isUp = true;
      expect((await api.get('/')).status).toBe(200);
    });
  });
});
