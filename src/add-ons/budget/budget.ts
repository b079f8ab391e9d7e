// `createBudget`. It wraps each iteration of the loop: it records how the attempt ended in a token bucket (`bucket.ts`),
// and makes a retry that finds no token wait (`held-retry.ts`).
import { isSuccess, repeatsAtOnce, stopReasonOf } from '../../core/attempt-result.js';
import type { Call } from '../../core/call.js';
import { stopAt, type Decision } from '../../core/decide.js';
import type { Iteration, IterationWrapper } from '../../core/loop.js';
import { isBetween, readOptions, type Rule } from '../../core/options.js';
import { waitSkipper } from '../../core/sleep.js';
import { SECOND, Timer, type Dispose } from '../../core/time.js';
import type { Budget } from '../../core/types.js';
import type { HttpCall } from '../../http/call.js';
import type { Target } from '../../http/result.js';
import { LruMap } from '../shared/caches.js';
import { isExempt } from '../shared/middleware.js';
import { TIMER_SLACK } from '../shared/queue.js';
import { bufferAndClose, truncateBodyInMemory, type AnyResult } from '../shared/response-body.js';
import { originOf, routeOf } from '../shared/url-keys.js';
import { Bucket } from './bucket.js';
import { waitInQueue, type HeldRetry } from './held-retry.js';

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
   * How long a retry queues before its call gives up, in milliseconds. A call whose own retries would have
   * lasted longer queues for that long.
   * @default 5000
   */
  maxWait?: number | undefined;
}

/** A bucket for each origin, and each route, that has failed lately. One that has no bucket is healthy. */
type Buckets = LruMap<string, Bucket>;

/** An attempt is slow once it has been unanswered for both this long and twice the usual time of a failure. */
const MIN_SLOW_TIME = SECOND - TIMER_SLACK;

/** The keys of an attempt's buckets: its origin, and its route. A function or a database has no URL, so all its attempts share one. */
const keysOf = (target: Target | undefined): string[] =>
  target ? [originOf(target), routeOf(target)] : [''];

/** An HTTP call knows where it goes, even before its first attempt has ended. */
const targetOf = (call: Call & Partial<Pick<HttpCall, 'target'>>, result: AnyResult | undefined) =>
  result?.target ?? call.target?.();

/**
 * Whether an attempt is of the kind that makes retries. That is a wider question than whether its server is failing
 * (`shared/health.ts`): a 429 counts here, and so does whatever `shouldRetry` has found transient.
 */
function isTransientFailure(result: AnyResult, { delay, stopReason }: Decision): boolean {
  if (isSuccess(result) || result.wasRecovered || result.next?.action === 'replay') return false;
  const wasFoundTransient = delay !== undefined || (stopReason ?? 'not-retryable') !== 'not-retryable';
  return wasFoundTransient || result.kind === 'transient';
}

/** A poll, a replay and a move to another server aren't retries. A retry that waits for a cool-down is held back already. */
function costsToken(result: AnyResult): boolean {
  const waitsForCoolDown = result.next?.action === 'wait' && result.next.isCoolDown;
  return !isSuccess(result) && !repeatsAtOnce(result) && !result.isUnsent && !waitsForCoolDown;
}

/** One call's use of a budget. */
class BudgetedCall {
  private held: HeldRetry | undefined;

  constructor(
    private readonly call: Call,
    private readonly buckets: Buckets,
    private readonly settings: Budget['settings'],
  ) {}

