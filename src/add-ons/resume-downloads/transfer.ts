import { Scope } from '../../core/scope.js';
import { shapeOf } from '../../core/values.js';
import type { HttpCall } from '../../http/call.js';
import type { Chunk } from '../../http/streams.js';
import type { Source } from '../stream-source.js';
import type { Part } from './part.js';
import type { Progress } from './progress.js';
import { endedEarly, isAbort, Reconnection } from './reconnection.js';

/** The bytes of one download, from as many responses as it takes. It does nothing until it is read. */
export class Transfer implements Source {
  onFailure: ((error: unknown) => void) | undefined;
  /** It is cancelled when the caller aborts, or closes the stream. */
  private readonly scope = new Scope();
  private hasStarted = false;
  private isComplete = false;

  constructor(
    private readonly call: HttpCall,
    private part: Part,
    private readonly progress: Progress,
    private readonly stallTimeout: number,
  ) {}

  async read(): Promise<Chunk | undefined> {
    if (!this.hasStarted) this.start();
    if (this.isComplete) return undefined;
    let chunk: Chunk | undefined;
    try {
      chunk = await this.part.read();
      if (!chunk && !this.progress.mayEndAfter(this.part.report.status)) throw endedEarly(this.call);
    } catch (error) {
      chunk = await this.resume(error);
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
      void Promise.resolve(this.call.cancelError(cancellation)).then((error) => {
        this.onFailure?.(error);
        this.part.close(error);
        this.scope.close();
      });
    });
    this.call.followCaller(this.scope);
  }

  private count(chunk: Chunk): void {
    const { maxContentLength } = shapeOf<'maxContentLength'>(this.call.eventConfig?.());
    const mostBytes = Number(maxContentLength) >= 0 ? Number(maxContentLength) : Infinity;
    this.progress.add(chunk);
    if (this.progress.delivered <= mostBytes) return;
    this.finish();
    this.part.close();
    throw this.call.createError('ERR_BAD_RESPONSE', `maxContentLength size of ${mostBytes} exceeded`);
  }

  private finish(): void {
    this.isComplete = true;
    this.scope.close();
  }

  /** The first new bytes after a cut. */
  private async resume(error: unknown): Promise<Chunk | undefined> {
    const { progress, scope } = this;
    this.part.close();
    if (scope.cancellation) throw error;
    if (progress.delivered === progress.total && !isAbort(error)) return undefined;

    const reconnecting = new Scope();
    reconnecting.onClose(scope.onCancel(reconnecting.cancel.bind(reconnecting)));
    try {
      const reconnection = new Reconnection(this.call, progress, this.stallTimeout);
      const { part = this.part, chunk } = await reconnection.run(this.part, error, reconnecting);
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
