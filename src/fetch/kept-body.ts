import { after, SECOND } from '../core/time.js';
import { ignore } from '../core/values.js';
import type { Chunk } from '../http/streams.js';
import { keepClone } from '../http/response.js';

const MOST_BYTES = 10 * 1024 * 1024;
/** A body in memory or in a file is read well within this. One that takes longer is a live stream. */
const LONGEST_READ = SECOND;

/** The body of a `Request`, read alongside the first attempt so that a retry can send it again. */
export class KeptBody {
  /** The whole body, once it has been read. */
  private whole: Blob | undefined;
  private readonly reading: Promise<void>;
  private reader: ReadableStreamDefaultReader<Chunk> | undefined;
  private isDropped = false;
  private stopWaiting = ignore;

  constructor(private readonly request: Request) {
    this.reading = this.read(keepClone(request, request.clone())).catch(ignore);
  }

  /** Whether the whole body is at hand. */
  isWhole(): Promise<boolean> {
    return new Promise((resolve) => {
      const answer = () => {
        this.stopWaiting();
        resolve(this.whole !== undefined);
      };
      this.stopWaiting = after(LONGEST_READ, answer);
      void this.reading.then(answer);
    });
  }

  /** The body for an attempt that can't use the `Request` itself. If it wasn't kept, this is its first and only use. */
  async asInit(): Promise<{ body: BodyInit | null; duplex?: 'half' }> {
    await this.isWhole();
    if (this.whole) return { body: this.whole };
    return this.request.body
      ? { body: this.request.body, duplex: 'half' }
      : { body: await this.request.blob() };
  }

  /** Stops keeping the body. The request that is sending it isn't affected. */
  drop(): void {
    this.isDropped = true;
    this.stopWaiting();
    this.reader?.cancel().catch(ignore);
  }

  private async read(clone: Request): Promise<void> {
    // Firefox and React Native don't expose a request's body, and can't stream one either.
    if (!clone.body) {
      const blob = await clone.blob();
      if (blob.size <= MOST_BYTES) this.whole = blob;
      return;
    }
    this.reader = clone.body.getReader();
    const chunks = [];
    for (let size = 0; size <= MOST_BYTES;) {
      const { done, value } = await this.reader.read();
      if (done) {
        if (!this.isDropped) this.whole = new Blob(chunks);
        return;
      }
      chunks.push(value);
      size += value.length;
    }
    this.reader.cancel().catch(ignore);
  }
}