  async iterate(iteration: Iteration): Promise<Decision> {
    const { call, held } = this;
    this.held = undefined;
    const permission = held && (await waitInQueue(call, held));
    if (held && permission === 'give-up') return stopAt(held.result, 'budget');
    held?.result.release?.();

    const previous = call.lastResult;
    const sentAt = call.scope.clock.now();
    const stopWatching = this.watchForSlowAttempt(sentAt);
    const decision = await iteration().finally(stopWatching);
    const duration = call.scope.clock.now() - sentAt;
    this.record(decision, previous, duration);

    const { result, delay } = decision;
    if (delay === undefined || !costsToken(result)) return decision;
    const bucket = this.bucketFor(targetOf(call, result));
    if (bucket.admit()) return decision;
    if (permission === 'probe') return stopAt(result, 'budget');

    // The call may have to end with this response after a long wait, and must not hold a socket meanwhile.
    truncateBodyInMemory(result);
    this.held = { bucket, duration, result: await bufferAndClose(result, call) };
    // A response that couldn't be buffered is released only once the retry is sure to be sent.
    return { ...decision, result: { ...this.held.result, release: undefined } };
  }

  private record(decision: Decision, previous: AnyResult | undefined, duration: number): void {
    const { buckets } = this;
    const result: AnyResult = decision.result;
    const isTransient = isTransientFailure(result, decision);
    // An attempt that was never sent, or that its caller aborted, shows nothing about the server.
    if (result.isUnsent || stopReasonOf(result) || (!isTransient && buckets.size === 0)) return;

    // A hook may send each retry to a backup. If that succeeds, the first server's retries were worth making.
    const retriedKeys = previous && !isTransient ? keysOf(previous.target) : [];
    for (const key of new Set([...keysOf(result.target), ...retriedKeys])) {
      const bucket = isTransient ? this.open(key) : buckets.get(key);
      bucket?.record({ isTransient, duration, isFirstAttempt: this.call.attempts === 1 });
      if (bucket?.isIdle) buckets.delete(key);
    }
  }

  /** Tells the buckets if the attempt that is about to start turns out slow. It returns the way to stop watching. */
  private watchForSlowAttempt(sentAt: number): Dispose {
    const { call } = this;
    const { scope, attempts, lastResult } = call;
    const timer = new Timer(scope.clock, () => {
      const keys = keysOf(targetOf(call, lastResult));
      const buckets = keys.flatMap((key) => this.buckets.get(key) ?? []);
      const age = scope.clock.now() - sentAt;
      // The last is the route's, if it has one.
      const timeLeft = 2 * (buckets[buckets.length - 1]?.usualFailureTime ?? 0) - age;
      // Otherwise the attempt is still in a rate limit's queue, or a slow hook has its response.
      const isUnanswered = call.attempts > attempts && call.lastResult === lastResult;
      if (timeLeft > 0) timer.set(timeLeft);
      else if (isUnanswered) for (const bucket of buckets) bucket.recordSlowAttempt(age);
    });
    timer.set(MIN_SLOW_TIME);
    return () => timer.set(Infinity);
  }

  /** The bucket that a retry takes its token from: its origin's, unless its route alone is down. */
  private bucketFor(target: Target | undefined): Bucket {
    const [origin = '', route = origin] = keysOf(target);
    const originBucket = this.open(origin);
    const routeBucket = this.buckets.get(route);
    return routeBucket?.isDown && !originBucket.isDown ? routeBucket : originBucket;
  }

  private open(key: string): Bucket {
    return this.buckets.use(key, () => new Bucket(this.settings));
  }
}

const amount: Rule = { accepts: (value) => isBetween(value, 0), expected: 'a finite number from 0' };

/**
 * Makes a retry budget, which holds retries back while their server is down. Give it to one client or to several.
 * @example attachRetry(api, { budget: createBudget() });
 */
export function createBudget(options?: BudgetOptions): Budget {
  const defaults = { capacity: 100, ratio: 0.1, maxWait: 5000 };
  const settings = {
    ...readOptions(defaults, options, { capacity: amount, ratio: amount, maxWait: amount }),
  };
  // The state is in this closure, where a store that freezes or proxies the budget can't reach it.
  const buckets: Buckets = new LruMap();
  const budget: IterationWrapper = {
    settings,
    wrap(iteration, call) {
      if (isExempt(call) || waitSkipper()) return iteration;
      const budgeted = new BudgetedCall(call, buckets, settings);
      return () => budgeted.iterate(iteration);
    },
  };
  return budget;
}
