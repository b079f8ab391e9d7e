import { asRecord, isFunction, isObject } from '../core/values.js';

/** Gives a header's trimmed value, or the empty string. `name` is in lower case. */
export type HeaderReader = (name: string) => string;

/** The key under which a plain object, or `AxiosHeaders`, holds a header. `name` is in lower case. */
export const findHeader = (headers: object, name: string): string | undefined =>
  Object.keys(headers).find((key) => key.trim().toLowerCase() === name);

/** Reads a header from `Headers`, `AxiosHeaders` or a plain object. An absent one is the empty string. */
export function readHeader(headers: unknown, name: string): string {
  if (!isObject(headers)) return '';
  const { get } = asRecord<'get'>(headers);
  const value: unknown = isFunction(get)
    ? get.call(headers, name)
    : Reflect.get(headers, findHeader(headers, name) ?? name);
  const isText = typeof value === 'string' || typeof value === 'number' || Array.isArray(value);
  return isText ? String(value).trim() : '';
}

/** Sets a header on a plain object or `AxiosHeaders`, under the spelling that it already has. */
export function setHeaderField(headers: object, name: string, value: string): void {
  Reflect.set(headers, findHeader(headers, name.toLowerCase()) ?? name, value);
}

/** Goes by shape, since Jest's jsdom has no such class. */
const isHeaders = (headers: object): headers is Headers => isFunction(asRecord<'append'>(headers).append);

/** Sets a header on those two, or on `Headers`. Without a value, it removes the header. */
export function writeHeader(headers: object, name: string, value: string | undefined): void {
  if (isHeaders(headers)) {
    if (value === undefined) headers.delete(name);
    else headers.set(name, value);
  } else if (value === undefined) {
    Reflect.deleteProperty(headers, findHeader(headers, name.toLowerCase()) ?? name);
  } else {
    setHeaderField(headers, name, value);
  }
}

/** Whether text can be a header's value without adding another header, or being refused by the transport. */
export const isHeaderText = (value: unknown): value is string =>
  typeof value === 'string' && /^[ -~]+$/.test(value) && value.trim() !== '';
