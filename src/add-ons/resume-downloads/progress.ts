// How much of a download has been delivered, and how to tell that another response goes on with the same bytes.
import type { HeaderReader } from '../../http/headers.js';
import { splitUrl } from '../places.js';
import { RunningHash } from './hash.js';

/** The head of a response. */
export interface Head {
  readonly status: number | undefined;
  readonly header: HeaderReader;
  readonly redirectedTo: string | undefined;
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
  /** Whether the clean end of a response with this status, at this point, is the end of the download. */
  mayEndAfter(status: number | undefined): boolean;
}

const isEncoded = (header: HeaderReader) => !/^(identity)?$/i.test(header('content-encoding'));

function lengthOf(header: HeaderReader): number | undefined {
  const text = header('content-length');
  return /^\d+$/.test(text) ? Number(text) : undefined;
}

/** An ETag tells apart the versions of one resource. A redirect's query and host may change, as signed links do. */
const versionOf = ({ header, redirectedTo = '' }: Head) =>
  `${header('etag')} ${splitUrl(redirectedTo).rest.replace(/[?#].*/s, '')}`;

/** Under a strong ETag, the server's word that it is the same version can be trusted, and a range asked for. */
class RangeProgress implements Progress {
  delivered = 0;

  constructor(
    private readonly version: string,
    private readonly etag: string,
    public total: number | undefined,
  ) {}

  add(bytes: Uint8Array): void {
    this.delivered += bytes.length;
  }

  headers(): Record<string, string> {
    return this.delivered > 0 ? { range: `bytes=${this.delivered}-`, 'if-range': this.etag } : {};
  }

  join(head: Head): Joint | undefined {
    const { status, header } = head;
    const range = /^bytes[ =]\s*(\d+)-\d+\/(\d+|\*)$/i.exec(header('content-range'));
    const start = status === 200 ? 0 : Number(range?.[1]);
    const total = status === 200 ? lengthOf(header) : Number(range?.[2]) || undefined;
    const isSameLength = total === undefined || this.total === undefined || total === this.total;
    if (versionOf(head) !== this.version || isEncoded(header) || !isSameLength) return undefined;
    // A server may start early, but a gap can't be filled.
    if (!(start <= this.delivered)) return undefined;
    this.total ??= total;
    return { overlap: this.delivered - start };
  }

  /** A server may send less than the range that it was asked for. */
  mayEndAfter(status: number | undefined): boolean {
    return this.total === undefined ? status === 200 : this.delivered >= this.total;
  }
}

/** Otherwise the whole body is fetched again, and only its bytes can show that it is the same. */
class HashProgress implements Progress {
  delivered = 0;
  private readonly hash = new RunningHash();

  /** `first` has status 206 if the caller asked for a range. */
  constructor(
    private readonly first: { readonly status: number | undefined; readonly range: string },
    readonly total: number | undefined,
  ) {}

  add(bytes: Uint8Array): void {
    this.delivered += bytes.length;
    this.hash.add(bytes);
  }

  headers(): Record<string, string> {
    return {};
  }

  join({ status, header }: Head): Joint | undefined {
    if (status !== this.first.status || header('content-range') !== this.first.range) return undefined;
    // The caller has been told the first response's length.
    if (this.total !== undefined && !isEncoded(header) && (lengthOf(header) ?? this.total) !== this.total)
      return undefined;
    const again = new RunningHash();
    return {
      overlap: this.delivered,
      see(bytes) {
        again.add(bytes);
      },
      matches: () => again.equals(this.hash),
    };
  }

  mayEndAfter(): boolean {
    return this.delivered >= (this.total ?? 0);
  }
}

/**
 * The way to follow a response, or `undefined` for one that is left alone because it may be a live feed.
 * Across origins, a page can read only the headers that the server exposes, so an encoding may be hidden.
 */
export function progressOf(head: Head, isCrossOrigin: boolean): Progress | undefined {
  const { status, header } = head;
  const etag = header('etag');
  const isFile = etag !== '' || header('content-length') !== '' || header('last-modified') !== '';
  if (!isFile || /^text\/event-stream/i.test(header('content-type'))) return undefined;

  const isKnownPlain = !isEncoded(header) && (!isCrossOrigin || /bytes/i.test(header('accept-ranges')));
  // `Content-Length` counts encoded bytes, and we see decoded ones.
  const total = isKnownPlain ? lengthOf(header) : undefined;
  const isStrong = etag !== '' && !/^w\//i.test(etag);
  return status === 200 && isStrong && isKnownPlain
    ? new RangeProgress(versionOf(head), etag, total)
    : new HashProgress({ status, range: header('content-range') }, total);
}
