// Making axios dispatch a config of ours, with none of the application's interceptors around it.
import axios, { type AxiosInstance } from 'axios';
import { settle, unwrap, type Outcome } from '../../core/attempt-result.js';
import { asRecord, isFunction } from '../../core/values.js';
import type { Config } from '../types.js';
import { CHAIN, patchOf, unsupportedAxios, type Chain } from './patch.js';

/** A config for which axios sends nothing, and resolves. */
export const emptyConfig = (): Config =>
  // axios needs no more of a config than this.
  ({ adapter: () => Promise.resolve({}), headers: {} }) as unknown as Config;

/**
 * Makes a request that runs just these interceptors. It goes round any wrapper of the instance's `request()`, which has seen
 * the call already and may be waiting for it to end. Before axios 1.6.4 there is no way round a wrapper on `Axios.prototype`,
 * which gets a placeholder with this `target`.
 */
export function requestWithChain(
  instance: AxiosInstance,
  chain: Chain,
  target?: Pick<Config, 'method' | 'url'>,
): Promise<unknown> {
  const { _request } = asRecord<'_request'>(instance);
  const placeholder = {
    method: target?.method,
    url: target?.url,
    // A null saves axios the work of merging in the default headers. Without `_request` a wrapper may see this, and not expect a null.
    headers: _request ? null : {},
    // A function, because axios copies any plain object that it merges.
    retry: Object.assign(() => undefined, { [CHAIN]: chain }),
    // If the marker is ever missed, the placeholder must not reach a server.
    adapter: () => Promise.reject(unsupportedAxios()),
  };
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

/** Makes each placeholder's URL unique, or a wrapper that joins equal requests would take one for another. */
let placeholderCount = 0;

/** Has the instance send a config just as it is: with no interceptors, and without its defaults merged in again. */
export function dispatch(instance: AxiosInstance, config: Config): Promise<Outcome> {
  // A wrapper may change the result, or make the request twice. So we give the config once, and take its outcome from
  // inside the chain.
  let isSent = false;
  function giveConfig(): Config {
    if (isSent) return emptyConfig();
    isSent = true;
    return config;
  }
  placeholderCount += 1;
  const target = { method: config.method, url: `${config.url ?? ''}#${placeholderCount}` };

  return new Promise((resolve) => {
    let hasOutcome = false;
    function pass(outcome: Outcome): unknown {
      hasOutcome = true;
      resolve(outcome);
      return unwrap(outcome);
    }
    const chain: Chain = {
      request: [{ fulfilled: giveConfig, synchronous: true }],
      response: [{ fulfilled: (value) => pass({ value }), rejected: (error) => pass({ error }) }],
    };
    // If the chain never got to `pass`, the attempt fails. A response that a wrapper has made up is not this request's.
    void settle(() => requestWithChain(instance, chain, target)).then(({ error }) => {
      if (!hasOutcome) resolve({ error: error ?? unsupportedAxios() });
    });
  });
}
