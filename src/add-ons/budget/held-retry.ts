// How long a retry waits for a token. The budget delays retries, and never makes a call give up sooner than it would have.
import type { AttemptResult } from '../../core/attempt-result.js';
import { backoffBefore, retriesLeft } from '../../core/backoff.js';
import type { Call } from '../../core/call.js';
import type { CancelScope } from '../../core/cancel-scope.js';
import { sleep } from '../../core/sleep.js';
import { SECOND } from '../../core/time.js';
import { TIMER_SLACK, waitFor } from '../shared/queue.js';
import type { Bucket } from './bucket.js';

/** A retry that found no token. */
export interface HeldRetry {
  readonly bucket: Bucket;
  /** The attempt that failed. The call ends with it if the server doesn't come back. */
  readonly result: AttemptResult;
  /** How long that attempt took. */
  readonly duration: number;
}

/** A `probe` is sent like any retry, but if it fails the call doesn't queue again. */
type Permission = 'go' | 'probe' | 'give-up';

/** Queues a retry whose own backoff is over. */
export async function waitInQueue(call: Call, held: HeldRetry): Promise<Permission> {
  const { bucket } = held;
  if (bucket.admit()) return 'go';
  // A server may need several attempts of one request, as a cold cache does. To find that out, some calls must get
  // through all their retries, so one that has begun them goes first.
  const place = call.retriesUsed > 1 ? 'front' : 'back';
  const waiting = call.scope.child();
  const woken = waitFor<Permission>(waiting, (done) => bucket.join(() => done('go'), place));
  try {
    return await Promise.race([woken, waitOutRetries(call, held, waiting)]);
  } finally {
    waiting.abort('The wait is over');
    waiting.close();
  }
}

/** Waits until the call would have made its last attempt without a budget, and tells whether to make one now. */
async function waitOutRetries(call: Call, held: HeldRetry, waiting: CancelScope): Promise<Permission> {
  const { bucket, result, duration } = held;
  const { scope } = call;
  const { maxWait } = bucket.settings;
  // The next attempt may be a little slower than the last.
  const nextDuration = 1.5 * duration;
  // The call's last step is to wait this long for the answer to another call's probe. `maxWait` includes that.
  const probeAnswerWait = Math.min(Math.max(nextDuration, SECOND), maxWait);
  const probeAt = scope.clock.now() + maxWait - probeAnswerWait;
  // Under a deadline, every wait leaves time for some attempts: at first a probe and our own, and then only our own.
  // The time kept for each is capped, so that one slow failure or a short deadline doesn't end the wait at once.
  const timePerAttempt = Math.min(nextDuration + TIMER_SLACK, SECOND / 2, scope.remaining / 4);
  const timeBefore = (attempts: number) => Math.max(0, scope.remaining - attempts * timePerAttempt);

  // Sit out each retry that the call has left: its backoff, and the time that its attempt would have taken.
  for (let skipped = 1; skipped <= retriesLeft(call) && timeBefore(2) > 0; skipped += 1) {
    const wait = Math.max(backoffBefore(call.retriesUsed + skipped, call, result), result.retryAfter ?? 0);
    await sleep(waiting, Math.min(duration + wait, timeBefore(2)));
  }
  await sleep(waiting, Math.min(Math.max(0, probeAt - scope.clock.now()), timeBefore(2)));

  // What we know of the server may be stale, as when the process has been suspended. So someone must ask it again.
  if (bucket.takeProbe()) return 'probe';
  await sleep(waiting, Math.min(probeAnswerWait, timeBefore(1)));
  return bucket.isDown ? 'give-up' : 'go';
}
