import { shapeOf } from '../core/values.js';
import { copy } from '../http/body/copy.js';
import { newKey, readKey, writeKey } from '../http/idempotency.js';
import type { HttpPolicy } from '../http/layer.js';
import { KeptBody } from './kept-body.js';

/** fetch takes its copy at once, so callers feel free to reuse a buffer or a form. */
function copyBody(body: BodyInit): BodyInit {
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength).slice();
  return body instanceof ArrayBuffer ? body.slice(0) : copy(body);
}

/** Plain headers stay plain, for a wrapper underneath that spreads them. */
export const copyHeaders = (headers: HeadersInit): Headers | Record<string, string> =>
  Symbol.iterator in headers ? new Headers(headers) : { ...headers };

const isRequest = (input: unknown): input is Request => typeof shapeOf<'url'>(input).url === 'string';

/** The two arguments of one call to fetch, in a form that the caller's later edits can't reach. */
export class SavedFetch {
  /** The first argument, if it is a `Request`. */
  readonly request: Request | undefined;
  readonly url: string;
  readonly isUrlObject: boolean;
  readonly method: string;
  /** What the caller put in the init, and any idempotency key that we have added. */
  readonly init: RequestInit = {};
  /** Those of the init, or else those of the `Request`. */
  readonly headers: HeadersInit;
  readonly signal: AbortSignal | undefined;
  readonly keptBody: KeptBody | undefined;

  constructor(input: Request | URL | string, options: RequestInit | undefined, policy: HttpPolicy) {
    const { init } = this;
    // Inherited properties count: a `Request` can serve as an init.
    for (const name in options) if (name !== 'retry') Reflect.set(init, name, Reflect.get(options, name));
    const request = isRequest(input) ? input : undefined;
    this.request = request;
    this.url = isRequest(input) ? input.url : input.toString();
    this.isUrlObject = input instanceof URL;
    this.method = init.method ?? request?.method ?? 'GET';
    // A null signal in the init switches off that of the `Request`.
    this.signal = (init.signal === undefined ? request?.signal : init.signal) ?? undefined;
    if (init.body) init.body = copyBody(init.body);

    this.headers = copyHeaders(init.headers ?? request?.headers ?? {});
    const key = newKey(policy, this.method, this.headers);
    if (key) writeKey(this.headers, key);
    if (init.headers ?? key) init.headers = this.headers;

    const mayRepeat = policy.retries > 0 || policy.use.length > 0;
    const sendsItsOwnBody =
      request && request.body !== null && (init.body ?? null) === null && !/^(get|head)$/i.test(this.method);
    this.keptBody = mayRepeat && sendsItsOwnBody && !policy.body ? new KeptBody(request) : undefined;
  }

  /** A browser strips the header from a `no-cors` request. */
  get hasKey(): boolean {
    return readKey(this.headers) !== '' && (this.init.mode ?? this.request?.mode) !== 'no-cors';
  }

  /** The caller may have edited the `Request`'s headers while the call was in a queue. */
  hasSameHeaders(request: Request): boolean {
    const listOf = (headers: HeadersInit | undefined) => [...new Headers(headers)].join('\n');
    return listOf(request.headers) === listOf(this.headers);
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
