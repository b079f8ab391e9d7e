import type { AttemptResult } from './attempt-result.js';
import type { Call } from './call.js';
import { eventFor } from './hooks.js';
import { badValue } from './options.js';
import { DEFAULT_DELAY, type Policy } from './policy.js';
import type { RetryEvent } from './types.js';

const DEFAULT_MAX_DELAY = 30_000;

/**
 * The wait before a retry, which is numbered from 1. `random` is in [0, 1). The event is made on demand, since only
 * a `delay` function reads it.
 */
export function backoff(policy: Policy, retry: number, random: number, event: () => RetryEvent): number {
  const { delay } = policy;
  if (typeof delay === 'number') return exponential(policy, delay, retry, random);

  const answer: unknown = delay(event()) ?? NaN;
  if (typeof answer !== 'number' || answer === Infinity) throw badValue('delay()', 'milliseconds', answer);
  return Number.isNaN(answer) ? exponential(policy, DEFAULT_DELAY, retry, random) : Math.max(0, answer);
}

function exponential({ factor, jitter, maxDelay }: Policy, first: number, retry: number, random: number) {
  // Zero times an overflowed power would be NaN.
  if (first === 0) return 0;
  const cap = maxDelay ?? Math.max(DEFAULT_MAX_DELAY, first);
  const nominal = Math.min(first * factor ** (retry - 1), cap);
  const low = nominal * (1 - jitter);
  // Capping the range, not the draw, keeps waits at the cap spread.
  const high = Math.min(nominal * (1 + jitter), cap);
  return low + Math.floor((high - low) * random);
}

/** The server's wait plus up to a tenth, at the default jitter, so that clients don't return together. */
export const spread = ({ jitter }: Policy, retryAfter: number, random: number): number =>
  retryAfter + Math.floor((retryAfter * jitter * random) / 5);

export const retriesLeft = ({ policy, retriesUsed }: Call): number => policy.retries - retriesUsed;

/** The backoff that a call would make before any one of its retries, which are numbered from 1. */
export function backoffBefore(
  retry: number,
  call: Call,
  result: AttemptResult,
  random = Math.random(),
): number {
  return backoff(call.policy, retry, random, () => ({ ...eventFor(call, result), attempt: retry }));
}
