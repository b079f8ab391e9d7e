// The servers that may see the token, and whose 401 can cause a refresh.
import { isAbsoluteUrl } from '../../axios/config.js';
import { badValue, setUpError, type Rule } from '../../core/options.js';
import { isFunction } from '../../core/values.js';
import type { HttpCall, UserRequest } from '../../http/call.js';
import type { Target } from '../../http/result.js';
import { addOnsOf } from '../shared/middleware.js';
import { absoluteOriginOf, pageOrigin, splitUrl } from '../shared/url-keys.js';
import type { Settings } from './options.js';

const isOrigin = (url: unknown) => /^\s*https?:\/\/[^/\s]/i.test(String(url));

const EXPECTED = "an array of origins, such as ['https://api.example.com']";

export const originsRule: Rule = {
  accepts: (value) =>
    isFunction(value) || (Array.isArray(value) && value.length > 0 && value.every(isOrigin)),
  expected: `${EXPECTED}, or a function that gives one`,
};

/** What the option `origins` says now. A function's list may have an `undefined` in it, until the user has picked a server. */
export function listedOrigins({ origins }: Settings): string[] | undefined {
  if (!origins) return undefined;
  const answer: unknown = typeof origins === 'function' ? origins() : origins;
  const urls = Array.isArray(answer) ? answer.filter(Boolean) : undefined;
  if (!urls?.every(isOrigin)) throw badValue('origins()', EXPECTED, answer);
  return urls.map((url) => splitUrl(String(url).trim()).origin);
}

export interface Origins {
  readonly includes: (url: string) => boolean;
  /** The same for a request that isn't final. One that has no origin yet may get one from an interceptor. */
  readonly mayInclude: (url: string) => boolean;
}

/**
 * The origins that are allowed now. `listedBefore` is what was listed before a token was read. The user may have picked
 * another server meanwhile, so that token may go only to an origin which is in both lists.
 */
export function originsFor(
  settings: Settings,
  { policy, entryPoint }: Pick<HttpCall, 'policy' | 'entryPoint'>,
  listedBefore?: readonly string[],
): Origins {
  const listed = listedOrigins(settings)?.filter((origin) => listedBefore?.includes(origin) ?? true);
  const baseUrl = entryPoint.name === 'axios' && entryPoint.baseUrl;
  const own = baseUrl ? absoluteOriginOf(baseUrl) : pageOrigin();
  if (!listed && !own) {
    if (settings.token)
      throw setUpError('refreshAuth needs origins, unless the instance has a baseURL or runs in a page');
    // There is no token to protect, and nothing to go by.
    return { includes: () => true, mayInclude: () => true };
  }

  const allowed = listed ?? [own];
  const mirrorsOfAllowed = addOnsOf(policy).flatMap(({ mirrors = [] }) =>
    mirrors.some((mirror) => allowed.includes(mirror)) ? mirrors : [],
  );
  const includes = (url: string) => [...allowed, ...mirrorsOfAllowed].includes(absoluteOriginOf(url));
  return { includes, mayInclude: (url) => includes(url) || absoluteOriginOf(url) === '' };
}

/** Where a request may go. axios before 1.8.2 ignores `allowAbsoluteUrls`, and sends it to an absolute `url` regardless. */
export function urlsOf(call: HttpCall, target: Target, request: UserRequest): string[] {
  const url = String(request.url);
  return call.entryPoint.name === 'axios' && isAbsoluteUrl(url) ? [target.url, url] : [target.url];
}
