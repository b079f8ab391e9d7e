// How much of a download has been delivered, and how to tell that another response goes on with the same bytes.
import { withoutQuery } from '../../http/url.js';
import { splitUrl } from '../shared/url-keys.js';
import { RunningHash } from './hash.js';
import type { ResponseInfo } from './response-info.js';

/** How to join a response to what has been delivered. Positions are counted from the download's first byte. */
export interface Overlap {
  /** The position of the response's first byte. The bytes from there to `delivered` overlap what we have. */
  readonly start: number;
  /** The position just after its last byte, if that is known. */
  readonly end: number | undefined;
  /** Takes the bytes that overlap, chunk by chunk. */
  add(bytes: Uint8Array): void;
  /** Whether they were the same as those that were delivered. */
  matches(): boolean;
}

export interface ResumeState {
  readonly delivered: number;
  /** The length of the whole download, if it is known for certain. */
  readonly length: number | undefined;
  add(bytes: Uint8Array): void;
  /** Notes that the response which was bringing bytes has ended, or was interrupted. */
  noteInterruption?(): void;
  /** The headers for the next request. */
  headers(): Record<string, string>;
  /** `undefined` if the response is of another version. */
  join(info: ResponseInfo): Overlap | undefined;
  /** Whether the clean end of a response with this status, at this point, is the end of the download. */
  mayEndAfter(status: number | undefined): boolean;
}

/** How many delivered bytes a range asks for again, at most. */
const MAX_OVERLAP = 1024;

/** The last of some bytes and of those after them, as a copy, since the reader may reuse what it is given. */
function tailOf(earlier: Uint8Array, later: Uint8Array): Uint8Array {
  const last = later.subarray(-MAX_OVERLAP);
  const kept = earlier.subarray(Math.max(0, earlier.length + last.length - MAX_OVERLAP));
  const tail = new Uint8Array(kept.length + last.length);
  tail.set(kept);
  tail.set(last, kept.length);
  return tail;
}

/** An ETag tells apart the versions of one resource. A redirect's query and host may change, as signed links do. */
const versionOf = ({ header, redirectedTo = '' }: ResponseInfo) =>
  `${header('etag')} ${withoutQuery(splitUrl(redirectedTo).rest)}`;

const mayBeEqual = (one: number | undefined, other: number | undefined) =>
  one === undefined || other === undefined || one === other;

/**
 * Under a strong ETag, only the rest is asked for. The ETag is no proof, since that of nginx is just a time and a size.
 * So each range starts a little early, and the bytes that come twice must match.
 */
class RangeResume implements ResumeState {
  delivered = 0;
  /** The position in the file of the download's first byte. It isn't 0 if the caller asked for a range. */
  private readonly offset: number;
  private readonly isWholeFile: boolean;
  private readonly version: string;
  private readonly etag: string;
  private fileLength: number | undefined;
  length: number | undefined;
  private tail: Uint8Array = new Uint8Array();
  /** How many new bytes the current response has brought, and how many the last one that brought any did. */
  private newBytes = 0;
  private lastNewBytes = 0;

  constructor(info: ResponseInfo, { first, last, total }: NonNullable<ResponseInfo['range']>) {
    this.offset = first;
    this.isWholeFile = info.status === 200;
    this.version = versionOf(info);
    this.etag = info.header('etag');
    this.fileLength = total;
    this.length = last === undefined ? undefined : last + 1 - first;
  }

  add(bytes: Uint8Array): void {
    this.delivered += bytes.length;
    this.newBytes += bytes.length;
    this.tail = tailOf(this.tail, bytes);
  }

  noteInterruption(): void {
    if (this.newBytes > 0) this.lastNewBytes = this.newBytes;
    this.newBytes = 0;
  }

