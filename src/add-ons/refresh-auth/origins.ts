import { isAbsoluteUrl } from '../../axios/config.js';
import { setUpError, type Rule } from '../../core/options.js';
import type { HttpCall, UserRequest } from '../../http/call.js';
import type { Target } from '../../http/result.js';
import { addOnsOf } from '../shared/middleware.js';
import { absoluteOriginOf, pageOrigin, splitUrl } from '../shared/url-keys.js';
import type { Settings } from './options.js';

export const originsRule: Rule = {
  accepts: (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((url) => /^\s*https?:\/\/[^/\s]/i.test(String(url))),
  expected: "an array of origins, such as ['https://api.example.com']",
};

/** The servers that may see the token, and whose 401 can cause a refresh. */
export interface Origins {
  readonly includes: (url: string) => boolean;
  /** The same for a request that isn't final. One that has no origin yet may get one from an interceptor. */
  readonly mayInclude: (url: string) => boolean;
}

/** What the allowed origins of a call depend on. */
type OriginSources = Pick<HttpCall, 'policy' | 'entryPoint'>;

/** The allowed origins on one call; `undefined` for any, where there is no token to protect and nothing to go by. */
function listOrigins(
  { origins, token }: Settings,
  { policy, entryPoint }: OriginSources,
): string[] | undefined {
  const listed = origins?.map((url) => splitUrl(String(url).trim()).origin);

  const baseUrl = entryPoint.name === 'axios' && entryPoint.baseUrl;
  const own = baseUrl ? absoluteOriginOf(baseUrl) : pageOrigin();
  if (!listed && !own) {
    if (!token) return undefined;
    throw setUpError('refreshAuth needs origins, unless the instance has a baseURL or runs in a page');
  }
  const allowed = listed ?? [own];
  const mirrorsOfAllowed = addOnsOf(policy).flatMap(({ mirrors = [] }) =>
    mirrors.some((mirror) => allowed.includes(mirror)) ? mirrors : [],
  );
  return [...allowed, ...mirrorsOfAllowed];
}

export function originsFor(settings: Settings, sources: OriginSources): Origins {
  // It is made on demand, so that its error ends the call like any other.
  let allowed: string[] | undefined;
  function includes(url: string): boolean {
    allowed ??= listOrigins(settings, sources);
    return !allowed || allowed.includes(absoluteOriginOf(url));
  }
  return { includes, mayInclude: (url) => includes(url) || absoluteOriginOf(url) === '' };
}

/** Where a request may go. axios before 1.8.2 ignores `allowAbsoluteUrls`, and sends it to an absolute `url` regardless. */
export function urlsOf(call: HttpCall, target: Target, request: UserRequest): string[] {
  const url = String(request.url);
  return call.entryPoint.name === 'axios' && isAbsoluteUrl(url) ? [target.url, url] : [target.url];
}
