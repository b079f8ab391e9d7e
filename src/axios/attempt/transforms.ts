// If a transform throws, as `JSON.parse` does on an error page, axios loses the response and its status. So we put a
// transform of ours first, which notes the response.
import { asRecord, isObject } from '../../core/values.js';
import { hasDefaultTransform } from '../config.js';
import type { Config } from '../types.js';

export interface TransformWatch {
  /** Settings to send the attempt with. */
  readonly settings: object;
  /** The response as the adapter gave it, once the attempt has come that far. */
  readonly response: () => object | undefined;
}

/** It returns nothing if none of the config's transforms can throw. */
export function watchTransforms(config: Config): TransformWatch | undefined {
  if (hasDefaultTransform(config, 'transformResponse') && config.responseType !== 'json') return undefined;
  let seen: object | undefined;
  function noteResponse(this: unknown, data: unknown, headers: unknown, status: unknown) {
    // Newer axios has the whole response on the config while it transforms.
    const { response } = asRecord<'response'>(this);
    seen = isObject(response) ? response : { status, headers, data };
    return data;
  }
  const transformResponse = [noteResponse, config.transformResponse ?? []].flat();
  return { settings: { transformResponse }, response: () => seen };
}
