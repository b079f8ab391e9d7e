import { field } from '../core/options.js';
import { copy } from '../http/body.js';
import { readHeader } from '../http/headers.js';
import { KEY_HEADER, newKey, setKey } from '../http/idempotency.js';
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
  options: RequestInit | undefined,
  policy: HttpPolicy,
): FetchRequest {
  const init: RequestInit = {};
  // Inherited properties count: a `Request` can serve as an init.
  for (const name in options) if (name !== 'retry') Reflect.set(init, name, field(options, name));
  const request = typeof field(input, 'url') === 'string' ? (input as Request) : undefined;
  const url = request?.url ?? (input as URL | string).toString();
  const method = init.method ?? request?.method ?? 'GET';
  if (init.body) init.body = copyBody(init.body);

  const headers = copyHeaders(init.headers ?? request?.headers ?? {});
  const key = !readHeader(headers, KEY_HEADER) && newKey(policy, method);
  if (key && headers instanceof Headers) headers.set(KEY_HEADER, key);
  else if (key) setKey(headers, key);
  if (init.headers ?? request ?? key) init.headers = headers;

  // An init that has anything in it resets these two.
  if (request) {
    init.referrer ??= request.referrer;
    init.referrerPolicy ??= request.referrerPolicy;
  }

  return {
    request,
    input: request ?? (typeof input === 'string' ? input : new URL(url)),
    init,
    url,
    method,
    // A browser strips the header from a `no-cors` request.
    hasKey: !!readHeader(headers, KEY_HEADER) && (init.mode ?? request?.mode) !== 'no-cors',
    // A null signal in the init switches off that of the `Request`.
    signal: (init.signal === undefined ? request?.signal : init.signal) ?? undefined,
    followsRedirects: (init.redirect ?? request?.redirect ?? 'follow') === 'follow',
  };
}
