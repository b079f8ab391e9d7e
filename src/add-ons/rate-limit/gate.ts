import { Alarm } from '../../core/alarm.js';
import { Clock, SECOND } from '../../core/time.js';
import type { HttpCall } from '../../http/call.js';
import { Queue, TIMER_SLACK } from '../queue.js';
import { waitFor } from '../waiting.js';

export interface Waiter {
  readonly call: HttpCall;
  /** Lets the attempt through, whether or not its turn has come. */
  readonly wake: () => void;
}

/** Lets attempts through evenly spaced and in order, and none during a pause. It has a timer only while some wait. */
export class Gate {
  readonly clock = new Clock();
  /** Attempts a second. */
  rate: number;
  pausedUntil = -Infinity;
  private readonly queue = new Queue<Waiter>();
  private readonly alarm = new Alarm(this.clock, () => {
    this.advance();
  });
  private lastTurnAt = -Infinity;

  constructor(rate: number) {
    this.rate = rate;
  }

  get pauseLeft(): number {
    return Math.max(0, this.pausedUntil - this.clock.now());
  }

  get hasQueue(): boolean {
    return this.queue.first !== undefined;
  }

  get waiters(): Waiter[] {
    return this.queue.toArray();
  }

  /** A promise for an attempt's turn, or nothing if it may go now. After `patience` it goes out of turn, unless there is a pause. */
  enter(
    call: HttpCall,
    { place, patience }: { place: 'front' | 'back'; patience: number },
  ): Promise<void> | undefined {
    const now = this.clock.now();
    if (!this.hasQueue && now >= this.nextTurnAt) {
      this.lastTurnAt = now;
      return undefined;
    }
    const turn = waitFor(call.scope, (wake) => {
      const leave = this.queue.join({ call, wake }, place);
      const impatience = new Alarm(this.clock, () => {
        if (this.pauseLeft > 0) impatience.set(this.pauseLeft);
        else wake();
      });
      impatience.set(patience);
      return () => {
        impatience.set(Infinity);
        leave();
        if (!this.hasQueue) this.setAlarm();
      };
    });
    this.setAlarm();
    return turn;
  }

  /** A shorter pause never cuts a longer one short. */
  pause(wait: number): void {
    this.pausedUntil = Math.max(this.pausedUntil, this.clock.now() + wait);
    this.setAlarm();
  }

  /** Lets through the attempts whose turn has come. Call it after a change of `rate`. */
  advance(): void {
    const now = this.clock.now();
    while (this.queue.first && now >= this.nextTurnAt) {
      this.lastTurnAt = Math.max(this.nextTurnAt, now - TIMER_SLACK);
      this.queue.first.wake();
    }
    this.setAlarm();
  }

  private get nextTurnAt(): number {
    const spacing = SECOND / this.rate;
    return Math.max(this.pausedUntil, this.lastTurnAt + spacing);
  }

  private setAlarm(): void {
    this.alarm.set(this.hasQueue ? Math.max(0, this.nextTurnAt - this.clock.now()) : Infinity);
  }
}
