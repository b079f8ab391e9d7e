import { onAbort } from '../core/listen.js';
import type { Scope, Signal } from '../core/scope.js';
import type { Stop } from '../core/time.js';
import type { Stream } from './body/streams.js';

function unlink(stop: Stop): void {
  stop();
}

/**
 * Keeps the caller's signal able to abort a delivered stream after its call has ended, when the attempt ran on
 * its own scope's signal. A web stream doesn't announce its end, so the link goes when the stream is collected.
 */
export function outlive(stream: Stream, attempt: Scope, signal: Signal | undefined): void {
  if (!signal) return;
  // A derived signal puts no listener on the caller's. A polyfilled signal can't have one.
  const canDerive = signal instanceof AbortSignal && 'any' in AbortSignal;
  const link = {
    attempt,
    // A registry that nothing refers to never calls back, so the listener holds it through this object.
    registry: new FinalizationRegistry(unlink),
  };
  const stop = onAbort(canDerive ? AbortSignal.any([signal]) : signal, () => {
    link.attempt.abort(signal.reason);
  });
  link.registry.register(stream, stop);
  stream.on?.('close', stop);
}
