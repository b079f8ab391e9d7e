import { Alarm } from '../../core/alarm.js';
import type { Target } from '../../core/report.js';
import type { Clock, Stop } from '../../core/time.js';
import { ignore } from '../../core/values.js';
import type { HttpCall } from '../../http/call.js';
import { Queue, TIMER_SLACK } from '../queue.js';
import { waitFor } from '../waiting.js';
import type { Pace } from './pace.js';

export interface Waiter {
  readonly call: HttpCall;
  readonly target: Target;
  /** Lets the attempt through, whether or not its turn has come. */
  readonly wake: () => void;
}

interface QueuedWaiter extends Waiter {
  leaveQueue: Stop;
}

/** Lets attempts through in order, when all its paces allow. It has a timer only while some wait. */
export class Gate {
  /** If any waiter meets this, the next turn goes to the first that does. */
  preferOnce: ((waiter: Waiter) => boolean) | undefined;
  private readonly queue = new Queue<QueuedWaiter>();
  /** Those that have stood aside, the latest first. They get the turns that nobody else wants. */
  private readonly aside = new Queue<QueuedWaiter>();
  private readonly alarm: Alarm;

  constructor(
    private readonly clock: Clock,
    private readonly paces: readonly Pace[],
    private readonly shouldStandAside: (call: HttpCall) => boolean,
  ) {
    this.alarm = new Alarm(clock, () => this.advance());
  }

  get hasQueue(): boolean {
    return (this.queue.first ?? this.aside.first) !== undefined;
  }

  get waiters(): Waiter[] {
    return [...this.queue.toArray(), ...this.aside.toArray()];
  }

  get nextTurnAt(): number {
    return Math.max(...this.paces.map(({ nextTurnAt }) => nextTurnAt));
  }

  /** A promise for an attempt's turn, or nothing if it may go now. `whileWaiting` is stopped when the wait ends. */
  enter(
    { call, target }: Omit<Waiter, 'wake'>,
    place: 'front' | 'back',
    whileWaiting?: (waiter: Waiter) => Stop,
  ): Promise<void> | undefined {
    const now = this.clock.now();
    if (!this.hasQueue && now >= this.nextTurnAt) {
      this.takeTurn(now);
      return undefined;
    }
    const turn = waitFor(call.scope, (wake) => {
      const waiter: QueuedWaiter = { call, target, wake, leaveQueue: ignore };
      waiter.leaveQueue = this.queue.join(waiter, place);
      const stop = whileWaiting?.(waiter);
      return () => {
        stop?.();
        waiter.leaveQueue();
        if (!this.hasQueue) this.setAlarm();
      };
    });
    this.setAlarm();
    return turn;
  }

  /** Lets through the attempts whose turn has come. Call it after a change to a pace. */
  advance(): void {
    const now = this.clock.now();
    while (this.hasQueue && now >= this.nextTurnAt) {
      const waiter = this.chooseWaiter();
      this.takeTurn(Math.max(this.nextTurnAt, now - TIMER_SLACK));
      waiter?.wake();
    }
    this.setAlarm();
  }

  private chooseWaiter(): Waiter | undefined {
    for (let first = this.queue.first; first && this.shouldStandAside(first.call); first = this.queue.first) {
      first.leaveQueue();
      first.leaveQueue = this.aside.join(first, 'front');
    }
    const preferred = this.preferOnce && this.queue.toArray().find(this.preferOnce);
    return preferred ?? this.queue.first ?? this.aside.first;
  }

  private takeTurn(at: number): void {
    this.preferOnce = undefined;
    for (const pace of this.paces) pace.takeTurn?.(at);
  }

  private setAlarm(): void {
    this.alarm.set(this.hasQueue ? Math.max(0, this.nextTurnAt - this.clock.now()) : Infinity);
  }
}
