import { field } from '../core/options.js';
import { copy } from '../http/body.js';
import { findHeader, readHeader } from '../http/headers.js';
import { KEY_HEADER, newKey } from '../http/idempotency.js';
import type { HttpPolicy } from '../http/options.js';

/** What fetch makes of its two arguments. */
export interface FetchRequest {
  /** The first argument, if it is a `Request`. */
  request: Request | undefined;
  input: Request | URL | string;
  /** The init for every attempt. */
  init: RequestInit;
  url: string;
  method: string;
  hasKey: boolean;
  signal: AbortSignal | undefined;
  followsRedirects: boolean;
}

/** fetch takes its copy at once, so callers feel free to reuse a buffer or a form. */
function copyBody(body: BodyInit): BodyInit {
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  return body instanceof ArrayBuffer ? body.slice(0) : copy(body);
}

/** Plain headers stay plain, for a wrapper underneath that spreads them. */
const copyHeaders = (headers: HeadersInit) =>
  Symbol.iterator in headers ? new Headers(headers) : { ...headers };

/** Reads fetch's arguments into a form that later edits by the caller can't reach. */
export function readRequest(
  input: Request | URL | string,
  given: RequestInit,
  policy: HttpPolicy,
): FetchRequest {
  const request = typeof field(input, 'url') === 'string' ? (input as Request) : undefined;
  const url = request?.url ?? (input as URL | string).toString();
  const method = given.method ?? request?.method ?? 'GET';
  const init = { ...given };
  if (given.body) init.body = copyBody(given.body);

  const headers = copyHeaders(given.headers ?? request?.headers ?? {});
  const key = !readHeader(headers, KEY_HEADER) && newKey(policy, method);
  if (key && headers instanceof Headers) headers.set(KEY_HEADER, key);
  else if (key) Object.assign(headers, { [findHeader(headers, KEY_HEADER) ?? 'Idempotency-Key']: key });
  if (given.headers ?? key) init.headers = headers;

  return {
    request,
    input: request ?? (typeof input === 'string' ? input : new URL(url)),
    init,
    url,
    method,
    hasKey: !!readHeader(headers, KEY_HEADER),
    // A null signal in the init switches off that of the `Request`.
    signal: (given.signal === undefined ? request?.signal : given.signal) ?? undefined,
    followsRedirects: (given.redirect ?? request?.redirect ?? 'follow') === 'follow',
  };
}
