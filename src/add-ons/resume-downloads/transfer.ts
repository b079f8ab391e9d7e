import { CancelScope } from '../../core/cancel-scope.js';
import { Clock } from '../../core/time.js';
import { getProperty } from '../../core/values.js';
import type { Chunk } from '../../http/streams.js';
import type { Source } from '../shared/streams.js';
import { endedEarly, type Download, type DownloadResponse } from './download-response.js';
import { isInterruption, Reconnection } from './reconnection.js';

/** The bytes of one download, from as many responses as it takes. It does nothing until it is read. */
export class Transfer implements Source {
  onFailure: ((error: unknown) => void) | undefined;
  /** It is cancelled when the caller aborts, or closes the stream. */
  private readonly scope = new CancelScope();
  /** The reader may be another user's code, whose async context would give a resumed request that user's token. */
  private readonly inContextOfCall = captureContext();
  /** axios checks its `maxContentLength` against each response, and we against the whole download. */
  private maxBytes = Infinity;
  private hasStarted = false;
  private isComplete = false;

  constructor(
    private readonly download: Download,
    private response: DownloadResponse,
  ) {}

  async read(): Promise<Chunk | undefined> {
    if (!this.hasStarted) this.start();
    if (this.isComplete) return undefined;
    let chunk: Chunk | undefined;
    try {
      chunk = await this.response.read();
      if (!chunk && !this.download.resumeState.mayEndAfter(this.response.result.status))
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
    this.response.close();
  }

  private start(): void {
    this.hasStarted = true;
    const limit = Number(getProperty(this.download.call.request(), 'maxContentLength'));
    if (limit >= 0) this.maxBytes = limit;
    this.scope.onCancel((cancellation) => {
      void Promise.resolve(this.download.call.cancelError(cancellation)).then((error) => {
        this.onFailure?.(error);
        this.response.close(error);
        this.scope.close();
      });
    });
    this.download.call.followCaller(this.scope);
  }

  private count(chunk: Chunk): void {
    const { maxBytes } = this;
    this.download.resumeState.add(chunk);
    if (this.download.resumeState.delivered <= maxBytes) return;
    this.finish();
    this.response.close();
    throw this.download.call.createError('ERR_BAD_RESPONSE', `maxContentLength size of ${maxBytes} exceeded`);
  }

  private finish(): void {
    this.isComplete = true;
    this.scope.close();
  }

  /** The first new bytes after an interruption. */
  private async resume(error: unknown): Promise<Chunk | undefined> {
    const { download, scope } = this;
    const { resumeState } = download;
    this.response.close();
    if (scope.cancellation) throw error;
    if (resumeState.delivered === resumeState.length && isInterruption(error)) return undefined;
    resumeState.noteInterruption?.();

    // It has a clock of its own, since a call's deadline and `elapsed` count from when its clock was made.
    const reconnecting = scope.child(Infinity, new Clock());
    try {
      const { response, chunk } = await new Reconnection(download).run(this.response, error, reconnecting);
      this.response = response;
      // The stream may have been closed just as the new response came.
      if (reconnecting.cancellation) response.close();
      return chunk;
    } catch (failure) {
      this.finish();
      throw failure;
    }
  }
}

type RunInContext = <Result>(work: () => Promise<Result>) => Promise<Result>;

/**
 * Gives a way to run work, one piece at a time, in the async context of this very call. It needs no Node module,
 * since a promise's callback runs in the context in which it was added, whoever resolves the promise.
 */
function captureContext(): RunInContext {
  let submit: (job: () => void) => void;
  function awaitJob(): void {
    void new Promise<() => void>((resolve) => (submit = resolve)).then((job) => {
      awaitJob();
      job();
    });
  }
  awaitJob();
  return (work) => new Promise((resolve) => submit(() => resolve(work())));
}
