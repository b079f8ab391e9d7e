// Reading and copying axios's configs.
import axios, { type AxiosInstance } from 'axios';
import { hasFailed, type Outcome } from '../core/attempt-result.js';
import type { RetryState } from '../core/types.js';
import {
  asRecord,
  copyFields,
  getProperty,
  isLiteral,
  isObject,
  setHidden,
  tryOrUndefined,
} from '../core/values.js';
import { cloneData, deepClone, shallowClone } from '../http/clone.js';
import type { Target } from '../http/result.js';
import type { Config } from './types.js';

/** Whether axios takes a `url` for a whole URL, and not for a path. */
export const isAbsoluteUrl = (url = ''): boolean => /^([a-z][\w+.-]*:)?\/\//i.test(url);

export const ignoresBaseUrl = ({ url, allowAbsoluteUrls }: Config): boolean =>
  allowAbsoluteUrls !== false && isAbsoluteUrl(url);

/** Where a request goes, without its `params`. It follows axios's `getUri`, which would merge in the defaults. */
function urlOf(config: Config): string {
  // Either may be a `URL` object, though axios's typings don't say so.
  const base = config.baseURL?.toString();
  const path = config.url?.toString() ?? '';
  if (!base || ignoresBaseUrl(config)) return path;
  return path ? `${base.replace(/\/+$/, '')}/${path.replace(/^\/+/, '')}` : base;
}

/** A request's URL with its query, unless a serializer throws. `getUri` copies what it is given, so it gets no body. */
export const fullUrlOf = (instance: AxiosInstance, config: Config): string | undefined =>
  tryOrUndefined(() => instance.getUri({ ...config, data: undefined }));

export const targetOf = (config: Config): Target => ({
  method: config.method ?? 'get',
  url: urlOf(config),
  socketPath: config.socketPath ?? undefined,
});

/** axios's own configs have no prototype either, but do offer this method. */
function withHasOwnProperty(settings: object): Config & Record<PropertyKey, unknown> {
  setHidden(settings, 'hasOwnProperty', Reflect.get(Object.prototype, 'hasOwnProperty'));
  // It is trusted to be a config, as axios trusts it.
  return settings as Config & Record<PropertyKey, unknown>;
}

/**
 * A config's settings in an object like axios's own, which inherits nothing and can be edited. An interceptor may
 * return one that is frozen, or that inherits its settings.
 */
export function flatten(source: object): Config {
  const config = withHasOwnProperty(copyFields(source));
  for (const key of Object.getOwnPropertySymbols(source)) Reflect.set(config, key, Reflect.get(source, key));
  return config;
}

/** A config as it is, if it is like axios's own, and otherwise a copy that is. */
export const asFlat = (config: Config): Config =>
  Reflect.getPrototypeOf(config) || !Object.isExtensible(config) ? flatten(config) : config;

/** Objects that axios or this package only reads, or that must keep their identity. */
const SETTINGS = ['retry', 'retryState', 'signal', 'cancelToken', 'adapter', 'env', 'transitional'];

/** The objects that make up the request, besides `data`, `params` and `headers`. */
export const REQUEST_PARTS: readonly string[] = ['url', 'baseURL', 'auth', 'proxy', 'fetchOptions'];

/** `AxiosHeaders` has methods, but no state besides its properties. A value may be a list, and older axios nests. */
function copyHeaders(headers: object): object {
  const copy = shallowClone(headers);
  for (const [name, value] of Object.entries(copy))
    if (isObject(value)) Reflect.set(copy, name, cloneData(value));
  return copy;
}

function copySetting(key: string, value: object, sharesOwnObjects: boolean): unknown {
  if (key === 'headers') return copyHeaders(value);
  if (SETTINGS.includes(key)) return value;
  if (key.startsWith('transformRe') && Array.isArray(value)) return value.slice();
  if (REQUEST_PARTS.includes(key)) return cloneData(value);
  return sharesOwnObjects ? value : deepClone(value, isLiteral).copy;
}

/**
 * A config that can be edited in place without touching `source`. It has no `data` or `params` yet.
 * `sharesOwnObjects` leaves the objects under the application's own keys uncopied.
 */
export function copyConfig(source: Config, sharesOwnObjects: boolean): Config {
  const config = withHasOwnProperty(Object.create(null) as object);
  for (const key of Object.keys(source)) {
    if (key === 'data' || key === 'params') continue;
    const value: unknown = Reflect.get(source, key);
    config[key] = isObject(value) ? copySetting(key, value, sharesOwnObjects) : value;
  }
  for (const key of Object.getOwnPropertySymbols(source)) config[key] = Reflect.get(source, key);
  return config;
}

/** The response of an attempt, whether axios resolved with it or not. */
export const responseOf = (outcome: Outcome): unknown =>
  hasFailed(outcome) ? getProperty(outcome.error, 'response') : outcome.value;

/** The error and the response of an outcome, as far as they carry a config with this `retryState`. */
export function configHoldersOf(outcome: Outcome, state: RetryState): { config: Config }[] {
  const holders = hasFailed(outcome) ? [outcome.error, responseOf(outcome)] : [outcome.value];
  return holders.filter(
    (holder): holder is { config: Config } =>
      asRecord<'retryState'>(getProperty(holder, 'config')).retryState === state,
  );
}

/** For each of axios's two default transforms, a setting that it reads. */
const SETTING_IN_SOURCE = { transformRequest: 'formSerializer', transformResponse: 'forcedJSONParsing' };

/** The transforms that we have found to be axios's own. Searching a function's source for every request would be slow. */
const knownDefaults = new Set();

/** Whether a config's transforms are just axios's own. */
export function hasDefaultTransform(config: Config, name: keyof typeof SETTING_IN_SOURCE): boolean {
  const transforms: unknown = config[name];
  if (!Array.isArray(transforms) || transforms.length !== 1) return false;
  const [transform] = transforms as unknown[];
  if (knownDefaults.has(transform)) return true;
  // The application may have replaced the default itself. A minifier drops a function's name, so we go by its source.
  const isDefault =
    transform === asRecord<0>(axios.defaults[name])[0] && String(transform).includes(SETTING_IN_SOURCE[name]);
  if (isDefault) knownDefaults.add(transform);
  return isDefault;
}
