import type { AttemptResult } from '../core/attempt-result.js';
import { callback, duration, isBetween, listOf, type Rules } from '../core/options.js';
import { readHeader } from './headers.js';
import { parseRetryAfter, quotaReset, remainingQuota } from './retry-after.js';

/** After the standard ones come Cloudflare's, for an origin that is down or slow, and Anthropic's "overloaded". */
export const TRANSIENT_STATUSES = [408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 529, 530];

/** The rules of `NetworkOptions`. */
export const networkRules: Rules = {
  statusCodes: listOf({
    accepts: (code) => Number.isInteger(code) && isBetween(code, 100, 999),
    expected: 'a status such as 503',
  }),
  retryAfter: callback,
  maxRetryAfter: duration,
  waitForOnline: duration,
};

/** What an attempt's response, or its lack of one, says by itself. */
export interface Classification extends Pick<AttemptResult, 'kind' | 'status' | 'code' | 'retryAfter'> {
  /** The response is a 429, or means the same. */
  readonly isRateLimited?: boolean | undefined;
  /** What the server's `x-should-retry` header says. */
  readonly serverAdvice?: boolean | undefined;
}

/** No real wait header is longer, and the limit bounds the time that parsing takes. */
const MAX_HEADER_LENGTH = 1000;

function parseAdvice(value: string): boolean | undefined {
  const word = /^(true|false)\s*(,|$)/i.exec(value)?.[1];
  return word === undefined ? undefined : word.toLowerCase() === 'true';
}

/** What a status and its headers say, taken as a failure: whether it is transient, and how long to wait. */
export function classifyStatus(
  status: number,
  headers: unknown,
  statusCodes: readonly number[],
): Classification {
  const header = (name: string) => {
    const value = readHeader(headers, name);
    return value.length > MAX_HEADER_LENGTH ? '' : value;
  };
  const asked = parseRetryAfter(header);
  // A 5xx can carry quota headers too, but it isn't caused by the quota.
  const isQuotaSpent = status < 500 && remainingQuota(header) === 0;
  // GitHub answers 403 when it limits.
  const isRateLimited = status === 429 || (status === 403 && (asked !== undefined || isQuotaSpent));
  const serverAdvice =
    status >= 400 ? parseAdvice(header('x-should-retry') || header('stripe-should-retry')) : undefined;
  const isListed = statusCodes.includes(status) || (isRateLimited && statusCodes.includes(429));
  return {
    kind: (serverAdvice ?? isListed) ? 'transient' : 'permanent',
    status,
    retryAfter: asked ?? (isRateLimited || isQuotaSpent ? quotaReset(header) : undefined),
    isRateLimited,
    serverAdvice,
  };
}
