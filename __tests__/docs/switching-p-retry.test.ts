// Runs docs/switching.md on p-retry and on us.
import { retry } from '../../src';
import { sleep } from '../support/clock';
import { errorWith, never } from '../support/scripted';
import {
  abortAfter,
  both,
  codeIn,
  count,
  execute,
  expectSame,
  failure,
  forEachRandom,
  optionsIn,
  playFunction,
  pRetry,
  recorder,
  testClaims,
  testRows,
  valueIn,
  waitsOf,
} from './peers';

const P_RETRY_WAITS = { delay: 1000, jitter: 0, maxDelay: Infinity };

/** Runs the options in two cells, with 3 retries and p-retry's waits unless they say otherwise. */
function playRetries(theirs, ours, steps, abortAt = undefined) {
  const run = async ([repeat, defaults, cell]) => {
    const record = recorder();
    const start = (fn) => {
      const signal = abortAt ? abortAfter(abortAt) : new AbortController().signal;
      return repeat(() => fn(), {
        retries: 3,
        ...defaults,
        ...optionsIn(cell, { ...record, signal, failures: 0 }),
      });
    };
    return { ...(await playFunction(start, steps)), ...record };
  };
  return both(run, [pRetry, {}, theirs], [retry, P_RETRY_WAITS, ours]);
}

const playRetryDefaults = (steps) => playRetries('', '', steps);

const sameSchedule = (theirs, ours) =>
  forEachRandom(async () => {
    const peer = await playFunction((fn) => pRetry(() => fn(), optionsIn(theirs)), [failure]);
    expectSame(
      [peer, await playFunction((fn) => retry(() => fn(), { retries: 10, ...optionsIn(ours) }), [failure])],
      11,
    );
  });

const playExpressions = (theirs, ours, use) =>
  both(
    ([cell, options]) =>
      playFunction((fn) => use(valueIn(cell, { fn, options })), [failure, failure, 'done']),
    [theirs, {}],
    [ours, P_RETRY_WAITS],
  );

const busy = errorWith({ busy: true });

testRows({
  'pRetry(': async (theirs, ours) => expectSame(await playExpressions(theirs, ours, (call) => call), 3),
  'retries: 10': async (theirs, ours) => {
    expectSame(await playRetries(theirs, ours, [failure]), 11);
    expect((await both((repeat) => playFunction(repeat, [failure]), pRetry, retry)).map(count)).toEqual([
      11, 4,
    ]);
  },
  'retries: Infinity': async (theirs, ours) => {
    expectSame(await playRetries(theirs, ours, [...Array(15).fill(failure), 'done']), 16);
    await expect(retry(never, optionsIn(theirs))).rejects.toThrow('without a deadline or a signal');
  },
  'maxRetryTime:': async (theirs, ours) =>
    expect(await playRetries(theirs, ours, [failure])).toMatchObject([
      { waits: [1000, 2000, 2000], error: failure, took: 5000 },
      { waits: [1000, 2000], error: failure, took: 3000 },
    ]),
  'shouldRetry:': async (theirs, ours) => {
    expectSame(await playRetries(theirs, ours, [busy]), 3);
    expectSame(await playRetries(theirs, ours, [failure]), 1);
    const bug = Object.assign(new TypeError('bug'), { busy: true });
    expect((await playRetries(theirs, ours, [bug])).map(count)).toEqual([1, 3]);
  },
  'onFailedAttempt:': async (theirs, ours) => {
    const runs = await playRetries(theirs, ours, [failure]);
    expectSame(runs, 4);
    expect(runs.map(({ logged }) => logged)).toEqual(Array(2).fill(Array(4).fill(['failed'])));
  },
  'throw new AbortError': async (theirs, ours) => {
    const error = errorWith({ fatal: true });
    const [peer] = await playRetryDefaults([failure, () => execute(codeIn(theirs), { error })]);
    const [, us] = await playRetries('', ours, [failure, error]);
    expectSame([peer, us], 2);
    expect(us.error).toBe(error);
  },
  'unref:': async (theirs) => {
    const keepsNodeRunning = async ([repeat, options]) => {
      const setTimer = jest.spyOn(globalThis, 'setTimeout');
      const controller = new AbortController();
      const call = repeat(() => Promise.reject(busy), { ...options, signal: controller.signal });
      await new Promise(setImmediate);
      const isHeld = setTimer.mock.results.at(-1).value.hasRef();
      setTimer.mockRestore();
      controller.abort(failure);
      await expect(call).rejects.toBe(failure);
      return isHeld;
    };
    const sides = [
      [pRetry, { ...optionsIn(theirs), minTimeout: 60_000 }],
      [retry, { delay: 60_000 }],
    ];
    expect(await both(keepsNodeRunning, ...sides)).toEqual([false, true]);
  },
  'makeRetriable(': async (theirs, ours) => {
    const self = { name: 'client' };
    const runs = await playExpressions(theirs, ours, (method) => method.call(self, 'a', 'b'));
    expectSame(runs, 3);
    expect(runs[1].requests[2]).toEqual({ self, parameters: ['a', 'b'] });
  },
  'shouldConsumeRetry:': async (theirs, ours) =>
    expect(waitsOf(await playRetries(theirs, ours, [busy, busy, failure]))).toEqual([
      [0, 0, 1000, 2000],
      [1000, 2000, 4000, 8000],
    ]),
  'randomize: true': sameSchedule,
  'minTimeout: 1000': sameSchedule,
  'maxTimeout:': sameSchedule,
});

testClaims({
  'The time limit or an abort': async () => {
    const slow = [() => sleep(9000).then(() => Promise.reject(busy))];
    const limitedRuns = await playRetries('`maxRetryTime: 5000`', '`deadline: 5000`', slow);
    const abortedRuns = await playRetries('`signal`', '`signal`', slow, 5000);
    expect(limitedRuns.map(({ took }) => took)).toEqual([9000, 5000]);
    expect(abortedRuns.map(({ took }) => took)).toEqual([9000, 5000]);
  },
  'A thrown value': async () => {
    const [peer, us] = await playRetryDefaults([() => Promise.reject('text')]);
    expect(count(peer)).toBe(1);
    expect(peer.error.name).toBe('TypeError');
    expect(count(us)).toBe(4);
    expect(us.error).toBe('text');
  },
  'A ReferenceError': async () => {
    for (const Type of [ReferenceError, SyntaxError, RangeError]) {
      expect((await playRetryDefaults([new Type('bug')])).map(count)).toEqual([4, 1]);
    }
  },
  'An error with a status': async () =>
    expect((await playRetryDefaults([errorWith({ status: 404 })])).map(count)).toEqual([4, 1]),
  'A fetch Response': async () => {
    const steps = [() => new Response(null, { status: 503, headers: { 'retry-after': '7' } }), 'done'];
    expect(await playRetryDefaults(steps)).toMatchObject([
      { waits: [], result: { status: 503 } },
      { waits: [7000], result: 'done' },
    ]);
  },
});
