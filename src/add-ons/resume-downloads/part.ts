import { timeoutError } from '../../core/scope.js';
import { after } from '../../core/time.js';
import type { HttpReport } from '../../http/call.js';
import type { Chunk, Stream } from '../../http/streams.js';
import { openSource, type Source } from '../stream-source.js';
import { endedEarly, hasChanged, type Download } from './download.js';
import { watchForQuietCut } from './http2.js';

/** One response's share of a download. It is opened when it is first read. */
export class Part {
  private source: Source | undefined;
  /** Why it was closed from outside. A read that was pending then would otherwise look like the end. */
  private failure: { readonly error: unknown } | undefined;
  private readonly wasCut: () => boolean;

  /** `bytesLeft` is how many bytes the response says that it has. */
  constructor(
    private readonly download: Download,
    readonly report: HttpReport,
    private readonly body: Stream,
    private bytesLeft: number,
  ) {
    this.wasCut = watchForQuietCut(report);
  }

  /** The next bytes, or `undefined` at the response's end. Silence counts only here, while the reader is waiting. */
  async read(): Promise<Chunk | undefined> {
    const stopTimer = after(this.download.stallTimeout, this.onStall);
    try {
      const chunk = await (this.source ??= openSource(this.body)).read();
      this.bytesLeft -= chunk?.length ?? 0;
      if (this.bytesLeft < 0) throw hasChanged(this.download);
      if (!chunk && this.wasCut()) throw endedEarly(this.download);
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
    this.report.release?.();
    this.source?.close();
  }

  private readonly onStall = () => {
    this.close(timeoutError(this.download.stallTimeout));
  };
}
