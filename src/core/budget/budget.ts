import { isBetween, readOptions, type Rule } from '../options.js';
import { RecentMap } from '../recent.js';
import type { Target } from '../report.js';
import { Bucket, type Answer } from './bucket.js';
import type { Budget, BudgetOptions } from './types.js';

/** Where an attempt went. A function or a database has no origin, so all its attempts share the empty one. */
type Place = Pick<Target, 'origin' | 'route'>;

/** A route that has failed this often in a row is probably dead. */
const SUSPECT_FAILURES = 10;

/** A bucket for each origin, and each route, that has failed lately. One without a bucket is healthy. */
export class RetryBudget implements Budget {
  private readonly buckets = new RecentMap<string, Bucket>();

  constructor(readonly settings: Budget['settings']) {}

  /** Whether nothing has failed lately, so that a success has nothing to record. */
  get isIdle(): boolean {
    return this.buckets.size === 0;
  }

  record({ origin, route }: Place, answer: Answer): void {
    // A dead route's failures say nothing about how much load the rest of its origin can take.
    const isDeadRoute = answer.failed && this.buckets.get(route)?.hasFailedInARow(SUSPECT_FAILURES);
    if (route !== origin) this.recordIn(route, answer);
    this.recordIn(origin, isDeadRoute ? { ...answer, showsLoad: false } : answer);
  }

  /** The bucket that a retry draws on: its origin's, unless its route alone is down. */
  bucketFor({ origin, route }: Place): Bucket {
    const originBucket = this.open(origin);
    const routeBucket = this.buckets.get(route);
    return routeBucket?.isDown && !originBucket.isDown ? routeBucket : originBucket;
  }

  private recordIn(key: string, answer: Answer): void {
    const bucket = answer.failed ? this.open(key) : this.buckets.get(key);
    bucket?.record(answer);
    if (bucket?.isAtRest) this.buckets.delete(key);
  }

  private open(key: string): Bucket {
    return this.buckets.use(key, () => new Bucket(this.settings));
  }
}

const amount: Rule = { accepts: (value) => isBetween(value, 0), expected: 'a finite number from 0' };

export function newBudget(options?: BudgetOptions): RetryBudget {
  const defaults = { capacity: 100, ratio: 0.1, maxWait: 5000 };
  return new RetryBudget(
    readOptions(defaults, options, { capacity: amount, ratio: amount, maxWait: amount }),
  );
}
