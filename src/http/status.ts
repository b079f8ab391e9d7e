import type { Outcome, Report } from '../core/report.js';
import { readHeader } from './headers.js';
import { quotaReset, remainingQuota, retryAfter } from './server-wait.js';

/** No real wait header is longer, and the limit bounds the time that parsing takes. */
const LONGEST_HEADER = 1000;

/** What a status and its headers say, taken as a failure: whether it is transient, and how long to wait. */
export function judgeStatus(
  outcome: Outcome,
  status: number,
  headers: unknown,
  statusCodes: readonly number[],
): Report {
  const header = (name: string) => {
    const value = readHeader(headers, name);
    return value.length > LONGEST_HEADER ? '' : value;
  };
  const asked = retryAfter(header);
  const rateLimited =
    status === 429 || (status === 403 && (asked !== undefined || remainingQuota(header) === 0));
  return {
    outcome,
    status,
    verdict:
      statusCodes.includes(status) || (rateLimited && statusCodes.includes(429)) ? 'transient' : 'permanent',
    serverWait: asked ?? (rateLimited ? quotaReset(header) : undefined),
    rateLimited,
  };
}
