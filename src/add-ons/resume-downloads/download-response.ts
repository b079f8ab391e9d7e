import { timeoutError } from '../../core/errors.js';
import { after } from '../../core/time.js';
import { asRecord } from '../../core/values.js';
import type { HttpCall } from '../../http/call.js';
import type { HttpResult } from '../../http/result.js';
import type { Chunk, Stream } from '../../http/streams.js';
import { streamOf } from '../shared/response-body.js';
import { isUnread, openSource, type Source } from '../shared/streams.js';
import type { DownloadEvents } from './download-events.js';
import { watchForTruncation } from './http2.js';
import type { ResumeState } from './resume-state.js';

/** One response's share of a download. It is opened when it is first read. */
export class DownloadResponse {
  private source: Source | undefined;
  /** Why it was closed from outside. A read that was pending then would otherwise look like the end. */
  private failure: { readonly error: unknown } | undefined;
  private readonly wasTruncated: () => boolean;

  /** `bytesLeft` is how many bytes the response says that it has. */
  constructor(
    private readonly download: Download,
    readonly result: HttpResult,
    private readonly body: Stream,
    private bytesLeft: number,
  ) {
    this.wasTruncated = watchForTruncation(result);
  }

  /** The next bytes, or `undefined` at the response's end. Silence counts only here, while the reader is waiting. */
  async read(): Promise<Chunk | undefined> {
    const stopTimer = after(this.download.stallTimeout, this.onStall);
    try {
      const chunk = await (this.source ??= openSource(this.body)).read();
      this.bytesLeft -= chunk?.length ?? 0;
      if (this.bytesLeft < 0) throw hasChanged(this.download);
      if (!chunk && this.wasTruncated()) throw endedEarly(this.download);
      if (!this.failure) return chunk;
    } catch (error) {
      this.close(error);
    } finally {
      stopTimer();
    }
    throw this.failure?.error;
  }

  /** Closes the connection. A pending read fails with `error`. */
  close(error?: unknown): void {
    if (this.failure) return;
    this.failure = { error };
    this.result.release?.();
    this.source?.close();
  }

  private readonly onStall = () => {
    this.close(timeoutError(this.download.stallTimeout));
  };
}

/** What all the responses of one download share. */
export interface Download {
  /** The call that began it. */
  readonly call: HttpCall;
  /** The server of its first response. */
  readonly origin: string;
  readonly resumeState: ResumeState;
  readonly events: DownloadEvents;
  readonly stallTimeout: number;
}

/** The body of a response, if the interceptors have delivered it untouched, alone or in a response. */
export function downloadIn(result: HttpResult): Stream | undefined {
  const stream = streamOf(result);
  const { delivered } = result;
  const isDelivered =
    !delivered || [delivered.value, asRecord<'data'>(delivered.value).data].includes(stream);
  return stream && isDelivered && isUnread(stream) ? stream : undefined;
}

export const endedEarly = ({ call }: Download): Error =>
  call.createError('ERR_DOWNLOAD_CUT', 'The response ended before the download did');

export const CHANGED = 'ERR_DOWNLOAD_CHANGED';

export const hasChanged = ({ call }: Download): Error =>
  call.createError(CHANGED, 'The server sent bytes that are not the rest of this download');
