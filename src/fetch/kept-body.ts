import { ignore } from '../core/cutoff.js';
import { after } from '../core/time.js';
import { keep } from '../http/response.js';

const MOST_BYTES = 10 * 1024 * 1024;
/** A body in memory or in a file is read well within this. One that takes longer is a live stream. */
const LONGEST_READ = 1000;

/** The body of a `Request`, read alongside the first attempt so that a retry can send it again. */
export class KeptBody {
  /** The whole body, once it has been read. */
  whole: Blob | undefined;
  readonly #reading: Promise<void>;
  #reader: ReadableStreamDefaultReader<Uint8Array<ArrayBuffer>> | undefined;
  #dropped = false;
  #stopWaiting = ignore;

  constructor(request: Request) {
    this.#reading = this.#read(keep(request, request.clone())).catch(ignore);
  }

  /** Whether the whole body is at hand. */
  isWhole(): Promise<boolean> {
    return new Promise((resolve) => {
      const answer = () => {
        this.#stopWaiting();
        resolve(!!this.whole);
      };
      this.#stopWaiting = after(LONGEST_READ, answer);
      void this.#reading.then(answer);
    });
  }

  /** Stops keeping the body. The request that is sending it isn't affected. */
  drop(): void {
    this.#dropped = true;
    this.#stopWaiting();
    this.#reader?.cancel().catch(ignore);
  }

  async #read(clone: Request): Promise<void> {
    // Firefox and React Native don't expose a request's body, and can't stream one either.
    if (!clone.body) {
      const blob = await clone.blob();
      if (blob.size <= MOST_BYTES) this.whole = blob;
      return;
    }
    const reader = (this.#reader = clone.body.getReader());
    const chunks = [];
    for (let size = 0; size <= MOST_BYTES;) {
      const { done, value } = await reader.read();
      if (done) {
        if (!this.#dropped) this.whole = new Blob(chunks);
        return;
      }
      chunks.push(value);
      size += value.length;
    }
    this.drop();
  }
}
