// How long a server asks us to wait, in all the spellings that real APIs use.
import type { HeaderReader } from './headers.js';

const WAIT_IN_MILLISECONDS = ['retry-after-ms', 'x-ms-retry-after-ms'];
const WAIT_IN_SECONDS_OR_DATE = ['retry-after', 'x-retry-after', 'x-ratelimit-retry-after'];
const QUOTA_PREFIXES = ['ratelimit-', 'x-ratelimit-', 'x-rate-limit-'];

// In this file NaN stands for a value that is absent or malformed.

/** A header sent twice arrives joined by a comma; the first counts. */
const parseNumber = (value: string): number => Number(/^(\d+(\.\d*)?|\.\d+)(?=\s*(,|$))/.exec(value)?.[0]);

function parseDate(value: string): number {
  // `Date.parse` finds a date in almost anything, and takes one without a zone for local time.
  if (!/\d:\d\d:\d\d/.test(value)) return NaN;
  const zoneless = /(:\d\d:\d\d(\.\d+)?| \d{4})$/.test(value);
  return Date.parse(zoneless ? value + (/\dt\d/i.test(value) ? 'Z' : ' GMT') : value);
}

/** Counts from the server's own clock where we can read it, since ours may be wrong. */
function until(time: number, header: HeaderReader): number {
  const sent = parseDate(header('date'));
  return time - (Number.isNaN(sent) ? Date.now() : sent);
}

/** A wait is seconds from now, an epoch time in seconds or milliseconds, or a date. No real wait is 10⁹ seconds long. */
function parseWait(value: string, header: HeaderReader): number {
  const number = parseNumber(value);
  if (number < 1e9) return number * 1000;
  return until((number < 1e12 ? number * 1000 : number) || parseDate(value), header);
}

/**
 * The policies in a `RateLimit` header: `"x";r=0;t=30, "y";r=…`, or the older `remaining=0, reset=30`. Draft 12 renames `r`
 * and `t` to `a` and `w`. Beside a `t`, a `w` is the length of the whole window, so `t` outranks it.
 */
function parsePolicies(header: HeaderReader): [remaining: number, reset: string][] {
  // A name in quotes, or a partition key in base64 between colons, could look like a parameter.
  const value = header('ratelimit').replace(/"[^"]*"|=:[^:]*:|\s/g, '');
  return (/reset=/i.test(value) ? [value] : value.split(',')).map((policy) => [
    Number(/\b(?:r|a|remaining)=(\d+)/i.exec(policy)?.[1]),
    (/\b(?:t|reset)=([^;,]*)/i.exec(policy) ?? /\bw=([^;,]*)/i.exec(policy))?.[1] ?? '',
  ]);
}

/** The least quota that the server says is left; undefined if it doesn't say. */
export const remainingQuota = (header: HeaderReader): number | undefined =>
  [
    ...parsePolicies(header).map(([remaining]) => remaining),
    ...QUOTA_PREFIXES.map((prefix) => parseNumber(header(`${prefix}remaining`))),
  ]
    .filter((remaining) => remaining >= 0)
    .sort((a, b) => a - b)[0];

function firstUsable(waits: number[]): number | undefined {
  const wait = waits.find((candidate) => !Number.isNaN(candidate));
  return wait && Math.min(Math.max(wait, 0), Number.MAX_SAFE_INTEGER);
}

/** The wait that the server names outright, in milliseconds. */
export function parseRetryAfter(header: HeaderReader): number | undefined {
  return firstUsable([
    ...WAIT_IN_MILLISECONDS.map(header).map(parseNumber),
    ...WAIT_IN_SECONDS_OR_DATE.map(header)
      .filter(Boolean)
      .map((value) => parseWait(value, header)),
  ]);
}

/** The wait until a spent quota is renewed, in milliseconds. Of several spent policies, the slowest counts. */
export function quotaReset(header: HeaderReader): number | undefined {
  if (remainingQuota(header)) return undefined;
  return firstUsable([
    ...parsePolicies(header)
      .map(([remaining, reset]) => (remaining ? NaN : parseWait(reset, header)))
      .filter((wait) => !Number.isNaN(wait))
      .sort((a, b) => b - a),
    parseWait(header('x-ratelimit-reset-after'), header),
    ...QUOTA_PREFIXES.map((prefix) => parseWait(header(`${prefix}reset`), header)),
  ]);
}
