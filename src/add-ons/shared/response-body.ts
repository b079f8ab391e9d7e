// Giving an attempt's result another body: a resumable one, or the buffered start of one that has to wait.
import type { AttemptResult } from '../../core/attempt-result.js';
import type { Call } from '../../core/call.js';
import type { CancelScope } from '../../core/cancel-scope.js';
import { hasHooks } from '../../core/policy.js';
import { SECOND } from '../../core/time.js';
import { asRecord, isObject, tagOf, tryOrUndefined } from '../../core/values.js';
import { isResponse, protectBody, responseFields } from '../../http/response.js';
import type { HttpFacts } from '../../http/result.js';
import { isStream, type Chunk, type Stream } from '../../http/streams.js';
import { createStreamLike, openSource } from './streams.js';

/** The result of any entry point's attempt. Only those of axios and fetch have HTTP's facts. */
export type AnyResult = AttemptResult & Partial<HttpFacts>;

/** A fetch from a package has a class of its own, which takes its own kind of stream. */
const classOf = (response: Response) =>
  response.constructor as new (body: Stream | null, init: ResponseInit) => Response;

/** Expo's class takes no body and no init. A response that is made with them has the status -1, and hangs when it is read. */
function canBeRebuilt(response: Response): boolean {
  const { status } = response;
  return tryOrUndefined(() => new (classOf(response))(null, { status }).status) === status;
}

/** The same response with another body. The constructor alone would lose where it came from. */
function responseWith(response: Response, body: Stream): Response {
  const { status, statusText, headers, url, redirected, type } = response;
  return Object.defineProperties(new (classOf(response))(body, { status, headers }), {
    // The constructor refuses some reason phrases that servers send.
    statusText: { value: statusText },
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
  });
}

/** The stream of an attempt's response, unless we can't give it another, or an interceptor has done so. */
export function streamOf({ response, stream }: AnyResult): Stream | undefined {
  if (isResponse(response))
    return canBeRebuilt(response) && isStream(response.body) ? response.body : undefined;
  return isStream(stream) && asRecord<'data'>(response).data === stream ? stream : undefined;
}

/** The same result, with another stream for the hooks and the caller. */
export function withStream<Given extends AnyResult>(result: Given, call: Call, stream: Stream): Given {
  const { response, delivered } = result;
  if (isResponse(response)) {
    return { ...result, ...responseFields(responseWith(response, stream), hasHooks(call.policy)) };
  }
  // The interceptors may have delivered axios's response, a copy of it, or the stream alone.
  for (const holder of [response, delivered?.value]) {
    if (isObject(holder) && Reflect.get(holder, 'data') === result.stream)
      Reflect.set(holder, 'data', stream);
  }
  return delivered?.value === result.stream ? { ...result, delivered: { value: stream } } : result;
}

/** The same result, with a response whose body the user's functions can read without using it up for the caller. */
export function withProtectedBody<Given extends AttemptResult>(result: Given): Given {
  const { response, beforeDelivery } = result;
  return isResponse(response) && !beforeDelivery
    ? { ...result, beforeDelivery: protectBody(response) }
    : result;
}

/** The most bytes, or characters of text, that are buffered of a body. */
const MAX_BUFFERED = 16 * 1024;
/** How long a stream has to deliver them. */
const READ_TIMEOUT = SECOND;

/** Reads the start of a stream, closes it, and gives a stream of the same kind with what was read. */
async function bufferStartOf(stream: Stream, call: CancelScope, maxBytes: number): Promise<Stream> {
  const source = openSource(stream);
  const reading = call.child(READ_TIMEOUT);
  const chunks: Chunk[] = [];
  try {
    for (let size = 0; size < maxBytes;) {
      const chunk = await reading.race(source.read());
      if (!chunk) break;
      // A copy, since a view would keep the socket's whole buffer alive.
      chunks.push(Uint8Array.from(chunk.subarray(0, maxBytes - size)));
      size += chunk.length;
    }
  } catch {
    // A body that stalls or breaks is buffered as far as it came.
  } finally {
    reading.close();
    source.close();
  }
  return createStreamLike(stream, {
    read: () => Promise.resolve(chunks.shift()),
    close: () => chunks.splice(0),
  });
}

/** A slice of a string keeps the whole string alive, so the start is rebuilt. */
const startOfText = (text: string) => text.slice(0, MAX_BUFFERED).split('').join('');

/** A text or bytes, truncated to the bound. A parsed body stays whole, since a part of it would be of another type. */
function truncate(body: unknown): unknown {
  if (typeof body === 'string') return body.length > MAX_BUFFERED ? startOfText(body) : body;
  // `Buffer`'s own `slice` makes a view. That of `Uint8Array` makes a copy, of the same class.
  if (ArrayBuffer.isView(body)) return Uint8Array.prototype.slice.call(body, 0, MAX_BUFFERED);
  // The tag tells an `ArrayBuffer` of any realm.
  const isBinary = /Blob]|ArrayBuffer]/.test(tagOf(body));
  return isBinary ? (body as Blob | ArrayBuffer).slice(0, MAX_BUFFERED) : body;
}

/** Frees a response's connection, and gives a result with the start of its body, which needs no releasing. */
export async function bufferAndClose<Given extends AnyResult>(
  result: Given,
  call: Call,
  maxBytes = MAX_BUFFERED,
): Promise<Given> {
  const stream = streamOf(result);
  if (stream?.locked || (isResponse(result.response) && !canBeRebuilt(result.response))) return result;
  const buffered = stream
    ? withStream(result, call, await bufferStartOf(stream, call.scope, maxBytes))
    : result;
  result.release?.();
  return { ...buffered, release: undefined };
}

/** Truncates the body that axios has read into memory for a result. The caller may get this very response. */
export function truncateBodyInMemory({ response, target }: AnyResult): void {
  const { data } = asRecord<'data'>(response);
  if (target && isObject(response) && !isResponse(response) && !isStream(data)) {
    Reflect.set(response, 'data', truncate(data));
  }
}
