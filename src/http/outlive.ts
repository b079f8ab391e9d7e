import { onAbort } from '../core/listen.js';
import type { Scope, Signal } from '../core/scope.js';
import type { Stop } from '../core/time.js';
import type { Stream } from './streams.js';

/** It is made on demand, because React Native has no such class, and no streams either. */
let unlinkWhenCollected: FinalizationRegistry<Stop> | undefined;

/** One follower for each of the callers' signals. On Node, every `AbortSignal.any` leaves a trace on its source. */
const followers = new WeakMap<Signal, Signal>();

/** A signal that aborts with this one, and takes our listener in its place. A polyfilled signal can't have one. */
function followerOf(signal: Signal): Signal {
  if (!(signal instanceof AbortSignal && 'any' in AbortSignal)) return signal;
  const follower = followers.get(signal) ?? AbortSignal.any([signal]);
  followers.set(signal, follower);
  return follower;
}

/** A closure made in `outlive` could keep the stream alive. */
const unlink = (stop: Stop) => stop();

/**
 * Keeps the caller's signal able to abort a delivered stream after its call has ended, when the attempt ran on
 * its own scope's signal. A web stream doesn't announce its end, so the link goes when the stream is collected.
 */
export function outlive(stream: Stream, attempt: Scope, signal: Signal | undefined): void {
  if (!signal) return;
  const stop = onAbort(followerOf(signal), () => attempt.abort(signal.reason));
  (unlinkWhenCollected ??= new FinalizationRegistry(unlink)).register(stream, stop);
  stream.on?.('close', stop);
}
