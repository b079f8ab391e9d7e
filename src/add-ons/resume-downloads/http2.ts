// Over HTTP/2, axios leaves no trace of `Content-Encoding`, and a truncated body ends like any other.
import { asRecord, isFunction } from '../../core/values.js';
import type { HttpResult } from '../../http/result.js';
import { readHeader } from '../../http/headers.js';
import { nodeRequestOf } from '../../node/request.js';

/** The part that we use of a stream from `node:zlib`. */
interface Decoder {
  /** The encoded bytes that it has taken. */
  readonly bytesWritten: number;
}

function isDecoder(stream: unknown): stream is Decoder {
  const { bytesWritten, flush } = asRecord<'bytesWritten' | 'flush'>(stream);
  return typeof bytesWritten === 'number' && isFunction(flush);
}

function http2StreamOf({ response }: HttpResult) {
  const request = nodeRequestOf(asRecord<'request'>(response).request);
  return request && 'rstCode' in request ? request : undefined;
}

/** The stream that one is piped into. Node has no public way to ask. */
const nextInPipe = (stream: unknown): unknown =>
  asRecord<0>(asRecord<'pipes'>(asRecord<'_readableState'>(stream)._readableState).pipes)[0];

/** The decoder of a body, if it came over HTTP/2 and has one. Under `maxContentLength`, axios hides it in a wrapper. */
export function decoderOverHttp2(result: HttpResult): Decoder | undefined {
  const source = http2StreamOf(result);
  if (!source) return undefined;
  let stream: unknown = isDecoder(result.stream) ? result.stream : source;
  while (stream && !isDecoder(stream)) stream = nextInPipe(stream);
  return isDecoder(stream) ? stream : undefined;
}

/** Gives a function to ask when a body has ended without an error. It tells whether that body was truncated all the same. */
export function watchForTruncation(result: HttpResult): () => boolean {
  const source = http2StreamOf(result);
  const decoder = decoderOverHttp2(result);
  const length = Number(readHeader(asRecord<'headers'>(result.response).headers, 'content-length'));
  return () => (decoder && length > 0 ? decoder.bytesWritten < length : Boolean(source?.rstCode));
}
