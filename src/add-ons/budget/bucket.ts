import { Clock, SECOND, Timer, type Dispose } from '../../core/time.js';
import type { Budget } from '../../core/types.js';
import { Queue, TIMER_SLACK } from '../shared/queue.js';

/** How one attempt ended. Only a transient failure counts as a failure here. */
export interface Sample {
  readonly isTransient: boolean;
  readonly isFirstAttempt: boolean;
  readonly duration: number;
}

/** How many queued retries go each second once the server is back. More would be a thundering herd. */
const DRAIN_RATE = 400;
/** `takeProbe` lets at most `capacity` retries through in this time. */
const PROBE_PERIOD = 10 * SECOND;
/** How much a slow attempt lowers the count of failures. */
const SLOW_ATTEMPT_WEIGHT = 3;
/** `usualFailureTime` moves by this share of itself towards each sample. So it tracks the median, whatever a few hangs take. */
const MEDIAN_STEP = 0.1;

/**
 * The token bucket of one origin or route, and the queue of retries that found it empty. A retry costs a token. Each
 * second adds one, and each first attempt adds `ratio`. Tokens matter only while the server is down.
 */
export class Bucket {
  /** How long a failure takes here. */
  usualFailureTime: number | undefined;
  private readonly clock = new Clock();
  private readonly timer = new Timer(this.clock, () => this.advance());
  private readonly queue = new Queue<() => void>();
  private tokens: number;
  private refilledAt = 0;
  private failuresInARow = 0;
  /** When the most recently sent of the failed attempts was sent. */
  private lastFailureSentAt = -Infinity;
  /** When a retry last left the queue, or an attempt last ended. */
  private lastActivityAt = 0;
  /** When the next retry may leave the queue without a token. */
  private nextDrainAt = 0;

  constructor(readonly settings: Budget['settings']) {
    this.tokens = settings.capacity;
  }

  get isDown(): boolean {
    return this.failuresInARow > this.settings.capacity / 2;
  }

  /** Whether a new bucket would behave the same, so that this one can be forgotten. */
  get isIdle(): boolean {
    return this.failuresInARow === 0 && this.tokens >= this.settings.capacity && !this.queue.first;
  }

  record({ isTransient, isFirstAttempt, duration }: Sample): void {
    const now = this.clock.now();
    this.lastActivityAt = now;
    this.failuresInARow = isTransient ? this.failuresInARow + 1 : 0;
    if (isTransient) {
      this.lastFailureSentAt = Math.max(this.lastFailureSentAt, now - duration);
      const usual = Math.max(this.usualFailureTime ?? duration, 1);
      this.usualFailureTime = usual * (1 + MEDIAN_STEP * Math.sign(duration - usual));
    }
    if (isFirstAttempt) this.tokens += this.settings.ratio;
    this.advance();
  }

  /**
   * Errors often come at once and successes take seconds, so an attempt that is still unanswered after `age` suggests
   * that the server is back. But it may be a hang. So it clears the count only if nothing sent after it has failed.
   */
  recordSlowAttempt(age: number): void {
    const hasLaterFailure = this.lastFailureSentAt + TIMER_SLACK >= this.clock.now() - age;
    this.failuresInARow = hasLaterFailure ? Math.max(0, this.failuresInARow - SLOW_ATTEMPT_WEIGHT) : 0;
    this.advance();
  }

  /** Whether a retry may go without queueing. It takes a token if there is one. */
  admit(): boolean {
    this.advance();
    return this.takeToken() || !this.isDown;
  }

  /** Whether a retry that is about to give up should be sent, to find out for all the others if the server is still down. */
  takeProbe(): boolean {
    const now = this.clock.now();
    const isDue = this.isDown && now - this.lastActivityAt >= PROBE_PERIOD / this.settings.capacity;
    if (isDue) this.lastActivityAt = now;
    return isDue;
  }

  /** Queues a retry. When it is woken or gives up, it must leave by calling the returned function. */
  join(wake: () => void, place: 'front' | 'back'): Dispose {
    const leave = this.queue.join(wake, place);
    this.setTimer();
    return () => {
      leave();
      if (!this.queue.first) this.setTimer();
    };
  }

  /** Adds the tokens that time has brought, and wakes the retries that may go. */
  private advance(): void {
    const now = this.clock.now();
    this.tokens += (now - this.refilledAt) / SECOND;
    this.refilledAt = now;
    while (this.queue.first && (this.takeToken() || this.drainOne(now))) {
      this.lastActivityAt = now;
      this.queue.first();
    }
    this.tokens = Math.min(this.tokens, this.settings.capacity);
    this.setTimer();
  }

  private takeToken(): boolean {
    // In floating point, ten tenths add up to a little under one.
    const hasToken = this.tokens > 1 - 1e-9;
    if (hasToken) this.tokens -= 1;
    return hasToken;
  }

  /** Whether a retry may go without a token, because the server is back. */
  private drainOne(now: number): boolean {
    if (this.isDown || now < this.nextDrainAt) return false;
    this.nextDrainAt = Math.max(this.nextDrainAt, now - TIMER_SLACK) + SECOND / DRAIN_RATE;
    return true;
  }

  /** There is a timer only while a retry is queueing, so that an idle budget doesn't keep the process alive. */
  private setTimer(): void {
    const nextTokenAt = this.refilledAt + (1 - this.tokens) * SECOND;
    const wakeAt = Math.min(nextTokenAt, this.isDown ? Infinity : this.nextDrainAt);
    this.timer.set(this.queue.first ? wakeAt - this.clock.now() : Infinity);
  }
}
