import { field } from '../core/options.js';
import { copy, copyProperties } from '../http/body.js';
import { findHeader, readHeader } from '../http/headers.js';
import { KEY_HEADER } from '../http/idempotency.js';
import { originOf } from '../http/url.js';
import type { Config } from './types.js';

const OWN_PROPERTY = { value: field({}, 'hasOwnProperty'), writable: true, configurable: true };

/** What sending a request overwrites or, in the case of a mock's `adapter`, deletes. */
export type Note = Record<'adapter' | 'data', unknown> & { headers?: object };

export const noteOf = ({ adapter, data }: Config): Note => ({ adapter, data });

/** Fills `target` with a copy that shares nothing that an interceptor or a transform could edit in place. */
export function copyConfig(source: Config, target: Record<PropertyKey, unknown>, note?: Note): Config {
  const copies = new Map();
  for (const key of Object.keys(source)) {
    const value = field(note && key in note ? note : source, key);
    const shared = typeof value !== 'object' || !value || key === 'retry' || key === 'retryState';
    target[key] = shared ? value : key === 'headers' ? copyProperties(value, copies) : copy(value, copies);
  }
  for (const key of Object.getOwnPropertySymbols(source)) target[key] = field(source, key);
  if (note?.adapter) target.adapter = note.adapter;
  // It now has every key of `source`, with values of the same types.
  return target as unknown as Config;
}

/**
 * Makes `reused`, or else a new object, a copy of `source`. A new one is shaped like axios's own configs, which
 * axios passes to the adapter as they are.
 */
export function refill(reused: Config | undefined, source: Config): Config {
  // `Object.create` is typed as returning any.
  const target = (reused ?? Object.create(null, { hasOwnProperty: OWN_PROPERTY })) as Record<string, unknown>;
  for (const key in reused) if (!(key in source)) Reflect.deleteProperty(target, key);
  return copyConfig(source, target);
}

/** Where a request goes, without its `params`. It follows axios's `getUri`, which would merge in the defaults. */
export function urlOf({ baseURL, url: path, allowAbsoluteUrls }: Config): string {
  // A `URL` object works in axios, though its typings don't say so.
  const url = String((path as unknown as URL | undefined) ?? '');
  const isAbsolute = /^([a-z][\w+.-]*:)?\/\//i.test(url) && allowAbsoluteUrls !== false;
  return !baseURL || isAbsolute
    ? url
    : `${String(baseURL as unknown).replace(/\/$/, '')}/${url.replace(/^\//, '')}`;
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
  const onlyReads =
    Array.isArray(transformRequest) && transformRequest.every(({ name }) => name === 'transformRequest');
  return onlyReads && !field(data, 'pipe');
}
