import axios from 'axios';
import type { Overrides } from './overrides.js';
import type { SavedValue } from './saved-value.js';
import type { Config } from './types.js';

/** An instance without defaults, because `getUri` would merge their `params` back in. */
function queryOf({ params, paramsSerializer }: Config): string {
  const request: object = { url: '/', params: params as unknown, paramsSerializer };
  return new axios.Axios({}).getUri(request).slice('/?'.length);
}

/** Sees to it, just before an attempt is sent, that no change by the caller to an instance has got into its query. */
export function sealQuery(saved: SavedValue, config: Config): Overrides {
  if (saved.current === undefined || !saved.save().hasInstances) return {};
  const standing = saved.takeBack(config.params);
  if (standing === 'trusted' && saved.sentText !== undefined) return {};
  const text = (saved.sentText ??= queryOf(config));
  return { paramsSerializer: { serialize: () => text } };
}
