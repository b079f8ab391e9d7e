// Sending an attempt through the instance, outside the call's own chain.
import axios, { type AxiosInstance } from 'axios';
import { settle, type Outcome } from '../../core/attempt-result.js';
import { asRecord, isFunction } from '../../core/values.js';
import type { Config } from '../types.js';
import { CHAIN, patchOf, unsupportedAxios, type Chain } from './patch.js';

/** A config for which axios sends nothing, and resolves. */
export const emptyConfig = (): Config =>
  // axios needs no more of a config than this.
  ({ adapter: () => Promise.resolve({}), headers: {} }) as unknown as Config;

/**
 * Makes a request that runs just these interceptors. It doesn't go through a wrapper of `request()`, which has seen the call
 * already, and may be waiting for that to end.
 */
export function requestWithChain(instance: AxiosInstance, chain: Chain): Promise<unknown> {
  const placeholder = {
    // A function, because axios copies any plain object that it merges.
    retry: Object.assign(() => undefined, { [CHAIN]: chain }),
    // If the marker is ever missed, the placeholder must not reach a server.
    adapter: () => Promise.reject(unsupportedAxios()),
  };
  const { _request } = asRecord<'_request'>(instance);
  // An instance from `new Axios()` isn't a function.
  const request = [_request, instance, Reflect.get(axios.Axios.prototype, 'request')].find(isFunction);
  // The marker needs the patch, even if the instance has been detached by now.
  const release = patchOf(instance).hold();
  try {
    return Promise.resolve(request?.call(instance, placeholder));
  } finally {
    release();
  }
}

/** Has the instance send a config just as it is: with no interceptors, and without its defaults merged in again. */
export const send = (instance: AxiosInstance, config: Config): Promise<Outcome> =>
  settle(() =>
    requestWithChain(instance, { request: [{ fulfilled: () => config, synchronous: true }], response: [] }),
  );
