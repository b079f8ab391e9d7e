// Settings that an attempt is dispatched with, but that interceptors and the caller never see.
import axios from 'axios';
import { asRecord, isObject } from '../core/values.js';
import type { Config } from './types.js';

export type Overrides = Record<string, unknown>;

/** Whether a list of transforms is just axios's own. A minifier drops the name, which costs only a little speed. */
export function isDefault(name: 'transformRequest' | 'transformResponse', config: Config): boolean {
  const transforms: unknown = config[name];
  if (!Array.isArray(transforms) || transforms.length !== 1) return false;
  const [transform] = transforms as unknown[];
  // The application may have replaced the default itself.
  return transform === asRecord<0>(axios.defaults[name])[0] && asRecord<'name'>(transform).name === name;
}

/** The parts of a response that judging it needs. */
export type ResponseHead = Readonly<Partial<Record<'status' | 'headers' | 'request' | 'data', unknown>>>;

/** If a transform throws, as `JSON.parse` does on an error page, axios loses the response. This sees it first. */
export function watchResponse(config: Config, onResponse: (response: ResponseHead) => void): Overrides {
  if (isDefault('transformResponse', config) && config.responseType !== 'json') return {};
  function watch(this: unknown, data: unknown, headers: unknown, status: unknown) {
    // Newer axios has the whole response on the config while it transforms.
    const { response } = asRecord<'response'>(this);
    onResponse(isObject(response) ? response : { status, headers, data });
    return data;
  }
  return { transformResponse: [watch, config.transformResponse ?? []].flat() };
}
