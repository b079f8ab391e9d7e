import { badValue, between, type Policy } from './options.js';
import type { RetryEvent } from './types.js';

/** The wait that the schedule gives after the event's attempt. `random` is in [0, 1). */
export function backoff(
  { delay, factor, jitter, maxDelay }: Policy,
  event: RetryEvent,
  random: number,
): number {
  if (typeof delay === 'function') {
    const wait = delay(event);
    if (!between(0)(wait)) throw badValue('delay()', 'milliseconds from 0', wait);
    return wait;
  }
  const cap = maxDelay ?? Math.max(30_000, delay);
  // Zero times an overflowed power would be NaN.
  const nominal = delay && Math.min(delay * factor ** (event.attempt - 1), cap);
  const low = nominal * (1 - jitter);
  // Capping the range, not the draw, keeps waits at the cap spread.
  const high = Math.min(nominal * (1 + jitter), cap);
  return low + Math.floor((high - low) * random);
}

/** The server's wait plus up to a tenth, at the default jitter, so that clients don't return together. */
export const spread = ({ jitter }: Policy, serverWait: number, random: number): number =>
  serverWait + Math.floor((serverWait * jitter * random) / 5);
