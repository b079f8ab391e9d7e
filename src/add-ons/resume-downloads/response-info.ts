// What a response's status and headers say about its body.
import { asRecord, asString } from '../../core/values.js';
import { readHeader, type HeaderReader } from '../../http/headers.js';
import { redirectedUrlOf } from '../../http/redirects.js';
import type { HttpResult } from '../../http/result.js';
import { nodeRequestOf } from '../../node/request.js';
import { decoderOverHttp2 } from './http2.js';

/** The positions in the file of a body's first and last bytes, and the file's length. */
export interface Range {
  readonly first: number;
  readonly last: number | undefined;
  readonly total: number | undefined;
}

export interface ResponseInfo {
  readonly status: number | undefined;
  readonly header: HeaderReader;
  readonly redirectedTo: string | undefined;
  /** `Content-Length` and ranges count encoded bytes, and we see decoded ones. */
  readonly isEncoded: boolean;
  readonly length: number | undefined;
  /** `undefined` for a 206 that doesn't name one range, or whose length is not that of its range. */
  readonly range: Range | undefined;
}

const numberIn = (text = '') => (/^\d+$/.test(text) ? Number(text) : undefined);

function rangeOf(
  status: number | undefined,
  header: HeaderReader,
  length: number | undefined,
): Range | undefined {
  if (status !== 206) return { first: 0, last: length === undefined ? undefined : length - 1, total: length };
  const [first, last, total] =
    /^bytes[ =]\s*(\d+)-(\d+)\/(\d+|\*)$/i.exec(header('content-range'))?.slice(1).map(numberIn) ?? [];
  if (first === undefined || last === undefined) return undefined;
  return length === undefined || length === last - first + 1 ? { first, last, total } : undefined;
}

/** A header as the server sent it. axios deletes `Content-Encoding` once it has set up the decoding. */
function rawHeaderOf({ response }: HttpResult, name: string): string {
  const { request, headers } = asRecord<'request' | 'headers'>(response);
  const raw = nodeRequestOf(request)?.res?.rawHeaders ?? [];
  const place = raw.findIndex((text, index) => index % 2 === 0 && text.toLowerCase() === name);
  return place < 0 ? readHeader(headers, name) : asString(raw[place + 1]).trim();
}

export function readResponseInfo(result: HttpResult): ResponseInfo {
  const { status } = result;
  const header = (name: string) => rawHeaderOf(result, name);
  const length = numberIn(header('content-length'));
  const isEncoded =
    !/^(identity)?$/i.test(header('content-encoding')) || decoderOverHttp2(result) !== undefined;
  return {
    status,
    header,
    redirectedTo: redirectedUrlOf(result.lastHop),
    isEncoded,
    length,
    range: rangeOf(status, header, length),
  };
}
