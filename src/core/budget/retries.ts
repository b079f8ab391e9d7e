// One call's dealings with its budget. The budget delays retries, and never makes a call give up sooner.
import type { Call } from '../call.js';
import type { Report } from '../report.js';
import { SECOND, TIMER_SLACK } from '../time.js';
import type { Bucket } from './bucket.js';

const NO_TARGET = { origin: '', route: '' };

/** Tells the budget how an attempt ended. Any answer that isn't a transient failure shows that the server is up. */
export function recordAttempt(call: Call, report: Report, transient: boolean): void {
  const { budget } = call.policy;
  const { verdict, healthy } = report;
  const failed = (transient || verdict === 'transient') && !healthy && verdict !== 'outdated';
  if (!budget || (budget.isIdle && !failed)) return;
  const { target = NO_TARGET } = report;
  const answer = { failed, isFirstAttempt: call.attempts === 1, showsLoad: true };
  budget.record(target, answer);
  // A hook or an interceptor may send each retry to a backup. Then the first server's retries are worth making.
  const { retriedTarget } = call;
  if (!failed && retriedTarget && retriedTarget.route !== target.route) budget.record(retriedTarget, answer);
}

/** Asks the budget for a retry. If the retry has to queue, the answer is the bucket that it queues at. */
export function bucketThatHolds(call: Call, report: Report): Bucket | undefined {
  const { budget } = call.policy;
  if (!budget || report.healthy || report.repeatAtOnce || report.pause !== undefined) return undefined;
  const bucket = budget.bucketFor(report.target ?? NO_TARGET);
  return bucket.admit() ? undefined : bucket;
}

/** Queues a retry that is due, and tells whether it may go. `attemptTime` is how long the failed attempt took. */
export async function waitInQueue(
  call: Call,
  bucket: Bucket,
  report: Report,
  attemptTime: number,
): Promise<boolean> {
  if (bucket.admit()) return true;
  // A server may need several attempts of one request, as a cold cache does. To find that out, some calls must get
  // through all their retries, so one that has begun them goes first.
  const goesFirst = call.host.isUrgent === true || call.retriesUsed > 0;
  const waiting = call.scope.child();
  const turn = waiting.wait<boolean>((done) =>
    bucket.join(done.bind(undefined, true), goesFirst ? 'front' : 'back'),
  );
  const sleep = (time: number) => waiting.sleep(time);
  try {
    return await Promise.race([turn, lastChance(call, bucket, report, attemptTime, sleep)]);
  } finally {
    waiting.abort('The wait is over');
  }
}

/** Waits until the call would have made its last attempt without a budget, and tells whether to make one now. */
async function lastChance(
  call: Call,
  bucket: Bucket,
  report: Report,
  attemptTime: number,
  sleep: (time: number) => Promise<void>,
): Promise<boolean> {
  const { scope } = call;
  const { maxWait } = bucket.settings;
  // The next attempt may be a little slower than the last.
  const expectedTime = 1.5 * attemptTime;
  // Under a deadline, leave time for a probe's answer and then for an attempt of our own.
  const roundTrip = Math.min(expectedTime + TIMER_SLACK, SECOND / 2, scope.remaining / 4);
  const timeUntil = (roundTrips: number) => Math.max(0, scope.remaining - roundTrips * roundTrip);
  // `maxWait` includes the wait for that answer.
  const answerTime = Math.min(Math.max(expectedTime, SECOND), maxWait);
  const patientUntil = scope.clock.now() + maxWait - answerTime;

  // First sit out each retry that the call would have made.
  for (let skipped = 1; skipped < call.retriesLeft && timeUntil(2) > 0; skipped += 1) {
    const wait = Math.max(call.backoffAfter(report, call.retriesUsed + 1 + skipped), report.serverWait ?? 0);
    await sleep(Math.min(attemptTime + wait, timeUntil(2)));
  }
  await sleep(Math.min(Math.max(0, patientUntil - scope.clock.now()), timeUntil(2)));

  // What we know of the server may be stale, as when the process has been frozen. Get fresh news first.
  call.hadLastChance = bucket.probe();
  if (call.hadLastChance) return true;
  await sleep(Math.min(answerTime, timeUntil(1)));
  return bucket.isCoping;
}
