import { fieldsOf } from '../core/values.js';
import type { RetryRequestInit } from './public-types.js';
import type { SavedFetch } from './saved-fetch.js';

export type Init = RequestInit & { duplex?: 'half' };

/** The settings of a `Request`, for when it has to go to another URL and only they can come along. */
const REQUEST_SETTINGS = [
  'method',
  'credentials',
  'cache',
  'redirect',
  'integrity',
  'keepalive',
  'mode',
  'signal',
];

/** The fields of an init. fetch also reads those that are getters of a class, which no loop over it would find. */
export function readInit(init: RetryRequestInit): RetryRequestInit {
  const fields = fieldsOf(init);
  for (const name of [...REQUEST_SETTINGS, 'headers', 'body', 'referrer', 'referrerPolicy', 'duplex']) {
    const isFromClass = name in init && !(name in fields) && !(name in Object.prototype);
    if (isFromClass) Reflect.set(fields, name, Reflect.get(init, name));
  }
  return fields;
}

/** The two arguments for one attempt. `changes` are what this attempt has that the call didn't, and `request` may be a clone. */
export function argumentsFor(
  saved: SavedFetch,
  url: string,
  changes: Init,
  request = saved.request,
): [input: Request | URL | string, init: Init] {
  const init = { ...saved.init, ...changes };
  if (!request) return [saved.isUrlObject ? new URL(url) : url, init];
  const isAsItWas = url === saved.url && Object.keys(init).length === 0 && saved.hasSameHeaders(request);
  if (isAsItWas) return [request, init];

  // An init that has anything in it resets the referrer.
  const { referrer, referrerPolicy } = request;
  const whole = { referrer, referrerPolicy, headers: saved.headers, ...init };
  if (url === saved.url) return [request, whole];
  const settings = Object.fromEntries(
    REQUEST_SETTINGS.map((name) => [name, Reflect.get(request, name) as unknown]),
  );
  // Only the browser can make a navigation.
  if (settings.mode === 'navigate') delete settings.mode;
  return [url, { ...settings, ...whole }];
}
