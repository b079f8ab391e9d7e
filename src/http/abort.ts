// What an abort needs from the transports, beyond the call's own cancel scope.
import type { Outcome } from '../core/attempt-result.js';
import type { CancelScope, Signal } from '../core/cancel-scope.js';
import { onAbort } from '../core/listen.js';
import { after, type Dispose } from '../core/time.js';
import type { Stream } from './streams.js';

/** This class is newer than ES2020. React Native and Safari before 14.1 lack it. */
declare const FinalizationRegistry:
  | (new (onCollected: (dispose: Dispose) => void) => { register(target: object, dispose: Dispose): void })
  | undefined;

let unlinkWhenCollected: InstanceType<NonNullable<typeof FinalizationRegistry>> | undefined;

/** Each `AbortSignal.any` leaks a few bytes on its source in Node 20, so we make only one for each caller's signal. */
const followers = new WeakMap<Signal, Signal>();

/** A signal that aborts with this one, so that the caller's own keeps no listener of ours after the call. */
function followerOf(signal: Signal): Signal {
  if (!(signal instanceof AbortSignal && 'any' in AbortSignal)) return signal;
  const follower = followers.get(signal) ?? AbortSignal.any([signal]);
  followers.set(signal, follower);
  return follower;
}

/** It stands out here because a closure made in `keepAbortLinked` could keep the stream alive. */
const unlink = (stop: Dispose) => stop();

/**
 * Keeps the caller's signal able to abort a delivered stream after its call has ended, when the attempt ran on
 * its own scope's signal. A web stream doesn't announce its end, so the link goes when the stream is collected.
 */
export function keepAbortLinked(stream: Stream, attempt: CancelScope, signal: Signal | undefined): void {
  if (!signal) return;
  const stop = onAbort(followerOf(signal), () => attempt.abort(signal.reason));
  stream.on?.('close', stop);
  if (typeof FinalizationRegistry === 'undefined') return;
  (unlinkWhenCollected ??= new FinalizationRegistry(unlink)).register(stream, stop);
}

/**
 * The error that a transport gives for an aborted request, which says more than one of ours could. A transport that
 * obeys its signal fails at once. One that ignores it must not hold the call up, so then there is no error.
 */
export function errorWithinTick(aborted: Promise<Outcome>): Promise<unknown> {
  return new Promise((resolve) => {
    const stopTimer = after(0, () => resolve(undefined));
    void aborted.then(({ error }) => {
      stopTimer();
      resolve(error);
    });
  });
}
