import { ignore } from '../core/cutoff.js';
import { field } from '../core/options.js';

/** The parts that we use of a web stream and of a Node stream. */
interface Stream {
  cancel?: () => Promise<void>;
  destroy?: () => void;
  on?: (event: 'error', listener: () => void) => void;
}

/** Whether a body can be read only once: a Node stream, a web stream or an async iterable. */
export const isStream = (body: unknown): body is Stream =>
  typeof body === 'object' &&
  ['pipe', 'getReader', Symbol.asyncIterator].some((name) => typeof field(body, name) === 'function');

/** Frees the socket or file behind a body, and tells whether it did. With `ifUnread`, a reader is left alone. */
export function release(body: unknown, ifUnread?: boolean): boolean {
  if (!isStream(body) || (ifUnread && typeof field(body, 'readableFlowing') === 'boolean')) return false;
  // A web stream that is being read refuses.
  body.cancel?.().catch(ignore);
  body.on?.('error', ignore);
  body.destroy?.();
  return true;
}

/** Refuses the stream that the call's last attempt read, which would now go out empty. */
export function assertUnsent(body: unknown, last: { stream?: unknown }): void {
  if (!isStream(body)) return;
  if (body === last.stream)
    throw new TypeError('This stream was sent already; body() must make a new one each time');
  last.stream = body;
}
