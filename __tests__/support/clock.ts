import { setTimeout as realSleep } from 'node:timers/promises';
import { afterTest } from './cleanup';

const FAKE_CLOCK = { doNotFake: ['nextTick', 'setImmediate', 'queueMicrotask'], now: Date.UTC(2030, 0, 1) };

export function useFakeClock() {
  jest.useFakeTimers(FAKE_CLOCK);
}

/**
 * A fake clock for tests on real sockets. It ticks by itself, so short waits end with no help. The test sets its time
 * limit to `LONG_TIMEOUT`, which no healthy step comes near, and calls `passTimeout` when the limit should strike.
 */
export function useTickingClock() {
  jest.useFakeTimers({ ...FAKE_CLOCK, advanceTimers: 1 });
}

export const LONG_TIMEOUT = 10_000;

/** Moves the fake clock on by `LONG_TIMEOUT`. As a server's step, it makes the request that has just come time out. */
export const passTimeout = () => jest.advanceTimersByTime(LONG_TIMEOUT);

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Lets everything run that isn't waiting for a timer or a socket. */
export const flush = () => new Promise((resolve) => setImmediate(resolve));

/**
 * Lets a client in this process read what a server has just written. A sleep alone wouldn't do: after the machine
 * has stalled, Node runs the timers that are due before it reads any socket. So this counts turns of the event loop too.
 */
export async function letClientRead() {
  await realSleep(5);
  for (let turn = 0; turn < 10; turn += 1) await flush();
}

/**
 * Advances the fake clock until the promise settles. As in Node, promises run between any two timers. jest's own methods
 * fire all that are due together, so the order of two calls would depend on how many promises each awaits.
 */
export async function finish(promise, maxTimers = 5000) {
  let settled = false;
  const mark = () => (settled = true);
  promise.then(mark, mark);
  for (let fired = 0; ; fired += 1) {
    await flush();
    if (settled) return promise;
    if (!jest.getTimerCount() || fired > maxTimers) throw new Error('The call is stuck');
    setTimeout.clock.next();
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

/** Polls on the real clock, even while the timers are fake. */
export async function until(isDone, what = isDone.toString()) {
  for (let tries = 0; !(await isDone()); tries += 1) {
    if (tries > 1000) throw new Error(`Gave up waiting for ${what}`);
    await realSleep(10);
  }
}
