import type { Rule } from '../../core/options.js';
import type { HttpCall } from '../../http/call.js';
import { mirrorsOf } from '../mirrors.js';
import { absoluteOriginOf, pageOrigin, splitUrl } from '../places.js';
import { axiosInstanceOf } from '../transport.js';
import type { Settings } from './identity.js';

export const originsRule: Rule = {
  accepts: (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((url) => /^\s*https?:\/\/[^/\s]/i.test(String(url))),
  expected: "an array of origins, such as ['https://api.example.com']",
};

/** The servers that may see the token, and whose refusal can cause a refresh. */
export interface Origins {
  includes(url: string): boolean;
  /** The same for a request that isn't final. One that has no origin yet may get one from an interceptor. */
  mayInclude(url: string): boolean;
}

/** The allowed origins on one call; `undefined` for any, where there is no token to protect and nothing to go by. */
function listOrigins({ origins, token }: Settings, call: HttpCall): string[] | undefined {
  const listed = origins?.map((url) => splitUrl(String(url).trim()).origin);
  // It may be a `URL` object, though axios's typings don't say so.
  const baseUrl = axiosInstanceOf(call)?.defaults.baseURL?.toString();
  const own = baseUrl ? absoluteOriginOf(baseUrl) : pageOrigin();
  if (!listed && !own) {
    if (!token) return undefined;
    throw new TypeError('refreshAuth needs origins, unless the instance has a baseURL or runs in a page');
  }
  const allowed = listed ?? [own];
  return [...allowed, ...mirrorsOf(allowed, call)];
}

export function originsFor(settings: Settings, call: HttpCall): Origins {
  // It is made during the first attempt, so that its error ends the call like any other.
  let allowed: string[] | undefined;
  function includes(url: string): boolean {
    allowed ??= listOrigins(settings, call);
    return !allowed || allowed.includes(absoluteOriginOf(url));
  }
  return { includes, mayInclude: (url) => includes(url) || absoluteOriginOf(url) === '' };
}
