// One call's dealings with its budget. The budget delays retries, and never makes a call give up sooner.
import type { Call } from '../../core/call.js';
import type { Report } from '../../core/report.js';
import type { Scope } from '../../core/scope.js';
import { SECOND } from '../../core/time.js';
import { sleep } from '../../core/wait.js';
import { TIMER_SLACK } from '../queue.js';
import { backoffBefore, retriesLeft } from '../schedule.js';
import { waitFor } from '../waiting.js';
import type { Bucket } from './bucket.js';

/** A retry that found no token. */
export interface Held {
  readonly bucket: Bucket;
  /** The attempt that failed. The call ends with it if the server doesn't come back. */
  readonly report: Report;
  readonly attemptTime: number;
}

/** A `last-chance` is an attempt after which the call doesn't queue again. */
type QueueEnding = 'go' | 'last-chance' | 'give-up';

/** Queues a retry that is due. */
export async function waitInQueue(call: Call, held: Held): Promise<QueueEnding> {
  const { bucket } = held;
  if (bucket.admit()) return 'go';
  // A server may need several attempts of one request, as a cold cache does. To find that out, some calls must get
  // through all their retries, so one that has begun them goes first.
  const goesFirst = call.retriesUsed > 1;
  const waiting = call.scope.child();
  const turn = waitFor<QueueEnding>(waiting, (done) =>
    bucket.join(() => done('go'), goesFirst ? 'front' : 'back'),
  );
  try {
    return await Promise.race([turn, sitOutSchedule(call, held, waiting)]);
  } finally {
    waiting.abort('The wait is over');
    waiting.close();
  }
}

/** Waits until the call would have made its last attempt without a budget, and tells whether to make one now. */
async function sitOutSchedule(
  call: Call,
  { bucket, report, attemptTime }: Held,
  waiting: Scope,
): Promise<QueueEnding> {
  const { scope } = call;
  const { maxWait } = bucket.settings;
  // The next attempt may be a little slower than the last.
  const nextAttemptTime = 1.5 * attemptTime;
  // The last thing that the call does is to wait this long for news from a probe. `maxWait` includes that.
  const newsTime = Math.min(Math.max(nextAttemptTime, SECOND), maxWait);
  const probeAt = scope.clock.now() + maxWait - newsTime;
  // Under a deadline, every wait leaves time for some attempts: at first a probe and our own, and then our own.
  const reserve = Math.min(nextAttemptTime + TIMER_SLACK, SECOND / 2, scope.remaining / 4);
  const timeLeaving = (attempts: number) => Math.max(0, scope.remaining - attempts * reserve);

  // First sit out each retry that the call would have made.
  for (let skipped = 1; skipped <= retriesLeft(call) && timeLeaving(2) > 0; skipped += 1) {
    const wait = Math.max(backoffBefore(call.retriesUsed + skipped, call, report), report.serverWait ?? 0);
    await sleep(waiting, Math.min(attemptTime + wait, timeLeaving(2)));
  }
  await sleep(waiting, Math.min(Math.max(0, probeAt - scope.clock.now()), timeLeaving(2)));

  // What we know of the server may be stale, as when the process has been frozen. Get fresh news first.
  if (bucket.probe()) return 'last-chance';
  await sleep(waiting, Math.min(newsTime, timeLeaving(1)));
  return bucket.isDown ? 'give-up' : 'go';
}
