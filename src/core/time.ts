/** Undoes a timer or a listener. Calling it twice is harmless. */
export type Stop = () => void;

export const SECOND = 1000;

/** `setTimeout` fires at once if it is given more than this. */
const LONGEST_TIMER = 2 ** 31 - 1;

/** Calls back after a wait of any length; never, if it is infinite. */
export function after(wait: number, callback: () => void): Stop {
  let timer: ReturnType<typeof setTimeout> | undefined;
  // A test may have swapped the clock by then, and another clock's ids mean other timers.
  const clear = clearTimeout;
  const arm = (left: number) => {
    timer =
      left > LONGEST_TIMER
        ? setTimeout(arm, LONGEST_TIMER, left - LONGEST_TIMER)
        : setTimeout(callback, Math.ceil(left));
  };
  if (wait < Infinity) arm(wait);
  return () => {
    clear(timer);
  };
}

/**
 * Milliseconds since the clock was made. It never runs backwards, and it agrees with its own timers.
 * `performance.now()` does neither in a test that fakes the timers alone, or that switches between clocks.
 */
export class Clock {
  #lastReading = performance.now();
  #time = 0;

  now(): number {
    const reading = performance.now();
    this.#time += Math.max(0, reading - this.#lastReading);
    this.#lastReading = reading;
    return this.#time;
  }

  after(wait: number, callback: () => void): Stop {
    const due = this.now() + wait;
    return after(wait, () => {
      this.#time = Math.max(this.now(), due);
      callback();
    });
  }
}
