// Reading, copying and editing axios's configs.
import { valueOf, type Outcome } from '../core/outcome.js';
import { isObject, shapeOf } from '../core/values.js';
import { copy, copyLiterals, shallowCopy } from '../http/body/copy.js';
import { HttpTarget } from '../http/url.js';
import type { Config } from './types.js';

const isAbsolute = ({ url = '', allowAbsoluteUrls }: Config) =>
  /^([a-z][\w+.-]*:)?\/\//i.test(url) && allowAbsoluteUrls !== false;

/** Where a request goes, without its `params`. It follows axios's `getUri`, which would merge in the defaults. */
function urlOf(config: Config): string {
  // Either may be a `URL` object, though axios's typings don't say so.
  const base = config.baseURL?.toString();
  const path = config.url?.toString() ?? '';
  if (!base || isAbsolute(config)) return path;
  if (!path) return base;
  // Most URLs have just one slash between the two, and need no work.
  if (!base.endsWith('/') && path.startsWith('/') && path[1] !== '/') return base + path;
  return `${base.replace(/\/+$/, '')}/${path.replace(/^\/+/, '')}`;
}

export const targetOf = (config: Config): HttpTarget =>
  new HttpTarget(config.method ?? 'get', urlOf(config), config.socketPath ?? undefined);

/** Points a config at `url`, which lies under `base`. A relative `url` of its own stays as it is, where it can. */
export function moveTo(config: Config, base: string, url: string): void {
  const path = typeof config.url === 'string' && !isAbsolute(config) ? config.url.replace(/^\/+/, '') : '';
  if (path && url.endsWith(`/${path}`) && url.length - path.length > base.length) {
    config.baseURL = url.slice(0, -path.length - 1);
  } else {
    config.baseURL = base;
    // axios would put a slash before a bare query, and would take what follows two slashes for a host.
    const rest = url.slice(base.length);
    config.url = rest.startsWith('?') || rest.startsWith('//') ? url : rest;
  }
}

/** The headers of a config, which an interceptor may have left without any. */
export function headersOf(config: Config): object {
  if (!isObject(config.headers)) Object.assign(config, { headers: {} });
  return config.headers;
}

const HAS_OWN_PROPERTY = Object.getOwnPropertyDescriptor(Object.prototype, 'hasOwnProperty') ?? {};

/** An empty object shaped like axios's own configs, which it passes to the adapter without copying them. */
const emptyConfig = (): Config =>
  // `Object.create` is typed as returning any.
  Object.defineProperty(Object.create(null), 'hasOwnProperty', HAS_OWN_PROPERTY) as Config;

/** Objects that axios or this package only reads, or that must keep their identity. */
const SETTINGS = new Set([
  ...['retry', 'retryState', 'signal', 'cancelToken'],
  ...['adapter', 'env', 'transitional', 'httpAgent', 'httpsAgent'],
]);

/** The objects that make up the request, besides `data`, `params` and `headers`. */
const REQUEST_PARTS = new Set([
  ...['url', 'baseURL', 'auth', 'proxy', 'fetchOptions'],
  ...['transformRequest', 'transformResponse'],
]);

function copyHeaders(headers: object): object {
  // `AxiosHeaders` has methods, but no state besides its properties. Older axios nests its headers.
  const copied = shallowCopy(headers);
  for (const name of Object.keys(copied)) {
    const value: unknown = Reflect.get(copied, name);
    if (isObject(value)) Reflect.set(copied, name, copy(value));
  }
  return copied;
}

/**
 * A config that can be edited in place without touching `source`. It has no `data` or `params` yet.
 * `sharesOwnObjects` leaves the objects under the application's own keys uncopied.
 */
export function copyConfig(source: Config, sharesOwnObjects: boolean): Config {
  const config = emptyConfig();
  // Any key may be on a config.
  const [from, to] = [source, config] as unknown as [
    Record<PropertyKey, unknown>,
    Record<PropertyKey, unknown>,
  ];
  // An interceptor may have returned a config that inherits its settings.
  for (const key in from) {
    if (key === 'data' || key === 'params') continue;
    const value = from[key];
    if (!isObject(value) || SETTINGS.has(key)) to[key] = value;
    else if (key === 'headers') to[key] = copyHeaders(value);
    else if (REQUEST_PARTS.has(key)) to[key] = copy(value);
    else to[key] = sharesOwnObjects ? value : copyLiterals(value);
  }
  for (const key of Object.getOwnPropertySymbols(from)) to[key] = from[key];
  return config;
}

/** The same config in a new object, with any inherited settings made its own. */
export function flatten(source: object): Config {
  const config = Object.assign(emptyConfig(), source);
  for (const key in source) Reflect.set(config, key, Reflect.get(source, key));
  return config;
}

/** The response of an attempt, whether axios resolved with it or not. */
export const responseOf = (outcome: Outcome): unknown =>
  'error' in outcome ? shapeOf<'response'>(outcome.error).response : outcome.result;

/** The error and the response of an outcome, as far as they carry a config of the call with this `retryState`. */
export const configHoldersOf = (outcome: Outcome, state: unknown): { config: Config }[] =>
  [valueOf(outcome), responseOf(outcome)].filter(
    (holder): holder is { config: Config } =>
      shapeOf<'retryState'>(shapeOf<'config'>(holder).config).retryState === state,
  );
