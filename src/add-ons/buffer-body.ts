// What a call keeps of a response that it may yet have to deliver, after a long wait.
import type { Call } from '../core/call.js';
import type { Report } from '../core/report.js';
import type { Scope } from '../core/scope.js';
import { SECOND } from '../core/time.js';
import { isObject, shapeOf } from '../core/values.js';
import { isResponse } from '../http/response.js';
import { isStream, type Chunk, type Stream } from '../http/streams.js';
import { streamOf, withStream } from './response-body.js';
import { openSource, streamLike } from './stream-source.js';

/** The most bytes, or characters of text, that are kept of a body. */
const MOST_KEPT = 16 * 1024;
/** How long a stream has to deliver them. */
const LONGEST_READ = SECOND;

/** Reads the start of a stream, closes it, and gives a stream of the same kind with what was read. */
async function keepStartOf(stream: Stream, call: Scope, most: number): Promise<Stream> {
  const source = openSource(stream);
  const reading = call.child(LONGEST_READ);
  const chunks: Chunk[] = [];
  try {
    for (let size = 0; size < most;) {
      const chunk = await reading.race(source.read());
      if (!chunk) break;
      // A copy, since a view would keep the socket's whole buffer alive.
      chunks.push(Uint8Array.from(chunk.subarray(0, most - size)));
      size += chunk.length;
    }
  } catch {
    // A body that stalls or breaks is kept as far as it came.
  } finally {
    reading.close();
    source.close();
  }
  return replay(stream, chunks);
}

const replay = (model: Stream, chunks: Chunk[]) =>
  streamLike(model, { read: () => Promise.resolve(chunks.shift()), close: () => chunks.splice(0) });

/** A slice of a string keeps the whole string alive, so the start is rebuilt. */
const startOfText = (text: string) => text.slice(0, MOST_KEPT).split('').join('');

/** A text or bytes, cut to the bound. A parsed body stays whole, since a part of it would be of another type. */
function cutToSize(body: unknown): unknown {
  if (typeof body === 'string') return body.length > MOST_KEPT ? startOfText(body) : body;
  // `Buffer`'s own `slice` makes a view. That of `Uint8Array` makes a copy, of the same class.
  if (ArrayBuffer.isView(body)) return Uint8Array.prototype.slice.call(body, 0, MOST_KEPT);
  // The tag tells an `ArrayBuffer` of any realm.
  const isBinary = /Blob]|ArrayBuffer]/.test(Object.prototype.toString.call(body));
  return isBinary ? (body as Blob | ArrayBuffer).slice(0, MOST_KEPT) : body;
}

/** Frees a response's connection, and gives a report with the start of its body, which needs no releasing. */
export async function bufferAndClose<Given extends Report>(
  report: Given,
  call: Call,
  most = MOST_KEPT,
): Promise<Given> {
  const stream = streamOf(report);
  if (stream?.locked) return report;
  const kept = stream ? withStream(report, call, await keepStartOf(stream, call.scope, most)) : report;
  report.release?.();
  return { ...kept, release: undefined };
}

/** Cuts the body that axios has read into memory for a report. The caller may get this very response. */
export function cutBodyInMemory({ response, target }: Report): void {
  const { data } = shapeOf<'data'>(response);
  if (target && isObject(response) && !isResponse(response) && !isStream(data)) {
    Reflect.set(response, 'data', cutToSize(data));
  }
}
