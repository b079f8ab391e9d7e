/** Undoes a timer or a listener. Calling it twice is harmless. */
export type Dispose = () => void;

export const SECOND = 1000;

/** `setTimeout` fires at once if it is given more than this. */
const MAX_TIMER = 2 ** 31 - 1;

/** Calls back after a wait of any length; never, if it is infinite. */
export function after(wait: number, callback: () => void): Dispose {
  let timer: ReturnType<typeof setTimeout> | undefined;
  // A test may switch to or from fake timers meanwhile, and the new `clearTimeout` wouldn't know this timer's id.
  const clear = clearTimeout;
  const arm = (left: number) => {
    timer =
      left > MAX_TIMER
        ? setTimeout(arm, MAX_TIMER, left - MAX_TIMER)
        : setTimeout(callback, Math.max(0, Math.ceil(left)));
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
  private lastReading = performance.now();
  /** The last reading. Add to it to move the clock on. */
  time = 0;

  now(): number {
    const reading = performance.now();
    this.time += Math.max(0, reading - this.lastReading);
    this.lastReading = reading;
    return this.time;
  }

  after(wait: number, callback: () => void): Dispose {
    const due = this.now() + wait;
    return after(wait, () => {
      this.time = Math.max(this.now(), due);
      callback();
    });
  }
}

/** A timer that is set again and again. Only the latest setting counts, and `Infinity` switches it off. */
export class Timer {
  private clear: Dispose | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly callback: () => void,
  ) {}

  set(wait: number): void {
    this.clear?.();
    this.clear = wait < Infinity ? this.clock.after(wait, this.callback) : undefined;
  }
}
