import { badValue } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { tagOf } from '../../core/values.js';

/** A token is refreshed this long before it expires, so that it doesn't expire on its way to the server. */
const MARGIN = 10 * SECOND;
/** As milliseconds this is in 1973, and as seconds it is after the year 5000. So a smaller number is seconds. */
const MIN_MILLISECONDS = 1e11;

/** The time that `expiresAt()` means, in milliseconds; `NaN` if it is unknown. Storage gives a number or a date back as text. */
function parseExpiry(answer: unknown): number {
  if (answer === undefined || answer === null || answer === '') return NaN;
  if (tagOf(answer) === '[object Date]') return Number(answer);
  const number = typeof answer === 'string' && /^\s*[\d.]+\s*$/.test(answer) ? Number(answer) : answer;
  if (typeof number === 'number') return number < MIN_MILLISECONDS ? number * SECOND : number;
  const date = typeof answer === 'string' ? Date.parse(answer) : NaN;
  if (Number.isNaN(date)) throw badValue('expiresAt()', 'a Date, a time since 1970, or undefined', answer);
  return date;
}

export const isDue = (expiry: unknown): boolean => parseExpiry(expiry) - MARGIN <= Date.now();
