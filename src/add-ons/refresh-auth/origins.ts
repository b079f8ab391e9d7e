import type { Rule } from '../../core/options.js';
import type { HttpCall } from '../../http/call.js';
import { mirrorsOf } from '../mirrors.js';
import { absoluteOriginOf, pageOrigin, splitUrl } from '../places.js';
import { axiosInstanceOf } from '../transport.js';

export const originsRule: Rule = {
  accepts: (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((url) => /^\s*https?:\/\/[^/\s]/i.test(String(url))),
  expected: "an array of origins, such as ['https://api.example.com']",
};

/** The origins that may see the token on this call. */
export function allowedOrigins(given: readonly (string | URL)[] | undefined, call: HttpCall): string[] {
  const listed = given?.map((url) => splitUrl(String(url).trim()).origin);
  // It may be a `URL` object, though axios's typings don't say so.
  const baseUrl = axiosInstanceOf(call)?.defaults.baseURL?.toString();
  const own = baseUrl ? absoluteOriginOf(baseUrl) : pageOrigin();
  if (!listed && !own) {
    throw new TypeError('refreshAuth needs origins, unless the instance has a baseURL or runs in a page');
  }
  const allowed = listed ?? [own];
  return [...allowed, ...mirrorsOf(allowed, call)];
}
