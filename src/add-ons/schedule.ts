import { backoff } from '../core/backoff.js';
import type { Call } from '../core/call.js';
import { eventFor } from '../core/hooks.js';
import type { Report } from '../core/report.js';

export const retriesLeft = ({ policy, retriesUsed }: Call): number => policy.retries - retriesUsed;

/** The backoff that a call would make before any one of its retries, which are numbered from 1. */
export function backoffBefore(retry: number, call: Call, report: Report, random = Math.random()): number {
  return backoff(call.policy, retry, random, () => ({ ...eventFor(call, report), attempt: retry }));
}
