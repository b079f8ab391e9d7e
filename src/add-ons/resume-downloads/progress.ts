// How much of a download has been delivered, and how to tell that another response goes on with the same bytes.
import type { HeaderReader } from '../../http/headers.js';
import { RunningHash } from './hash.js';

/** The head of a response. */
export interface Head {
  readonly status: number | undefined;
  readonly header: HeaderReader;
}

/** How to join a response to what has been delivered. */
export interface Joint {
  /** How many bytes at its start have been delivered already. */
  readonly overlap: number;
  /** Is shown those bytes, piece by piece. */
  see?(bytes: Uint8Array): void;
  /** Whether they were the same. */
  matches?(): boolean;
}

export interface Progress {
  readonly delivered: number;
  /** The length of the whole, if it is known for certain. */
  readonly total: number | undefined;
  add(bytes: Uint8Array): void;
  /** The headers for the next request. */
  headers(): Record<string, string>;
  /** `undefined` if the response is of another version. */
  join(head: Head): Joint | undefined;
}

const isEncoded = (header: HeaderReader) => !/^(identity)?$/i.test(header('content-encoding'));

function lengthOf(header: HeaderReader): number | undefined {
  const text = header('content-length');
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

/** Under a strong ETag, the server's word that it is the same version can be trusted, and a range asked for. */
class RangeProgress implements Progress {
  delivered = 0;

  constructor(
    private readonly etag: string,
    public total: number | undefined,
  ) {}

  add(bytes: Uint8Array): void {
    this.delivered += bytes.length;
  }

  headers(): Record<string, string> {
    return this.delivered > 0 ? { range: `bytes=${this.delivered}-`, 'if-range': this.etag } : {};
  }

  join({ status, header }: Head): Joint | undefined {
    const range = /^bytes[ =]\s*(\d+)-\d+\/(\d+|\*)$/i.exec(header('content-range'));
    const start = status === 200 ? 0 : Number(range?.[1]);
    const total = status === 200 ? lengthOf(header) : Number(range?.[2]) || undefined;
    const isSameLength = total === undefined || this.total === undefined || total === this.total;
    if (header('etag') !== this.etag || isEncoded(header) || !isSameLength) return undefined;
    // A server may start early, but a gap can't be filled.
    if (!(start <= this.delivered)) return undefined;
    this.total ??= total;
    return { overlap: this.delivered - start };
  }
}

/** Otherwise the whole body is fetched again, and only its bytes can show that it is the same. */
class HashProgress implements Progress {
  delivered = 0;
  readonly total = undefined;
  private readonly hash = new RunningHash();

  /** `first` has status 206 if the caller asked for a range. */
  constructor(private readonly first: { readonly status: number | undefined; readonly range: string }) {}

  add(bytes: Uint8Array): void {
    this.delivered += bytes.length;
    this.hash.add(bytes);
  }

  headers(): Record<string, string> {
    return {};
  }

  join({ status, header }: Head): Joint | undefined {
    if (status !== this.first.status || header('content-range') !== this.first.range) return undefined;
    const again = new RunningHash();
    return {
      overlap: this.delivered,
      see(bytes) {
        again.add(bytes);
      },
      matches: () => again.equals(this.hash),
    };
  }
}

/**
 * The way to follow a response, or `undefined` for one that is left alone because it may be a live feed.
 * Across origins, a page can read only the headers that the server exposes, so an encoding may be hidden.
 */
export function progressOf({ status, header }: Head, isCrossOrigin: boolean): Progress | undefined {
  const etag = header('etag');
  const isFile = etag !== '' || header('content-length') !== '' || header('last-modified') !== '';
  if (!isFile || /^text\/event-stream/i.test(header('content-type'))) return undefined;

  const showsRanges = !isCrossOrigin || /bytes/i.test(header('accept-ranges'));
  const isStrong = etag !== '' && !/^w\//i.test(etag);
  return status === 200 && isStrong && !isEncoded(header) && showsRanges
    ? new RangeProgress(etag, lengthOf(header))
    : new HashProgress({ status, range: header('content-range') });
}
