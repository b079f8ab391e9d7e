import type { Cutoff } from './cutoff.js';
import { between, readOptions, type Rule } from './options.js';
import { Queue } from './queue.js';
import { remember } from './recent.js';
import { after, now, type Stop } from './time.js';

/** The options of `createBudget`. */
export interface BudgetOptions {
  /**
   * The tokens that each origin starts with, and the most that it can hold. A retry costs one.
   * @default 100
   */
  capacity?: number | undefined;
  /**
   * The tokens that a first attempt adds: about the share of calls that get a retry during an outage.
   * @default 0.1
   */
  ratio?: number | undefined;
  /**
   * How long a retry may queue for a token, in milliseconds.
   * @default 5000
   */
  maxWait?: number | undefined;
}

/** A retry budget, to pass as the `budget` option. Everything that is given the same one shares its tokens. */
export interface Budget {
  /** The settings in force. */
  readonly settings: Readonly<Record<keyof BudgetOptions, number>>;
}

/** One token comes with each period of this length. */
const REFILL_PERIOD = 1000;
/** What a successful retry earns while other attempts still fail. More would feed a partial overload. */
const REWARD = 1.5;
/** What it earns once nothing has failed for a while, so that a queue drains in a few round trips. */
const RECOVERY_REWARD = 10;
const RECOVERED_AFTER = 1000;

/** One origin's tokens, and the retries that are queueing for them. */
class Bucket {
  tokens: number;
  lastFailure = now();
  /** When retries began to queue, if nothing has succeeded since. */
  queuedSince: number | undefined;
  readonly queue = new Queue();
  readonly #capacity: number;
  #refilled = now();
  #stopTimer: Stop | undefined;

  constructor(capacity: number) {
    this.tokens = this.#capacity = capacity;
  }

  /** Adds tokens, along with those that time has brought, and hands them to the queue. */
  add(tokens: number): void {
    const time = now();
    this.tokens += tokens + (time - this.#refilled) / REFILL_PERIOD;
    this.#refilled = time;
    while (!this.queue.isEmpty && this.spend()) this.queue.wakeFirst();
    this.tokens = Math.min(this.tokens, this.#capacity);
    this.watch();
  }

  spend(): boolean {
    // Ten tenths add up to a little under one.
    const affordable = this.tokens > 1 - 1e-9;
    if (affordable) this.tokens -= 1;
    return affordable;
  }

  /** Keeps a timer for the next token while a retry is queueing, and only then. */
  watch(): void {
    this.#stopTimer?.();
    this.#stopTimer = this.queue.isEmpty
      ? undefined
      : after((1 - this.tokens) * REFILL_PERIOD, this.add.bind(this, 0));
  }
}

/** A bucket for each origin that has spent tokens. An origin without one has a full bucket. */
export class Buckets implements Budget {
  readonly #buckets = new Map<string, Bucket>();

  constructor(readonly settings: Budget['settings']) {}

  /** Whether every bucket is full, so that a success has nothing to record. */
  get isFull(): boolean {
    return !this.#buckets.size;
  }

  /** Credits an attempt that has ended. `paid` says that it was a retry that took a token. */
  record(origin: string, attempt: number, failed: boolean, paid: boolean): void {
    const bucket = this.#buckets.get(origin);
    if (!bucket) return;
    let earned = attempt === 1 ? this.settings.ratio : 0;
    if (failed) {
      bucket.lastFailure = now();
    } else {
      bucket.queuedSince = undefined;
      if (paid) earned = now() - bucket.lastFailure < RECOVERED_AFTER ? REWARD : RECOVERY_REWARD;
    }
    bucket.add(earned);
    if (bucket.tokens >= this.settings.capacity && bucket.queue.isEmpty) this.#buckets.delete(origin);
  }

  /** Takes a token if there is one. `later` means: make the wait, then `queue`. */
  take(origin: string): 'granted' | 'later' | 'refused' {
    const bucket = this.#open(origin);
    if (bucket.spend()) return 'granted';
    return this.#isStalled(bucket) ? 'refused' : 'later';
  }

  /** Queues for a token, and tells whether one came. */
  async queue(origin: string, cutoff: Cutoff): Promise<boolean> {
    const bucket = this.#open(origin);
    if (bucket.spend()) return true;
    bucket.queuedSince ??= now();
    if (this.#isStalled(bucket)) return false;
    return cutoff.wait((done) => {
      const leave = bucket.queue.join(done.bind(undefined, true));
      const stopTimer = after(this.settings.maxWait, done.bind(undefined, false));
      bucket.watch();
      return () => {
        leave();
        stopTimer();
        if (bucket.queue.isEmpty) bucket.watch();
      };
    });
  }

  #isStalled({ queuedSince = Infinity }: Bucket): boolean {
    return now() - queuedSince >= this.settings.maxWait;
  }

  #open(origin: string): Bucket {
    const bucket = this.#buckets.get(origin) ?? new Bucket(this.settings.capacity);
    bucket.add(0);
    return remember(this.#buckets, origin, bucket);
  }
}

const amount: Rule = [between(0), 'a finite number from 0'];

export const newBuckets = (options?: BudgetOptions): Buckets =>
  new Buckets(
    readOptions({ capacity: 100, ratio: 0.1, maxWait: 5000 }, options, {
      capacity: amount,
      ratio: amount,
      maxWait: amount,
    }),
  );

/**
 * Makes a retry budget to tune, or to share among clients. It keeps one bucket of tokens for each origin.
 * @example
 * const budget = createBudget({ ratio: 0.2 });
 * attachRetry(orders, { budget });
 * attachRetry(billing, { budget });
 */
export const createBudget: (options?: BudgetOptions) => Budget = newBuckets;
