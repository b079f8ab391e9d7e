import { field } from '../core/options.js';

/** The key under which a plain object holds a header. `name` is in lower case. */
export const findHeader = (headers: object, name: string): string | undefined =>
  Object.keys(headers).find((key) => key.trim().toLowerCase() === name);

/** Reads a header from `Headers`, `AxiosHeaders` or a plain object. An absent one is the empty string. */
export function readHeader(headers: unknown, name: string): string {
  if (!headers) return '';
  const get = field(headers, 'get');
  const value: unknown =
    typeof get === 'function' ? get.call(headers, name) : field(headers, findHeader(headers, name) ?? name);
  return typeof value === 'string' || typeof value === 'number' || Array.isArray(value)
    ? String(value).trim()
    : '';
}
