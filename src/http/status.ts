import { isBetween, type Rule } from '../core/options.js';
import type { Report } from '../core/report.js';
import { readHeader } from './headers.js';
import { quotaReset, remainingQuota, retryAfter } from './server-wait.js';

/** After the standard ones come Cloudflare's, for an origin that is down or slow, and Anthropic's "overloaded". */
export const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 529];

export const statusCodesRule: Rule = {
  accepts: (value) =>
    Array.isArray(value) && value.every((code) => Number.isInteger(code) && isBetween(code, 100, 999)),
  expected: 'an array of HTTP statuses',
};

/** What an attempt's answer, or its lack of one, says by itself. */
export interface Judgement extends Pick<
  Report,
  'verdict' | 'status' | 'code' | 'serverWait' | 'isRateLimited'
> {
  /** The server's own word on whether to retry. */
  readonly serverAdvice?: boolean | undefined;
}

/** Whether a status says that the last hop was turned away unprocessed. */
export const isRefusal = (status: number): boolean => status >= 400 && status < 500 && status !== 408;

/** No real wait header is longer, and the limit bounds the time that parsing takes. */
const LONGEST_HEADER = 1000;

function parseAdvice(value: string): boolean | undefined {
  const word = /^(true|false)\s*(,|$)/i.exec(value)?.[1];
  return word === undefined ? undefined : word.toLowerCase() === 'true';
}

/** What a status and its headers say, taken as a failure: whether it is transient, and how long to wait. */
export function judgeStatus(status: number, headers: unknown, statusCodes: readonly number[]): Judgement {
  const header = (name: string) => {
    const value = readHeader(headers, name);
    return value.length > LONGEST_HEADER ? '' : value;
  };
  const asked = retryAfter(header);
  // A server that is failing has other troubles than our quota.
  const isQuotaSpent = status < 500 && remainingQuota(header) === 0;
  // GitHub answers 403 when it limits.
  const isRateLimited = status === 429 || (status === 403 && (asked !== undefined || isQuotaSpent));
  const serverAdvice =
    status >= 400 ? parseAdvice(header('x-should-retry') || header('stripe-should-retry')) : undefined;
  const isListed = statusCodes.includes(status) || (isRateLimited && statusCodes.includes(429));
  return {
    verdict: (serverAdvice ?? isListed) ? 'transient' : 'permanent',
    status,
    serverWait: asked ?? (isRateLimited || isQuotaSpent ? quotaReset(header) : undefined),
    isRateLimited,
    serverAdvice,
  };
}