  headers(): Record<string, string> {
    if (this.delivered === 0) return {};
    // Half leaves room for new bytes on a connection that lasts no longer than the last one did.
    const half = Math.floor(this.lastNewBytes / 2);
    // If the length is unknown we may have it all, and a range that starts at the very end would be refused.
    const overlap = Math.min(MAX_OVERLAP, this.length === undefined ? Math.max(half, 1) : half);
    const last = this.isWholeFile ? '' : this.offset + (this.length ?? 0) - 1;
    return { range: `bytes=${this.offset + this.delivered - overlap}-${last}`, 'if-range': this.etag };
  }

  join(info: ResponseInfo): Overlap | undefined {
    const { range } = info;
    if (!range || versionOf(info) !== this.version || info.isEncoded) return undefined;
    const start = range.first - this.offset;
    const end = range.last === undefined ? undefined : range.last + 1 - this.offset;
    // A server may start early, but a gap can't be filled.
    const startsInTime = start >= 0 && start <= this.delivered;
    const endsTooLate = end !== undefined && this.length !== undefined && end > this.length;
    if (!startsInTime || endsTooLate || !mayBeEqual(range.total, this.fileLength)) return undefined;

    let seen: Uint8Array = new Uint8Array();
    const add = (bytes: Uint8Array) => void (seen = tailOf(seen, bytes));
    const matches = () => {
      const offset = this.tail.length - seen.length;
      const isSame = seen.every((byte, index) => byte === this.tail[offset + index]);
      if (isSame) this.learnLength(range.total);
      return isSame;
    };
    return { start, end, add, matches };
  }

  /** A server may send less than the range that it was asked for. So with no known length, only nothing new is the end. */
  mayEndAfter(status: number | undefined): boolean {
    if (this.length !== undefined) return this.delivered >= this.length;
    return status === 200 || this.newBytes === 0;
  }

  private learnLength(total: number | undefined): void {
    this.fileLength ??= total;
    if (this.isWholeFile) this.length = this.fileLength;
  }
}

/** Otherwise the whole body is fetched again, and only its bytes can show that it is the same. */
class HashResume implements ResumeState {
  delivered = 0;
  private readonly hash = new RunningHash();
  private readonly status: number | undefined;
  private readonly range: string;

  constructor(
    first: ResponseInfo,
    readonly length: number | undefined,
  ) {
    this.status = first.status;
    this.range = first.header('content-range');
  }

  add(bytes: Uint8Array): void {
    this.delivered += bytes.length;
    this.hash.add(bytes);
  }

  headers(): Record<string, string> {
    return {};
  }

  join({ status, header, isEncoded, length }: ResponseInfo): Overlap | undefined {
    if (status !== this.status || header('content-range') !== this.range) return undefined;
    // The caller has been told the first response's length.
    if (!isEncoded && !mayBeEqual(length, this.length)) return undefined;
    const again = new RunningHash();
    return {
      start: 0,
      end: this.length,
      add: (bytes) => again.add(bytes),
      matches: () => again.equals(this.hash),
    };
  }

  mayEndAfter(): boolean {
    return this.delivered >= (this.length ?? 0);
  }
}

/**
 * The way to follow a response, or `undefined` for one that is left alone because it may be a live feed.
 * Across origins, a page can read only the headers that the server exposes, so an encoding may be hidden.
 */
export function resumeStateOf(info: ResponseInfo, isCrossOrigin: boolean): ResumeState | undefined {
  const { header, isEncoded, length, range } = info;
  const etag = header('etag');
  const isFile = etag !== '' || length !== undefined || header('last-modified') !== '';
  if (!isFile || /^text\/event-stream/i.test(header('content-type'))) return undefined;

  const isKnownPlain = !isEncoded && (!isCrossOrigin || /bytes/i.test(header('accept-ranges')));
  if (!isKnownPlain) return new HashResume(info, undefined);
  const isStrong = etag !== '' && !/^w\//i.test(etag);
  return isStrong && range ? new RangeResume(info, range) : new HashResume(info, length);
}
