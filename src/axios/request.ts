import { field } from '../core/options.js';
import { copy, copyProperties } from '../http/body.js';
import { findHeader, readHeader } from '../http/headers.js';
import { KEY_HEADER } from '../http/idempotency.js';
import { originOf } from '../http/url.js';
import type { Config } from './types.js';

/** A copy that shares nothing that an interceptor or a transform could edit in place. */
export function copyConfig(config: Config): Config {
  const twin: Record<string, unknown> = { ...config };
  for (const key in twin) {
    const value = twin[key];
    if (typeof value === 'object' && value && key !== 'retry' && key !== 'retryState') {
      twin[key] = key === 'headers' ? copyProperties(value) : copy(value);
    }
  }
  // It has every key of `config`, with values of the same types.
  return twin as unknown as Config;
}

/** Makes `target` equal to `source`, for those who know a request by its identity. */
export function overwrite(target: Config, source: Config): Config {
  for (const key of Object.keys(target)) if (!(key in source)) Reflect.deleteProperty(target, key);
  return Object.assign(target, source);
}

/** Where a request goes, without its `params`. It follows axios's `getUri`, which would merge in the defaults. */
export function urlOf({ baseURL, url: path, allowAbsoluteUrls }: Config): string {
  // A `URL` object works in axios, though its typings don't say so.
  const url = String((path as unknown as URL | undefined) ?? '');
  const isAbsolute = /^([a-z][\w+.-]*:)?\/\//i.test(url) && allowAbsoluteUrls !== false;
  return !baseURL || isAbsolute ? url : `${String(baseURL as unknown).replace(/\/$/, '')}/${url.replace(/^\//, '')}`;
}

export const originOfRequest = (config: Config): string => config.socketPath ?? originOf(urlOf(config));

export const readKey = ({ headers }: Config): string => readHeader(headers, KEY_HEADER);

/** Sets the key. An interceptor may have left plain headers, or none, in place of `AxiosHeaders`. */
export function writeKey(config: Config, key: string): Config {
  const headers = field(config, 'headers') ?? {};
  const name = findHeader(headers, KEY_HEADER) ?? 'Idempotency-Key';
  return Object.assign(config, { headers: Object.assign(headers, { [name]: key }) });
}

/** Whether sending leaves the body as it was, so that it needn't be copied beforehand. */
export function sendingSparesBody({ data, transformRequest }: Config): boolean {
  if (typeof data !== 'object' || data === null) return true;
  // axios's own transform only reads. A minifier drops its name, which costs no more than a copy.
  const onlyReads = Array.isArray(transformRequest) && transformRequest.every(({ name }) => name === 'transformRequest');
  return onlyReads && !field(data, 'pipe');
}
