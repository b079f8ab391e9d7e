import type { Clock, Stop } from './time.js';

/** A timer that is set again and again. Only the latest setting counts, and `Infinity` switches it off. */
export class Alarm {
  private stop: Stop | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly ring: () => void,
  ) {}

  set(wait: number): void {
    this.stop?.();
    this.stop = wait < Infinity ? this.clock.after(wait, this.ring) : undefined;
  }
}
