import { asRecord, copyFields, isObject } from '../core/values.js';
import type { HttpPolicy } from '../http/call.js';
import { cloneData } from '../http/clone.js';
import { writeHeader } from '../http/headers.js';
import { KEY_HEADER, newKey, readKey } from '../http/idempotency.js';
import { release } from '../http/streams.js';
import { BufferedBody } from './buffered-body.js';
import type { RetryRequestInit } from './types.js';

/** fetch takes its copy at once, so callers feel free to reuse a buffer or a form. */
function copyBody(body: BodyInit): BodyInit {
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  if (body instanceof ArrayBuffer) return body.slice(0);
  return isObject(body) ? cloneData(body) : body;
}

/** Plain headers stay plain, for a wrapper underneath that spreads them. */
const copyHeaders = (headers: HeadersInit): Headers | Record<string, string> =>
  Symbol.iterator in headers ? new Headers(headers) : { ...headers };

const isRequest = (input: unknown): input is Request => typeof asRecord<'url'>(input).url === 'string';

/** The two arguments of one call to fetch, in a form that the caller's later edits can't reach. */
export class SavedFetch {
  /** The first argument, if it is a `Request`. */
  readonly request: Request | undefined;
  readonly url: string;
  readonly isUrlObject: boolean;
  readonly method: string;
  /** What the caller put in the init, and any idempotency key that we have added. */
  readonly init: RequestInit;
  /** Those of the init, or else those of the `Request`. */
  readonly headers: HeadersInit;
  readonly signal: AbortSignal | undefined;
  readonly wasAbortedAlready: boolean;
  readonly bufferedBody: BufferedBody | undefined;

  constructor(input: Request | URL | string, init: RequestInit, policy: HttpPolicy) {
    this.init = init;
    const request = isRequest(input) ? input : undefined;
    this.request = request;
    this.url = isRequest(input) ? input.url : input.toString();
    this.isUrlObject = input instanceof URL;
    this.method = init.method ?? request?.method ?? 'GET';
    // A null signal in the init switches off that of the `Request`.
    this.signal = (init.signal === undefined ? request?.signal : init.signal) ?? undefined;
    this.wasAbortedAlready = this.signal?.aborted ?? false;
    if (init.body) init.body = copyBody(init.body);

    this.headers = copyHeaders(init.headers ?? request?.headers ?? {});
    const key = newKey(policy, this.method, this.headers);
    if (key) writeHeader(this.headers, KEY_HEADER, key);
    if (init.headers ?? key) init.headers = this.headers;

    const mayRepeat = (policy.retries > 0 || policy.use.length > 0) && !this.wasAbortedAlready;
    const sendsItsOwnBody = request && (init.body ?? null) === null && !/^(get|head)$/i.test(this.method);
    this.bufferedBody = mayRepeat && sendsItsOwnBody && !policy.body ? BufferedBody.of(request) : undefined;
  }

  /** A browser strips the header from a `no-cors` request. */
  get hasKey(): boolean {
    return readKey(this.headers) !== '' && (this.init.mode ?? this.request?.mode) !== 'no-cors';
  }

  /** An add-on may have edited an attempt's headers, and the caller those of its `Request`. */
  hasSameHeaders(request: { readonly headers: Headers }): boolean {
    const listOf = (headers: HeadersInit | undefined) => [...new Headers(headers)].join('\n');
    return listOf(request.headers) === listOf(this.headers);
  }

  /** Plain headers stay plain, and each keeps its spelling, for a wrapper underneath that spreads them. */
  inCallersForm(headers: Headers): HeadersInit {
    if (this.headers instanceof Headers) return headers;
    const spellings = new Map(Object.keys(this.headers).map((name) => [name.toLowerCase(), name]));
    return Object.fromEntries([...headers].map(([name, value]) => [spellings.get(name) ?? name, value]));
  }

  /** Releases the body when the call ends. If fetch never had it, nothing else would close it. */
  close(wasSent: boolean): void {
    this.bufferedBody?.drop();
    if (!wasSent) release(this.init.body ?? this.request?.body);
  }

  get followsRedirects(): boolean {
    return (this.init.redirect ?? this.request?.redirect ?? 'follow') === 'follow';
  }

  /**
   * Whether this is a `Request` that only the browser can make, as a service worker is given. Any init beside it
   * would drop its `Range` header, and turn a navigation into an ordinary request.
   */
  get isBrowserMade(): boolean {
    const { request } = this;
    if (!request || Object.keys(this.init).length > 0) return false;
    return request.mode === 'navigate' || (request.mode === 'no-cors' && request.headers.has('range'));
  }
}

export type Init = RequestInit & { duplex?: 'half' };

/** The settings of a `Request`, for when it has to go to another URL and only they can come along. */
const REQUEST_SETTINGS = [
  'method',
  'credentials',
  'cache',
  'redirect',
  'integrity',
  'keepalive',
  'mode',
  'signal',
];

/** The fields of an init. fetch also reads those that are getters of a class, which no loop over it would find. */
export function readInit(init: RetryRequestInit): RetryRequestInit {
  const fields = copyFields(init);
  for (const name of [...REQUEST_SETTINGS, 'headers', 'body', 'referrer', 'referrerPolicy', 'duplex']) {
    const isFromClass = name in init && !(name in fields) && !(name in Object.prototype);
    if (isFromClass) Reflect.set(fields, name, Reflect.get(init, name));
  }
  return fields;
}

/** The two arguments for one attempt. `changes` are what this attempt has that the call didn't, and `request` may be a clone. */
export function argumentsFor(
  saved: SavedFetch,
  url: string,
  changes: Init,
  request = saved.request,
): [input: Request | URL | string, init: Init] {
  const init = { ...saved.init, ...changes };
  if (!request) return [saved.isUrlObject ? new URL(url) : url, init];
  const isAsItWas = url === saved.url && Object.keys(init).length === 0 && saved.hasSameHeaders(request);
  if (isAsItWas) return [request, init];

  // An init that has anything in it resets the referrer.
  const { referrer, referrerPolicy } = request;
  const whole = { referrer, referrerPolicy, headers: saved.headers, ...init };
  if (url === saved.url) return [request, whole];
  const settings = Object.fromEntries(
    REQUEST_SETTINGS.map((name) => [name, Reflect.get(request, name) as unknown]),
  );
  // Only the browser can make a navigation.
  if (settings.mode === 'navigate') delete settings.mode;
  return [url, { ...settings, ...whole }];
}
