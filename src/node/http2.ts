// What axios's `httpVersion: 2` needs before it can be retried.
import axios, { type AxiosProgressEvent, type AxiosResponse } from 'axios';
import type { RetryState } from '../core/types.js';
import { asRecord, getProperty } from '../core/values.js';
import { isServerFailure } from './bad-connection.js';
import { nodeRequestOf } from './request.js';

/** One attempt over HTTP/2. */
export interface Http2Watch {
  /** Settings to send the attempt with. */
  readonly settings: object;
  /** The error for a response whose body is truncated, or nothing if it is whole. */
  errorFor(response: unknown): Error | undefined;
}

/**
 * Node ends the stream of a truncated HTTP/2 body as it ends any other, so axios resolves with the part that came. A reset
 * leaves its code on the stream, unless that is the code for "no error". So we also count the bytes, by axios's progress
 * events, which come before any decoding. If there is no `Content-Length` either, we can't tell.
 */
export function watchHttp2(
  config: AxiosResponse['config'],
  { state }: { state: RetryState },
): Http2Watch | undefined {
  const { httpVersion, http2Options } = asRecord<'httpVersion' | 'http2Options'>(config);
  if (Number(httpVersion) !== 2) return undefined;
  const isBuffered = config.responseType !== 'stream';

  const usersListener = config.onDownloadProgress;
  let received = 0;
  function onDownloadProgress(event: AxiosProgressEvent): void {
    received = event.loaded;
    usersListener?.(event);
  }

  // A retry after no answer, or after a 5xx, needs another connection. A stream that has ended no longer leads to its session, so
  // we can't close that. But axios shares a session only among requests whose options are equal. So we add an option
  // that means nothing to Node, and that differs after each such failure.
  const lostConnections = state.history.filter(({ code, status }) => code ?? isServerFailure(status)).length;

  return {
    settings: {
      ...(isBuffered && { onDownloadProgress }),
      ...(lostConnections > 0 && { http2Options: { ...asRecord(http2Options), lostConnections } }),
    },
    errorFor(response) {
      const { request, headers, status } = asRecord<'request' | 'headers' | 'status'>(response);
      const stream = nodeRequestOf(request);
      // Another adapter than axios's own may have ignored `httpVersion`.
      if (!isBuffered || !stream || !('rstCode' in stream) || Number(status) >= 400) return undefined;
      const hasBody = config.method !== 'head' && status !== 204 && status !== 304;
      const isShort = hasBody && received < Number(getProperty(headers, 'content-length'));
      if (!stream.rstCode && !isShort) return undefined;
      // This is the error that axios gives for the same thing over HTTP/1.1. Having a stream, it is axios's response.
      return new axios.AxiosError(
        'stream has been aborted',
        'ERR_BAD_RESPONSE',
        config,
        request,
        response as AxiosResponse,
      );
    },
  };
}
