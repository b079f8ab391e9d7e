// Over HTTP/2, axios leaves no trace of `Content-Encoding`, and a body that is cut ends like any other.
import { isFunction, shapeOf } from '../../core/values.js';
import type { HttpReport } from '../../http/call.js';
import { readHeader } from '../../http/headers.js';
import { nodeRequestOf } from '../../node/request.js';

/** The part that we use of a stream from `node:zlib`. */
interface Decoder {
  /** The encoded bytes that it has taken. */
  readonly bytesWritten: number;
}

function isDecoder(stream: unknown): stream is Decoder {
  const { bytesWritten, flush } = shapeOf<'bytesWritten' | 'flush'>(stream);
  return typeof bytesWritten === 'number' && isFunction(flush);
}

function http2StreamOf({ response }: HttpReport) {
  const request = nodeRequestOf(shapeOf<'request'>(response).request);
  return request && 'rstCode' in request ? request : undefined;
}

/** The stream that one is piped into. Node has no public way to ask. */
const nextInPipe = (stream: unknown): unknown =>
  shapeOf<0>(shapeOf<'pipes'>(shapeOf<'_readableState'>(stream)._readableState).pipes)[0];

/** The decoder of a body, if it came over HTTP/2 and has one. Under `maxContentLength`, axios hides it in a wrapper. */
export function decoderOverHttp2(report: HttpReport): Decoder | undefined {
  const source = http2StreamOf(report);
  if (!source) return undefined;
  let stream: unknown = isDecoder(report.stream) ? report.stream : source;
  while (stream && !isDecoder(stream)) stream = nextInPipe(stream);
  return isDecoder(stream) ? stream : undefined;
}

/** Gives a function to ask when a body has ended without an error. It tells whether that body was cut all the same. */
export function watchForQuietCut(report: HttpReport): () => boolean {
  const source = http2StreamOf(report);
  const decoder = decoderOverHttp2(report);
  const length = Number(readHeader(shapeOf<'headers'>(report.response).headers, 'content-length'));
  return () => (decoder && length > 0 ? decoder.bytesWritten < length : Boolean(source?.rstCode));
}
