import { onAbort } from './listen.js';
import type { Stop } from './time.js';

let links: FinalizationRegistry<Stop> | undefined;

function unlink(stop: Stop): void {
  stop();
}

/**
 * Keeps the caller's signal able to abort a delivered stream after the call has ended, when the attempt ran on
 * a controller of ours. A web stream doesn't announce its end, so the link puts no listener on the signal itself
 * and goes when the stream is collected.
 */
export function outlive(stream: unknown, controller: AbortController | undefined, signal: unknown): void {
  if (typeof stream !== 'object' || !stream || !controller) return;
  // React Native lacks `AbortSignal.any`, and has no use for it: its responses arrive whole.
  if (!(signal instanceof AbortSignal && 'any' in AbortSignal)) return;
  const stop = onAbort(AbortSignal.any([signal]), () => {
    controller.abort(signal.reason);
  });
  (links ??= new FinalizationRegistry(unlink)).register(stream, stop);
}
