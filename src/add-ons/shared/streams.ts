// Reading web streams and Node streams alike, and making new ones of either kind, without importing Node.
import { asRecord, noop } from '../../core/values.js';
import { isBeingRead, muteErrors, release, type Chunk, type Stream } from '../../http/streams.js';

/** Whether a stream still gives all its bytes, and as bytes. */
export const isUnread = (stream: Stream): boolean => !isBeingRead(stream) && !stream.readableEncoding;

/** One way to read either kind of stream. */
export interface Source {
  /** The next chunk, or `undefined` at the end. */
  read(): Promise<Chunk | undefined>;
  close(): void;
  /** Set by the stream that reads the source. It fails that stream, whether or not a read is pending. */
  onFailure?: ((error: unknown) => void) | undefined;
}

export function openSource(stream: Stream): Source {
  const reader = stream.getReader?.();
  if (reader) {
    return {
      read: async () => (await reader.read()).value,
      close: () => void reader.cancel().catch(noop),
    };
  }
  // An error between two reads is reported by the next.
  muteErrors(stream);
  const chunks = stream[Symbol.asyncIterator]?.();
  return {
    async read() {
      const next = await chunks?.next();
      return next?.done ? undefined : next?.value;
    },
    close: () => release(stream),
  };
}

/** The parts that we use of Node's `Readable`. */
interface NodeReadable extends Stream {
  push(chunk: Chunk | null): void;
  destroy(error?: unknown): void;
}

type NodeReadableClass = new (methods: {
  read(this: NodeReadable): void;
  destroy(error: unknown, done: (error: unknown) => void): void;
}) => NodeReadable;

/** `Readable` is the last class in a Node stream's ancestry that has a `read` of its own. */
function readableClassOf(stream: Stream): NodeReadableClass {
  let found: unknown;
  for (let link = Reflect.getPrototypeOf(stream); link; link = Reflect.getPrototypeOf(link)) {
    if (Object.getOwnPropertyDescriptor(link, 'read')) found = link.constructor;
  }
  // Every Node stream that can be read descends from it.
  return found as NodeReadableClass;
}

/** A stream of the same kind as `model`, which reads from `source` only when its own reader wants more. */
export function createStreamLike(model: Stream, source: Source): Stream {
  if (model.getReader) return webStreamOf(source);
  const Readable = readableClassOf(model);
  const readable = new Readable({
    read() {
      source.read().then(
        (chunk) => {
          this.push(chunk ?? null);
        },
        (error: unknown) => {
          this.destroy(error);
        },
      );
    },
    destroy(error, done) {
      source.close();
      done(error);
    },
  });
  // Like a response stream of Node's, it doesn't end the process if nobody is listening for its error.
  muteErrors(readable);
  source.onFailure = (error) => {
    readable.destroy(error);
  };
  // Code that is used to Node's response streams reads these from the stream itself.
  const { headers, statusCode, statusMessage } = asRecord<'headers' | 'statusCode' | 'statusMessage'>(model);
  return Object.assign(readable, { headers, statusCode, statusMessage });
}

function webStreamOf(source: Source): Stream {
  const underlying: UnderlyingDefaultSource<Chunk> = {
    start(controller) {
      source.onFailure = (error) => {
        controller.error(error);
      };
    },
    async pull(controller) {
      const chunk = await source.read();
      if (chunk) controller.enqueue(chunk);
      else controller.close();
    },
    cancel() {
      source.close();
    },
  };
  return new ReadableStream(underlying, { highWaterMark: 0 });
}
