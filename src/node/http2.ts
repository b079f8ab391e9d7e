// What axios's `httpVersion: 2` needs before it can be retried.
import axios, { type AxiosResponse } from 'axios';
import type { Outcome } from '../core/attempt-result.js';
import type { RetryState } from '../core/types.js';
import { asRecord, copyFields } from '../core/values.js';
import { nodeRequestOf } from './request.js';

type Config = AxiosResponse['config'];

/** axios takes a byte order mark off a text. */
const BOM_LENGTH = 3;

/** The most bytes that a body can have come as; `undefined` if that can't be told. */
function maxBytesOf(body: unknown, { responseEncoding = 'utf8' }: Config): number | undefined {
  if (ArrayBuffer.isView(body)) return body.byteLength;
  if (typeof body !== 'string' || !/^utf-?8$/i.test(responseEncoding)) return undefined;
  return new TextEncoder().encode(body).length + BOM_LENGTH;
}

/** Node ends the stream of a body that was cut as it ends any other, so axios resolves with the part that came. */
function wasTruncated(
  { request, headers, status }: AxiosResponse,
  rawBody: unknown,
  config: Config,
): boolean {
  const stream = nodeRequestOf(request);
  if (stream?.rstCode) return true;
  // A server can also reset a stream with the code for "no error". Then only the length tells, if it counts the
  // bytes that axios got. axios puts this listener on the stream that it reads, which may be a decoder's.
  const wasReadAsItCame =
    stream?.listeners('aborted').some(({ name }) => name === 'handlerStreamAborted') ?? false;
  const hasBody = config.method !== 'head' && status !== 204 && status !== 304;
  const length = Number(headers['content-length']);
  return wasReadAsItCame && hasBody && (maxBytesOf(rawBody, config) ?? Infinity) < length;
}

/** Sends a config. Over HTTP/2, a body that is cut short fails, and a retry after no answer gets a new connection. */
export function guardHttp2(
  config: Config,
  state: RetryState,
  send: (config: Config) => Promise<Outcome>,
): Promise<Outcome> {
  const { httpVersion, http2Options } = asRecord<'httpVersion' | 'http2Options'>(config);
  if (Number(httpVersion) !== 2) return send(config);

  let rawBody: unknown;
  let transformed: unknown;
  function keepRawBody(this: unknown, body: unknown) {
    // Newer axios has the response on the config while it transforms, and loses it if a transform throws.
    transformed = asRecord<'response'>(this).response;
    rawBody = body;
    return body;
  }
  const guarded = Object.assign(copyFields(config), {
    transformResponse: [keepRawBody, config.transformResponse ?? []].flat(),
  });
  // A stream that stalls in its body no longer leads to its session, so we can't close that. But axios shares a
  // session only among requests whose options are equal.
  const lostConnections = state.history.filter(({ code }) => code).length;
  if (lostConnections > 0)
    Object.assign(guarded, { http2Options: { ...asRecord(http2Options), lostConnections } });

  return send(guarded).then((outcome) => {
    const response = (outcome.value ?? transformed) as AxiosResponse | undefined; // Both come from axios.
    if (!response || response.status >= 400 || config.responseType === 'stream') return outcome;
    if (!wasTruncated(response, rawBody, config)) return outcome;
    // This is the error that axios gives for the same thing over HTTP/1.1.
    const message = 'stream has been aborted';
    return { error: new axios.AxiosError(message, 'ERR_BAD_RESPONSE', guarded, response.request, response) };
  });
}
