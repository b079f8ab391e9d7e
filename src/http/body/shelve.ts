// What a call that the budget holds back keeps of its last response.
import type { Scope } from '../../core/scope.js';
import { SECOND } from '../../core/time.js';
import { isObject } from '../../core/values.js';
import { toJson } from './snapshot.js';
import { isStream, openSource, streamLike, type Chunk, type Stream } from './streams.js';

/** The most bytes, or characters of text, that are kept of a body. */
const MOST_KEPT = 16 * 1024;
/** How long a stream has to deliver them. */
const LONGEST_READ = SECOND;

/** Reads the start of a stream, closes it, and gives a stream of the same kind with what was read. */
export async function keepStartOf(stream: Stream, call: Scope): Promise<Stream> {
  const source = openSource(stream);
  const reading = call.child(LONGEST_READ);
  const chunks: Chunk[] = [];
  try {
    for (let size = 0; size < MOST_KEPT;) {
      const chunk = await reading.race(source.read());
      if (!chunk) break;
      // A copy, since a view would keep the socket's whole buffer alive.
      chunks.push(Uint8Array.from(chunk.subarray(0, MOST_KEPT - size)));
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

/** A body that is in memory, cut to the bound. Parsed JSON that is over it becomes the start of its text. */
export function cutToSize(body: unknown): unknown {
  if (typeof body === 'string') return body.length > MOST_KEPT ? startOfText(body) : body;
  if (!isObject(body) || isStream(body)) return body;
  if (body instanceof Blob || 'byteLength' in body) {
    // `Buffer`'s own `slice` makes a view. That of `Uint8Array` makes a copy, of the same class.
    if (ArrayBuffer.isView(body)) return Uint8Array.prototype.slice.call(body, 0, MOST_KEPT);
    return (body as Blob | ArrayBuffer).slice(0, MOST_KEPT);
  }
  const json = toJson(body) ?? '';
  return json.length > MOST_KEPT ? startOfText(json) : body;
}
