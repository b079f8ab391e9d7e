import { Scope } from '../../core/scope.js';
import { shapeOf } from '../../core/values.js';
import type { Chunk } from '../../http/streams.js';
import type { Source } from '../stream-source.js';
import { captureContext } from './context.js';
import { endedEarly, type Download } from './download.js';
import type { Part } from './part.js';
import { isCut, Reconnection } from './reconnection.js';

/** The bytes of one download, from as many responses as it takes. It does nothing until it is read. */
export class Transfer implements Source {
  onFailure: ((error: unknown) => void) | undefined;
  /** It is cancelled when the caller aborts, or closes the stream. */
  private readonly scope = new Scope();
  /** The reader may be another user's code, whose async context would give a resumed request that user's token. */
  private readonly inContextOfCall = captureContext();
  private hasStarted = false;
  private isComplete = false;

  constructor(
    private readonly download: Download,
    private part: Part,
  ) {}

  async read(): Promise<Chunk | undefined> {
    if (!this.hasStarted) this.start();
    if (this.isComplete) return undefined;
    let chunk: Chunk | undefined;
    try {
      chunk = await this.part.read();
      if (!chunk && !this.download.progress.mayEndAfter(this.part.report.status))
        throw endedEarly(this.download);
    } catch (error) {
      chunk = await this.inContextOfCall(() => this.resume(error));
    }

    if (chunk) this.count(chunk);
    else this.finish();
    return chunk;
  }

  close(): void {
    this.onFailure = undefined;
    this.scope.abort();
    this.part.close();
  }

  private start(): void {
    this.hasStarted = true;
    this.scope.onCancel((cancellation) => {
      void Promise.resolve(this.download.call.cancelError(cancellation)).then((error) => {
        this.onFailure?.(error);
        this.part.close(error);
        this.scope.close();
      });
    });
    this.download.call.followCaller(this.scope);
  }

  private count(chunk: Chunk): void {
    const { maxContentLength } = shapeOf<'maxContentLength'>(this.download.call.eventConfig?.());
    const mostBytes = Number(maxContentLength) >= 0 ? Number(maxContentLength) : Infinity;
    this.download.progress.add(chunk);
    if (this.download.progress.delivered <= mostBytes) return;
    this.finish();
    this.part.close();
    throw this.download.call.createError(
      'ERR_BAD_RESPONSE',
      `maxContentLength size of ${mostBytes} exceeded`,
    );
  }

  private finish(): void {
    this.isComplete = true;
    this.scope.close();
  }

  /** The first new bytes after a cut. */
  private async resume(error: unknown): Promise<Chunk | undefined> {
    const { download, scope } = this;
    const { progress } = download;
    this.part.close();
    if (scope.cancellation) throw error;
    if (progress.delivered === progress.length && isCut(error)) return undefined;
    progress.noteCut?.();

    const reconnecting = new Scope();
    reconnecting.onClose(scope.onCancel((cancellation) => reconnecting.cancel(cancellation)));
    try {
      const { part, chunk } = await new Reconnection(download).run(this.part, error, reconnecting);
      this.part = part;
      // The stream may have been closed just as the new response came.
      if (reconnecting.cancellation) part.close();
      return chunk;
    } catch (failure) {
      this.finish();
      throw failure;
    }
  }
}
