import axios from 'axios';
import { field } from '../core/options.js';
import { copy, copyProperties, isObject, shallowCopy } from '../http/body.js';
import { readHeader } from '../http/headers.js';
import type { Config } from './types.js';

/** The parts of a config that make up the request. Any other object on it is a setting, or the application's. */
const REQUEST_PART = /^(data|params|auth|proxy|fetchOptions|transformRe\w+)$/;

const OWN_PROPERTY = { value: field({}, 'hasOwnProperty'), writable: true, configurable: true };

/**
 * Fills `target` with a copy that shares nothing that an interceptor or a transform could edit in place. With
 * `hasLater`, the application's own objects are shared after all, since a later interceptor may know them by identity.
 */
export function copyConfig(
  source: Config,
  target: Record<PropertyKey, unknown>,
  hasLater: boolean,
  note?: Note,
): Config {
  const copies = new Map();
  for (const key of Object.keys(source)) {
    const value = field(note && key in note ? note : source, key);
    if (!isObject(value) || key === 'retry' || key === 'retryState') target[key] = value;
    else if (key === 'headers') target[key] = copyProperties(value, copies);
    else target[key] = hasLater && !REQUEST_PART.test(key) ? value : copy(value, copies);
  }
  for (const key of Object.getOwnPropertySymbols(source)) target[key] = field(source, key);
  if (note?.adapter) target.adapter = note.adapter;
  // It now has every key of `source`, with values of the same types.
  return target as unknown as Config;
}

/**
 * Makes `reused`, or else a new object, a copy of `source`. A new one is shaped like axios's own configs, which
 * axios passes to the adapter as they are.
 */
export function refill(reused: Config | undefined, source: Config): Config {
  // `Object.create` is typed as returning any.
  const target = (reused ?? Object.create(null, { hasOwnProperty: OWN_PROPERTY })) as Record<string, unknown>;
  for (const key in reused) if (!(key in source)) Reflect.deleteProperty(target, key);
  return copyConfig(source, target, !!reused);
}

/** What sending overwrites or a mock deletes, and what the caller may still edit. It costs far less than a copy. */
export type Note = Record<'adapter' | 'data' | 'params' | 'headers', unknown>;

export const takeNote = ({ adapter, data, params, headers }: Config): Note => ({
  adapter,
  data,
  params: isObject(params) ? copy(params) : params,
  headers: shallowCopy(headers),
});

/** Whether a note is enough to rebuild the request: its body is opaque, or axios's own transform makes JSON of it. */
export function noteSuffices({ data, headers, transformRequest }: Config): boolean {
  if (!isObject(data)) return true;
  const [transform, another] = [transformRequest].flat();
  // The application may have replaced the default itself. A minifier drops the name, which costs only a copy.
  const isDefault =
    !another &&
    transform === field(axios.defaults.transformRequest, 0) &&
    transform?.name === 'transformRequest';
  return isDefault && !field(data, 'append') && !/form/i.test(readHeader(headers, 'content-type'));
}

/** axios doesn't copy the objects inside arrays. If the caller has edited one since, the body is what was sent. */
export function withSentBody(note: Note, sent: unknown): Note {
  const edited = typeof sent === 'string' && isObject(note.data) && JSON.stringify(note.data) !== sent;
  return edited ? { ...note, data: JSON.parse(sent) } : note;
}
