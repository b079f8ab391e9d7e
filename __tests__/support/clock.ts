import { afterTest } from './cleanup';

export function useFakeClock() {
  jest.useFakeTimers({
    doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'],
    now: Date.UTC(2030, 0, 1),
  });
}

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Lets everything run that isn't waiting for a timer or a socket. */
export const flush = () => new Promise((resolve) => setImmediate(resolve));

/** Advances the fake clock, a timer at a time, until the promise settles. */
export async function finish(promise, mostTimers = 5000) {
  let settled = false;
  const mark = () => (settled = true);
  promise.then(mark, mark);
  for (let fired = 0; ; fired += 1) {
    await flush();
    if (settled) return promise;
    if (!jest.getTimerCount() || fired > mostTimers) throw new Error('The call is stuck');
    jest.advanceTimersToNextTimer();
  }
}

export const advance = (ms) => finish(sleep(ms));

/** What a promise rejects with. */
export const rejection = (promise) =>
  promise.then(
    () => Promise.reject(new Error('The call was meant to fail')),
    (error) => error,
  );

/** `rejection`, on the fake clock. */
export const fail = (promise) => finish(rejection(promise));

/** Replaces `Math.random` without a spy, which would record every call. */
export function useRandom(next) {
  const { random } = Math;
  Math.random = next;
  afterTest(() => (Math.random = random));
}

/** Seeds `Math.random`, with the Park-Miller generator. */
export function seedRandom(seed) {
  let state = seed * 1_000_003;
  useRandom(() => (state = (state * 48_271) % 2_147_483_647) / 2_147_483_647);
}

/** Polls on the real clock. */
export async function until(isDone, what = isDone.toString()) {
  for (let tries = 0; !(await isDone()); tries += 1) {
    if (tries > 1000) throw new Error(`Gave up waiting for ${what}`);
    await sleep(10);
  }
}
