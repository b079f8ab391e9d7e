// Web streams and Node streams, without importing Node.
import { asRecord, isFunction, isObject, noop } from '../core/values.js';

/** The parts that we use of a web stream, a Node stream and an async iterable. */
export interface Stream {
  getReader?(): ReadableStreamDefaultReader<Chunk>;
  cancel?(): unknown;
  destroy?(): void;
  on?(event: 'error' | 'close', listener: () => void): void;
  removeListener?(event: 'error', listener: () => void): void;
  /** On a Node stream, `null` until something reads it. */
  readonly readableFlowing?: boolean | null;
  readonly readableEncoding?: string | null;
  readonly locked?: boolean;
  [Symbol.asyncIterator]?(): AsyncIterator<Chunk, unknown>;
}

export type Chunk = Uint8Array<ArrayBuffer>;

/** Whether a body can be read only once: a Node stream, a web stream or an async iterable. */
export function isStream(body: unknown): body is Stream {
  if (!isObject(body)) return false;
  const shape = asRecord<'pipe' | 'getReader' | typeof Symbol.asyncIterator>(body);
  return isFunction(shape.pipe) || isFunction(shape.getReader) || isFunction(shape[Symbol.asyncIterator]);
}

/** An `error` event that nobody hears would end the process. However often this is called, it leaves one listener. */
export function muteErrors(stream: Stream): void {
  stream.removeListener?.('error', noop);
  stream.on?.('error', noop);
}

export const isBeingRead = ({ locked, readableFlowing }: Stream): boolean =>
  locked ?? typeof readableFlowing === 'boolean';

/** Frees the socket or file behind a body, if it is a stream. */
export function release(body: unknown): void {
  if (!isStream(body)) return;
  // A web stream that is being read refuses.
  Promise.resolve(body.cancel?.()).catch(noop);
  muteErrors(body);
  body.destroy?.();
}
