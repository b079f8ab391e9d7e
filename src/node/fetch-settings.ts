// What an attempt through fetch needs on a server.
import type { AxiosRequestConfig } from 'axios';
import type { RetryState } from '../core/public-types.js';
import { watchFetch } from './fetch-watch.js';

/**
 * In a server component, Next.js answers a repeated GET or HEAD from memory. A signal in the init prevents that, but not
 * if fetch is given a `Request`. `keepalive` always does. On a server it changes nothing else.
 */
export const skipMemo = (method = 'get'): RequestInit | undefined =>
  /^(get|head)$/i.test(method) && !('document' in globalThis) ? { keepalive: true } : undefined;

/** Settings in case axios's adapter is fetch. Watching it takes time, so that is only for a retry or a stream. */
export function fetchSettings(config: AxiosRequestConfig, { attempts }: RetryState): object | undefined {
  if (attempts === 1) return config.responseType === 'stream' ? watchFetch(config) : undefined;
  return { ...watchFetch(config), fetchOptions: { ...config.fetchOptions, ...skipMemo(config.method) } };
}
