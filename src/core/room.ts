// The fourth question, "is there room?", and what happens between a yes and the wait.
import { spread } from './backoff.js';
import { bucketThatHolds, waitInQueue } from './budget/retries.js';
import type { Call } from './call.js';
import { deliver, giveUpOn } from './ending.js';
import { waitOrComeOnline, type Wait } from './offline.js';
import type { Outcome } from './outcome.js';
import type { Report } from './report.js';
import { after, SECOND } from './time.js';
import type { StopReason } from './types.js';

/** The answer to the four questions. A call that ends without a reason has succeeded. */
export type Decision =
  | { readonly kind: 'retry'; readonly delay: number }
  | { readonly kind: 'end'; readonly reason: StopReason | undefined };

/** What the loop does next. */
export type Step =
  { readonly kind: 'wait'; readonly wait: Wait } | { readonly kind: 'end'; readonly outcome: Outcome };

/** How long `onRetry` has to start reading a response that is about to be discarded. */
const HOOK_PATIENCE = SECOND;

export function findRoom(call: Call, report: Report): Decision {
  const { policy, scope } = call;
  const { serverWait = 0, pause } = report;
  if (report.repeatAtOnce) return { kind: 'retry', delay: 0 };
  if (call.retriesLeft <= 0) return { kind: 'end', reason: 'retries-exhausted' };
  if (serverWait > policy.maxRetryAfter) return { kind: 'end', reason: 'retry-after-too-long' };

  const shortest = pause ?? Math.max(call.backoffAfter(report), serverWait);
  if (shortest >= scope.remaining) return { kind: 'end', reason: 'deadline' };
  const preferred = pause ?? Math.max(shortest, spread(policy, serverWait, Math.random()));
  return { kind: 'retry', delay: preferred < scope.remaining ? preferred : shortest };
}

/** Clears the retry with the budget and announces it. A slow hook or the budget can still end the call. */
export async function prepareRetry(call: Call, failed: Report, delay: number): Promise<Step> {
  const { scope } = call;
  const attemptTime = scope.clock.now() - call.attemptStartedAt;
  const bucket = bucketThatHolds(call, failed);
  if (bucket && call.hadLastChance) return giveUp(call, failed, 'budget');
  // A call that the budget holds back may have to deliver this failure, but must not hold a socket until then.
  const report = bucket && failed.shelve ? await failed.shelve(scope) : failed;

  if (call.policy.onRetry) {
    const isDiscarded = !bucket && scope.remaining === Infinity;
    // A hook that stays pending may be waiting for the very socket that an unread response holds.
    const stopTimer = after(isDiscarded ? HOOK_PATIENCE : Infinity, () => {
      report.release?.({ unlessBeingRead: true });
    });
    try {
      await scope.race(call.announceRetry(report, delay));
    } finally {
      stopTimer();
    }
    if (delay >= scope.remaining) return giveUp(call, report, 'deadline');
  }

  const wait = { time: delay, endsWhenOnline: !report.status && 'error' in report.outcome };
  if (bucket) {
    await waitOrComeOnline(scope, wait);
    if (!(await waitInQueue(call, bucket, report, attemptTime))) return giveUp(call, report, 'budget');
  }
  call.countRetry(report, delay);
  report.release?.();
  const isWaitedElsewhere = bucket !== undefined || report.pause !== undefined;
  return { kind: 'wait', wait: isWaitedElsewhere ? { ...wait, time: 0 } : wait };
}

async function giveUp(call: Call, report: Report, reason: StopReason): Promise<Step> {
  await giveUpOn(call, report, reason);
  return { kind: 'end', outcome: deliver(report) };
}
