import { Alarm } from '../../core/alarm.js';
import type { Call } from '../../core/call.js';
import { stopAt, type Decision } from '../../core/decide.js';
import type { Turn, TurnWrapper } from '../../core/loop.js';
import { isBetween, readOptions, type Rule } from '../../core/options.js';
import type { Budget } from '../../core/public-types.js';
import { isGoodAnswer, type Report, type Target } from '../../core/report.js';
import { SECOND, type Stop } from '../../core/time.js';
import type { HttpCall } from '../../http/call.js';
import { bufferAndClose, cutBodyInMemory } from '../buffer-body.js';
import { isExempt } from '../exempt.js';
import { originOf, routeOf } from '../places.js';
import type { BudgetOptions } from '../public-types.js';
import { TIMER_SLACK } from '../queue.js';
import { RecentMap } from '../recent.js';
import { Bucket, type Answer } from './bucket.js';
import { waitInQueue, type Held } from './queueing.js';

/** Where an attempt went. A function or a database has no origin, so all its attempts share the empty one. */
const placeOf = (target: Target | undefined) => ({
  origin: target ? originOf(target) : '',
  route: target ? routeOf(target) : '',
});

type Place = ReturnType<typeof placeOf>;

/** An attempt is silent when it has had no answer for this long, nor for twice as long as failures take. */
const SHORTEST_SILENCE = SECOND - TIMER_SLACK;

/** Where a call's next attempt is likely to go. Only an HTTP call can tell. */
function nextTargetOf(call: Call & Partial<Pick<HttpCall, 'target'>>): Target | undefined {
  return call.lastReport?.target ?? call.target?.();
}

/** Any answer that isn't a transient failure shows that the server is up. `shouldRetry` can make one transient. */
function showsFailure({ report, delay, stopReason }: Decision): boolean {
  const wasFoundTransient =
    delay !== undefined || (stopReason !== undefined && stopReason !== 'not-retryable');
  return (wasFoundTransient || report.verdict === 'transient') && !isGoodAnswer(report) && !report.isFinal;
}

/** A poll, a replay or a move to another base costs none. Nor does a retry that a rate limit has given its own delay. */
const costsToken = (report: Report): boolean =>
  !isGoodAnswer(report) && !report.repeatAtOnce && !report.isUnsent && report.delay === undefined;

/** A bucket for each origin, and each route, that has failed lately. One without a bucket is healthy. */
class RetryBudget implements TurnWrapper {
  private readonly buckets = new RecentMap<string, Bucket>();

  constructor(readonly settings: Budget['settings']) {}

  /** Whether nothing has failed lately, so that a success has nothing to record. */
  get isIdle(): boolean {
    return this.buckets.size === 0;
  }

  wrap(turn: Turn, call: Call): Turn {
    if (isExempt(call)) return turn;
    let held: Held | undefined;
    return async () => {
      const retried = call.lastReport;
      const wait = held && (await waitInQueue(call, held));
      if (held && wait === 'give-up') return stopAt(held.report, 'budget');
      held = undefined;

      const startedAt = call.scope.clock.now();
      const silence = this.watchForSilence(call);
      const decision = await turn().finally(silence.stop);
      const { report, delay } = decision;
      const attemptTime = call.scope.clock.now() - startedAt;
      // An attempt that was never sent, or that its caller aborted, shows nothing about the server.
      if (!report.isUnsent && report.stopReason === undefined) {
        const failed = showsFailure(decision);
        if (failed) silence.revoke();
        this.recordAnswer(report, retried, { failed, isFirstAttempt: call.attempts === 1, age: attemptTime });
      }
      if (delay === undefined || !costsToken(report)) return decision;
      const bucket = this.bucketFor(placeOf(report.target));
      if (bucket.admit()) return decision;
      if (wait === 'last-chance') return stopAt(report, 'budget');

      cutBodyInMemory(report);
      held = { bucket, attemptTime, report: await bufferAndClose(report, call) };
      return { ...decision, report: held.report };
    };
  }

  /** `retried` is the report on the attempt before it. */
  private recordAnswer(report: Report, retried: Report | undefined, answer: Answer): void {
    if (this.isIdle && !answer.failed) return;
    const place = placeOf(report.target);
    this.record(place, answer);
    // A hook or an interceptor may send each retry to a backup. Then the first server's retries are worth making.
    const before = retried && placeOf(retried.target);
    if (!answer.failed && before && before.route !== place.route) this.record(before, answer);
  }

  private record({ origin, route }: Place, answer: Answer): void {
    for (const key of new Set([route, origin])) this.recordIn(key, answer);
  }

  /** Silence is not failure, since errors often come at once where successes take seconds. */
  private watchForSilence(call: Call): { stop: Stop; revoke: () => void } {
    let revocations: (() => void)[] = [];
    const { scope, attempts, lastReport } = call;
    const startedAt = scope.clock.now();
    // Otherwise it is still in a queue, or a slow hook has its answer.
    const isUnanswered = () => call.attempts > attempts && call.lastReport === lastReport;
    const alarm = new Alarm(scope.clock, () => {
      const { origin, route } = placeOf(nextTargetOf(call));
      const buckets = [...new Set([route, origin])].flatMap((key) => this.buckets.get(key) ?? []);
      const age = scope.clock.now() - startedAt;
      const timeLeft = 2 * (buckets[0]?.failureTime ?? 0) - age;
      if (timeLeft > 0) alarm.set(timeLeft);
      else if (isUnanswered()) revocations = buckets.map((bucket) => bucket.recordSilence(age));
    });
    alarm.set(SHORTEST_SILENCE);
    return { stop: () => alarm.set(Infinity), revoke: () => revocations.forEach((revoke) => revoke()) };
  }

  /** The bucket that a retry draws on: its origin's, unless its route alone is down. */
  private bucketFor({ origin, route }: Place): Bucket {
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

/**
 * Makes a retry budget, which holds retries back while their server is down. Give it to one client or to several.
 * @example attachRetry(api, { budget: createBudget() });
 */
export function createBudget(options?: BudgetOptions): Budget {
  const defaults = { capacity: 100, ratio: 0.1, maxWait: 5000 };
  return new RetryBudget({
    ...readOptions(defaults, options, { capacity: amount, ratio: amount, maxWait: amount }),
  });
}
