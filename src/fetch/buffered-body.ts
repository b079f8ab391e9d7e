import { readError } from '../core/errors.js';
import { after, SECOND } from '../core/time.js';
import { noop } from '../core/values.js';
import { keepClone } from '../http/response.js';
import { release, type Chunk } from '../http/streams.js';

const MAX_BYTES = 10 * 1024 * 1024;
/** A body in memory or in a file is read well within this. One that takes longer is a live stream. */
const READ_TIMEOUT = SECOND;

/** The names of WebKit's errors for a body that it can send and can't read. */
const UNREADABLE = ['InvalidStateError', 'NotSupportedError'];

/** How an attempt sends a buffered body: in its init, or as part of another `Request`. */
export interface Resend {
  readonly init?: { readonly body: BodyInit | null; readonly duplex?: 'half' };
  readonly request?: Request;
}

/**
 * The body of a `Request`, kept so that a retry can send it again. A `Request` hides what its body was made from, and
 * that may be a stream without end. So we read a copy alongside the first attempt, up to a limit.
 *
 * Some runtimes can't read a request's body, and can't send a stream either. There we keep a spare `Request`, which is
 * never read or sent, and each retry sends a clone of that.
 */
export class BufferedBody {
  /** The whole body, once it has been read. */
  private whole: Blob | undefined;
  private spare: Request | undefined;
  private readonly reading: Promise<void>;
  private reader: ReadableStreamDefaultReader<Chunk> | undefined;
  private isDropped = false;
  private stopWaiting = noop;

  /** It looks only at clones. In WebKit, merely getting `body` can make a `Request` unsendable. */
  static of(request: Request): BufferedBody | undefined {
    const clone = keepClone(request, request.clone());
    // `null` is no body. Where the runtime hides bodies, it is `undefined`.
    return clone.body === null ? undefined : new BufferedBody(request, clone);
  }

  private constructor(
    private readonly request: Request,
    clone: Request,
  ) {
    // Firefox and React Native hide a body, and WebKit can't read a form with a file. A runtime that has `duplex`
    // sends streams, so it can read any body.
    if (!('duplex' in request)) this.spare = keepClone(request, request.clone());
    this.reading = clone.body ? this.read(clone.body) : Promise.resolve();
  }

  /** Whether the body can be sent again. */
  isAvailable(): Promise<boolean> {
    return new Promise((resolve) => {
      const answer = (isKept: boolean) => {
        this.stopWaiting();
        resolve(isKept);
      };
      this.stopWaiting = after(READ_TIMEOUT, () => answer(false));
      void this.reading.then(() => answer((this.whole ?? this.spare) !== undefined));
    });
  }

  /**
   * The body for a retry, or for an attempt that an add-on `hasMoved` to another URL. If it wasn't kept, this is its
   * first and only use.
   */
  async forAttempt(hasMoved: boolean): Promise<Resend> {
    const isAvailable = await this.isAvailable();
    if (this.whole) return { init: { body: this.whole } };
    if (!isAvailable || !this.spare) return { init: { body: this.request.body, duplex: 'half' } };
    const request = this.spare.clone();
    // A `Request` can't be given another URL, so there the body must come out of it after all.
    return hasMoved ? { init: { body: await request.blob() } } : { request };
  }

  /** Stops keeping the body. The request that is sending it isn't affected. */
  drop(): void {
    this.isDropped = true;
    this.stopWaiting();
    this.reader?.cancel().catch(noop);
  }

  private async read(body: ReadableStream<Chunk>): Promise<void> {
    try {
      this.reader = body.getReader();
      const chunks = [];
      for (let size = 0; size <= MAX_BYTES;) {
        const { done, value } = await this.reader.read();
        if (done) {
          if (!this.isDropped) this.whole = new Blob(chunks);
          break;
        }
        chunks.push(value);
        size += value.length;
      }
      this.reader.cancel().catch(noop);
    } catch (error) {
      if (UNREADABLE.includes(readError(error).name)) return;
    }
    // An unread clone of a stream would hold all of it in memory.
    release(this.spare?.body);
    this.spare = undefined;
  }
}
