import type { HttpCall, HttpReport } from '../../http/call.js';
import { backoffBefore } from '../schedule.js';

/**
 * How long a rate-limit answer pauses its key: the server's wait, or else the backoff. Each further pause in a row
 * lasts at least the next backoff, as a lone call's waits would. A server's wait over `maxRetryAfter` pauses nobody.
 */
export function pauseFor(report: HttpReport, call: HttpCall, pausesInARow: number): number | undefined {
  const { serverWait = 0 } = report;
  if (serverWait > call.policy.maxRetryAfter) return undefined;
  if (serverWait > 0 && pausesInARow === 0) return serverWait;
  return Math.max(serverWait, backoffBefore(pausesInARow + 1, call, report));
}
