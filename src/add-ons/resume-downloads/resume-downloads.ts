import { readOptions, timeLimit } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { asRecord } from '../../core/values.js';
import type { HttpCall, OutgoingRequest, PendingRequest, Send } from '../../http/call.js';
import type { HttpResult } from '../../http/result.js';
import { muteErrors } from '../../http/streams.js';
import type { AddOn } from '../../http/types.js';
import { addOn, ORDER, withCheck } from '../shared/middleware.js';
import { withStream } from '../shared/response-body.js';
import { createStreamLike } from '../shared/streams.js';
import { absoluteOriginOf, originOf, pageOrigin } from '../shared/url-keys.js';
import { DownloadEvents } from './download-events.js';
import { downloadIn, DownloadResponse } from './download-response.js';
import { readResponseInfo } from './response-info.js';
import { resumeStateOf } from './resume-state.js';
import { Transfer } from './transfer.js';

/** The options of `resumeDownloads`. */
export interface ResumeDownloadsOptions {
  /**
   * How long the server may be silent while the reader is waiting, in milliseconds.
   * @default 30_000
   */
  stallTimeout?: number | undefined;
}

/**
 * Makes a streamed GET go on in the same stream when its connection breaks or falls silent. The reader gets the
 * bytes of one version of the resource, or an error.
 * @example
 * attachRetry(api, { use: [resumeDownloads()] });
 * const { data } = await api.get('/backup.tar', { responseType: 'stream' });
 */
export function resumeDownloads(options?: ResumeDownloadsOptions): AddOn {
  const { stallTimeout } = readOptions({ stallTimeout: 30 * SECOND }, options, { stallTimeout: timeLimit });

  async function send(call: HttpCall, pending: PendingRequest, next: Send): Promise<HttpResult> {
    const events = new DownloadEvents();
    const listener = events.createListener();
    // The events of a body that axios reads by itself come before we see the response.
    const listenIfStream = (outgoing: OutgoingRequest) =>
      asRecord<'responseType'>(outgoing.request).responseType === 'stream'
        ? listener.check(outgoing)
        : undefined;
    const result = await next(withCheck(pending, listenIfStream));
    const { status, target, kind } = result;
    if (kind !== 'transient') listener.open(0);
    const isDownload =
      kind === 'success' && (status === 200 || status === 206) && /^get$/i.test(target.method);
    const body = isDownload ? downloadIn(result) : undefined;
    if (!body) return result;

    const info = readResponseInfo(result);
    const isCrossOrigin =
      pageOrigin() !== '' && pageOrigin() !== absoluteOriginOf(info.redirectedTo ?? target.url);
    const resumeState = resumeStateOf(info, isCrossOrigin);
    if (!resumeState) return result;
    // If the body fails before it is first read, that read finds out.
    muteErrors(body);
    const download = { call, origin: originOf(target), resumeState, events, stallTimeout };
    const transfer = new Transfer(
      download,
      new DownloadResponse(download, result, body, resumeState.length ?? Infinity),
    );
    return withStream(result, call, createStreamLike(body, transfer));
  }

  return addOn('resumeDownloads', (call) => [
    { order: ORDER.download, send: (pending, next) => send(call, pending, next) },
  ]);
}
