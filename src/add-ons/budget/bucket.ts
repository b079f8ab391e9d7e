import { Alarm } from '../../core/alarm.js';
import type { Budget } from '../../core/public-types.js';
import { Clock, SECOND, type Stop } from '../../core/time.js';
import { Queue, TIMER_SLACK } from '../queue.js';

/** How one attempt ended. */
export interface Answer {
  readonly failed: boolean;
  readonly isFirstAttempt: boolean;
  /** How long ago it began. */
  readonly age: number;
}

/** How many queued retries go each second once the server is back. More would be a stampede. */
const RECOVERY_RATE = 400;
/** The bounds of `toleratedGap`. */
const SHORTEST_GAP = 300;
const LONGEST_GAP = 2 * SECOND;
/** `probe` lets `capacity` retries through in this time, at most. */
const PROBE_PERIOD = 10 * SECOND;
/** How many failures in a row an attempt takes back by staying unanswered. */
const SILENCE_WORTH = 5;
/** How many failures the usual time of a failure is taken from. */
const FAILURES_TIMED = 63;

/**
 * The retry tokens of one server, and the retries that are queueing for them. A retry that finds no token is
 * held back only while the server is down.
 */
export class Bucket {
  private readonly clock = new Clock();
  private readonly alarm = new Alarm(this.clock, () => {
    this.advance();
  });
  private readonly queue = new Queue<() => void>();
  private tokens: number;
  private refilledAt = 0;
  private failuresInARow = 0;
  private lastFailureAt = 0;
  /** When the last to begin, of the attempts that have failed, began. */
  private latestFailureSentAt = -Infinity;
  private readonly failureTimes: number[] = [];
  private lastSuccessAt = -Infinity;
  /** How long the server can go without a success and still be up. It grows when one comes after a longer gap. */
  private toleratedGap = SHORTEST_GAP;
  /** When a retry last left the queue, or an answer last came. */
  private lastNewsAt = 0;
  /** When the next retry may leave the queue without a token. */
  private nextReleaseAt = 0;

  constructor(readonly settings: Budget['settings']) {
    this.tokens = settings.capacity;
  }

  /** So many attempts have failed in a row that it isn't bad luck, nor a rate limit that lets some through. */
  get isDown(): boolean {
    const hasNoRecentSuccess = this.clock.now() - this.lastSuccessAt > this.toleratedGap;
    return this.failuresInARow > this.settings.capacity / 2 && hasNoRecentSuccess;
  }

  /** How long a failure takes here. It is the median, which a few hangs can't move. */
  get failureTime(): number {
    const sorted = [...this.failureTimes].sort((one, other) => one - other);
    return sorted[Math.floor(sorted.length / 2)] ?? 0;
  }

  /** Whether a new bucket would behave the same, so that this one can be forgotten. */
  get isAtRest(): boolean {
    const isCalm = this.lastSuccessAt - this.lastFailureAt > LONGEST_GAP;
    return isCalm && this.tokens >= this.settings.capacity && !this.queue.first;
  }

  record({ failed, isFirstAttempt, age }: Answer): void {
    const now = this.clock.now();
    this.lastNewsAt = now;
    if (failed) {
      this.failuresInARow += 1;
      this.lastFailureAt = now;
      this.latestFailureSentAt = Math.max(this.latestFailureSentAt, now - age);
      if (this.failureTimes.push(age) > FAILURES_TIMED) this.failureTimes.shift();
    } else {
      this.failuresInARow = 0;
      const gap = now - Math.max(0, this.lastSuccessAt);
      this.toleratedGap = Math.min(Math.max(this.toleratedGap, 2 * gap), LONGEST_GAP);
      this.lastSuccessAt = now;
    }
    if (isFirstAttempt) this.tokens += this.settings.ratio;
    this.advance();
  }

  /**
   * Hears of an attempt that has gone unanswered for much longer than failures take, as a slow success does. It may
   * be a hang, so it takes back only a few failures, unless nothing that was sent after it has failed. The returned
   * function puts them back, for when the attempt fails after all.
   */
  recordSilence(age: number): () => void {
    const { lastSuccessAt, failuresInARow } = this;
    const isLatestNews = this.clock.now() - age > this.latestFailureSentAt + TIMER_SLACK;
    const takenBack = isLatestNews ? failuresInARow : Math.min(failuresInARow, SILENCE_WORTH);
    this.failuresInARow -= takenBack;
    this.advance();
    return () => {
      if (this.lastSuccessAt === lastSuccessAt) this.failuresInARow += takenBack;
    };
  }

  /** Whether a retry may go without queueing. It takes a token if there is one. */
  admit(): boolean {
    this.advance();
    return this.spendToken() || !this.isDown;
  }

  /** Lets a retry that is about to give up find out, for all the others, whether the server is still down. */
  probe(): boolean {
    const now = this.clock.now();
    const isDue = this.isDown && now - this.lastNewsAt >= PROBE_PERIOD / this.settings.capacity;
    if (isDue) this.lastNewsAt = now;
    return isDue;
  }

  /** Queues a retry, which must leave by the returned function when it is woken or gives up. */
  join(wake: () => void, place: 'front' | 'back'): Stop {
    const leave = this.queue.join(wake, place);
    this.setAlarm();
    return () => {
      leave();
      if (!this.queue.first) this.setAlarm();
    };
  }

  /** Adds the tokens that time has brought, and lets go the retries whose turn has come. */
  private advance(): void {
    const now = this.clock.now();
    this.tokens += (now - this.refilledAt) / SECOND;
    this.refilledAt = now;
    while (this.queue.first && (this.spendToken() || this.takeFreeTurn(now))) {
      this.lastNewsAt = now;
      this.queue.first();
    }
    this.tokens = Math.min(this.tokens, this.settings.capacity);
    this.setAlarm();
  }

  private spendToken(): boolean {
    // Ten tenths add up to a little under one.
    const canAfford = this.tokens > 1 - 1e-9;
    if (canAfford) this.tokens -= 1;
    return canAfford;
  }

  private takeFreeTurn(now: number): boolean {
    if (this.isDown || now < this.nextReleaseAt) return false;
    this.nextReleaseAt = Math.max(this.nextReleaseAt, now - TIMER_SLACK) + SECOND / RECOVERY_RATE;
    return true;
  }

  /** There is a timer while a retry is queueing, and only then. */
  private setAlarm(): void {
    if (!this.queue.first) {
      this.alarm.set(Infinity);
      return;
    }
    const nextTokenAt = this.refilledAt + (1 - this.tokens) * SECOND;
    const nextTurnAt = this.isDown ? Infinity : this.nextReleaseAt;
    this.alarm.set(Math.max(0, Math.min(nextTokenAt, nextTurnAt) - this.clock.now()));
  }
}
