// axios transforms the body on a copy of our config, and shows us that copy only on a response or on an error of its own.
// A timeout of ours has neither, and nor has the error of a custom adapter or of a transform. So we add a transform
// at each end, which notes what passes through it.
import { asRecord, isObject } from '../../core/values.js';
import { hasDefaultTransform } from '../config.js';
import type { Config } from '../types.js';

export interface TransformWatch {
  /** Settings to send the attempt with. */
  readonly settings: object;
  /** The body as the adapter got it, and the response as the adapter gave it, once the attempt has come that far. */
  readonly seen: { readonly body: unknown; readonly response: object | undefined };
}

/** It watches a body that is an object, and a response whose transforms can throw, as `JSON.parse` does on an error page. */
export function watchTransforms(config: Config): TransformWatch | undefined {
  const watchesBody = isObject(config.data);
  const watchesResponse = !hasDefaultTransform(config, 'transformResponse') || config.responseType === 'json';
  if (!watchesBody && !watchesResponse) return undefined;

  const seen: { body: unknown; response: object | undefined } = { body: undefined, response: undefined };
  const noteBody = (data: unknown) => (seen.body = data);
  function noteResponse(this: unknown, data: unknown, headers: unknown, status: unknown) {
    // Newer axios has the whole response on the config while it transforms.
    const { response } = asRecord<'response'>(this);
    seen.response = isObject(response) ? response : { status, headers, data };
    return data;
  }
  const settings = {
    ...(watchesBody && { transformRequest: [config.transformRequest ?? [], noteBody].flat() }),
    ...(watchesResponse && { transformResponse: [noteResponse, config.transformResponse ?? []].flat() }),
  };
  return { settings, seen };
}
