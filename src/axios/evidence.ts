import type { AxiosInstance } from 'axios';
import { text } from '../core/errors.js';
import { field } from '../core/options.js';
import type { Report } from '../core/report.js';
import { isRefusal, neverConnected } from '../http/transport.js';
import type { Config } from './types.js';

/** axios 1.1 names its adapter `httpAdapter`; later ones set `adapterName`. */
const isCustom = (adapter: unknown): boolean =>
  Array.isArray(adapter)
    ? adapter.some(isCustom)
    : typeof adapter === 'function' && !/^http(Adapter)?$/.test(text(adapter, 'adapterName') || adapter.name);

function isOwnUrl(responseUrl: unknown, instance: AxiosInstance, config: Config): boolean {
  try {
    const url = instance.getUri(config).replace(/#.*/s, '');
    // A worker has a location but no document, and React Native has neither.
    const base =
      text(field(globalThis, 'document'), 'baseURI') || text(field(globalThis, 'location'), 'href');
    return responseUrl === url || responseUrl === new URL(url, base || undefined).href;
  } catch {
    return false;
  }
}

/**
 * Whether the server certainly did not apply a request. A failure after a redirect proves nothing about the
 * request before it, so this depends on what the transport's own request object reveals.
 */
export function wasNotApplied(
  instance: AxiosInstance,
  config: Config,
  adapter: unknown,
  request: unknown,
  { status, outcome }: Report,
): boolean {
  const custom = isCustom(adapter);
  if (!(status ? isRefusal(status) : !custom && neverConnected(outcome.error))) return false;

  const responseUrl = field(request, 'responseURL');
  if (responseUrl !== undefined) return !!status && isOwnUrl(responseUrl, instance, config);

  const redirectMode = text(request, 'redirect');
  if (redirectMode) return redirectMode !== 'follow';

  // follow-redirects keeps its count on the request of a connection error, and under that of a response.
  const redirects = field(field(request, '_redirectable') ?? request, '_redirectCount');
  if (redirects !== undefined) return redirects === 0;

  // Node's own request follows no redirects, but a custom transport might.
  return custom || (!!request && !config.transport);
}
