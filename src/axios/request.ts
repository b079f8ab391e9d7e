import { field } from '../core/options.js';
import { readHeader } from '../http/headers.js';
import { KEY_HEADER, setKey } from '../http/idempotency.js';
import type { HttpPolicy } from '../http/options.js';
import { originOf } from '../http/url.js';
import type { Config } from './types.js';

/** Where a request goes, without its `params`. It follows axios's `getUri`, which would merge in the defaults. */
export function urlOf({ baseURL = '', url = '', allowAbsoluteUrls }: Config): string {
  // Either may be a `URL` object, though axios's typings don't say so.
  const [base, path] = [baseURL, url].map(String) as [string, string];
  const isAbsolute = /^([a-z][\w+.-]*:)?\/\//i.test(path) && allowAbsoluteUrls !== false;
  return !baseURL || isAbsolute ? path : `${base.replace(/\/$/, '')}/${path.replace(/^\//, '')}`;
}

export const originOfRequest = (config: Config): string => config.socketPath ?? originOf(urlOf(config));

export const rateLimitKey = ({ shareRateLimit }: HttpPolicy, config: Config): unknown =>
  typeof shareRateLimit === 'function' ? shareRateLimit(config) : originOfRequest(config);

export const readKey = ({ headers }: Config): string => readHeader(headers, KEY_HEADER);

/** Sets the key. An interceptor may have left plain headers, or none, in place of `AxiosHeaders`. */
export function writeKey(config: Config, key: string): Config {
  return Object.assign(config, { headers: setKey(field(config, 'headers') ?? {}, key) });
}
