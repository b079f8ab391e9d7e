import type { Rule } from '../../core/options.js';
import type { HttpCall } from '../../http/layer.js';
import { absoluteOriginOf, pageOrigin, splitUrl } from '../../http/url.js';

export const originsRule: Rule = {
  accepts: (value) =>
    Array.isArray(value) &&
    value.length > 0 &&
    value.every((url) => /^\s*https?:\/\/[^/\s]/i.test(String(url))),
  expected: "an array of origins, such as ['https://api.example.com']",
};

/** The origins that may see the token on this call. */
export function allowedOrigins(
  given: readonly (string | URL)[] | undefined,
  { host, policy }: HttpCall,
): string[] {
  const listed = given?.map((url) => splitUrl(String(url).trim()).origin);
  const own = host.baseUrl ? absoluteOriginOf(host.baseUrl) : pageOrigin();
  if (!listed && !own) {
    throw new TypeError('refreshAuth needs origins, unless the instance has a baseURL or runs in a page');
  }
  const allowed = listed ?? [own];
  const mirrors = policy.use.flatMap(({ mirrors = [] }) =>
    mirrors.some((origin) => allowed.includes(origin)) ? mirrors : [],
  );
  return [...allowed, ...mirrors];
}
