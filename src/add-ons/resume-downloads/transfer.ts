import { codeOf, readError } from '../../core/errors.js';
import { Scope } from '../../core/scope.js';
import { openSource, release, type Chunk, type Source } from '../../http/body/streams.js';
import type { Download, HttpCall, HttpPolicy, HttpReport, LayerAddOn, Send } from '../../http/layer.js';
import { runHttpCall } from '../../http/run.js';
import { isTransientTransport } from '../../http/transport.js';
import type { Joint, Progress } from './progress.js';

/** One response's share of a download. It is opened when it is first read. */
class Part {
  private source: Source | undefined;

  constructor(
    readonly report: HttpReport,
    readonly download: Download,
  ) {}

  read(): Promise<Chunk | undefined> {
    return (this.source ??= openSource(this.download.body)).read();
  }

  close(): void {
    this.source?.close();
    this.report.release?.();
    this.download.abort?.();
  }
}

/** The bytes of one download, from as many responses as it takes. It does nothing until it is read. */
export class Transfer implements Source {
  /** It is cancelled when the reader closes the stream. */
  private readonly scope = new Scope();
  private part: Part;

  constructor(
    private readonly call: HttpCall,
    first: { readonly report: HttpReport; readonly download: Download },
    private readonly progress: Progress,
    private readonly stallTimeout: number,
  ) {
    this.part = new Part(first.report, first.download);
  }

  async read(): Promise<Chunk | undefined> {
    const { progress } = this;
    let chunk: Chunk | undefined;
    try {
      chunk = await this.readPart(this.scope);
    } catch (error) {
      this.scope.throwIfCancelled();
      this.part.close();
      if (progress.delivered === progress.total && !isAbort(error)) return undefined;
      chunk = await this.resume(error);
    }
    if (chunk) progress.add(chunk);
    if (progress.delivered > this.part.download.mostBytes) {
      this.close();
      throw this.call.host.createError(
        'ERR_BAD_RESPONSE',
        `maxContentLength size of ${this.part.download.mostBytes} exceeded`,
      );
    }
    return chunk;
  }

  close(): void {
    this.scope.abort();
    this.part.close();
  }

  /** Silence counts only here, while the reader is waiting. */
  private async readPart(scope: Scope): Promise<Chunk | undefined> {
    const reading = scope.child(this.stallTimeout);
    try {
      const chunk = await reading.race(this.part.read());
      // A server may send less than the range that it was asked for.
      const isShort =
        !chunk && this.part.report.status === 206 && this.progress.delivered < (this.progress.total ?? 0);
      if (isShort) throw this.call.host.createError('ERR_DOWNLOAD_CUT', 'The response ended early');
      return chunk;
    } finally {
      reading.close();
    }
  }

  /**
   * Gets the next new bytes, in a call whose first attempt is the one that was cut. Each cut starts such a call,
   * which is how new bytes restore the retries.
   */
  private async resume(cut: unknown): Promise<Chunk | undefined> {
    const { host, policy } = this.call;
    let last: HttpReport | undefined;
    const resuming: LayerAddOn = {
      name: 'resumeDownloads',
      stage: 'download',
      layer: (next, call) => async () => {
        // The attempt that was cut is the first.
        call.attempts ||= 1;
        last = last ? await this.reconnect(next, call) : { ...this.reportCut(cut), healthy: true };
        return last;
      },
    };
    const scope = new Scope();
    scope.onClose(this.scope.onCancel(scope.cancel.bind(scope)));
    const outcome = await runHttpCall(host, resumingPolicy(policy, resuming), scope);
    // Only `reconnect` puts a chunk there.
    if (last?.delivered === outcome && last.verdict === 'success') return outcome.result as Chunk | undefined;

    last?.release?.();
    this.part.close();
    if ('error' in outcome) throw outcome.error;
    release(outcome.result);
    throw host.createError(
      'ERR_DOWNLOAD_CUT',
      `The download was cut, and resuming it got status ${last?.status}`,
    );
  }

  /** One attempt. It succeeds when it has a byte that is new, or has shown that there are no more. */
  private async reconnect(next: Send, call: HttpCall): Promise<HttpReport> {
    const headers = this.progress.headers();
    const report = await next({
      ...call.host.nextRequest(),
      headers,
      needsOwnSignal: true,
      timeout: this.stallTimeout,
    });
    const { status, download } = report;
    if (report.verdict !== 'success') return report;
    if (status !== 200 && status !== 206) {
      const isTransient = call.policy.statusCodes.includes(status ?? 0);
      return { ...report, verdict: isTransient ? 'transient' : 'permanent' };
    }

    const joint = download && this.progress.join({ status, header: download.header });
    if (!joint) return this.reportChange(report);
    this.part = new Part(report, download);
    try {
      const fresh = await this.skipOverlap(joint, call.scope);
      return fresh
        ? { ...report, outcome: {}, delivered: { result: fresh.chunk } }
        : this.reportChange(report);
    } catch (error) {
      this.part.close();
      call.scope.throwIfCancelled();
      return this.reportCut(error);
    }
  }

  /** Reads past what has been delivered. The answer is the first new chunk, or `undefined` if the overlap differs. */
  private async skipOverlap(joint: Joint, scope: Scope): Promise<{ chunk: Chunk | undefined } | undefined> {
    let rest: Chunk | undefined;
    for (let left = joint.overlap; left > 0;) {
      const chunk = await this.readPart(scope);
      if (!chunk) return undefined;
      joint.see?.(chunk.subarray(0, left));
      if (chunk.length > left) rest = chunk.subarray(left);
      left -= chunk.length;
    }
    if (joint.matches?.() === false) return undefined;
    return { chunk: rest ?? (await this.readPart(scope)) };
  }

  private reportCut(error: unknown): HttpReport {
    const { target, safeToRepeat } = this.part.report;
    const verdict = isTransientTransport(error) && !isAbort(error) ? 'transient' : 'permanent';
    return { outcome: { error }, verdict, code: codeOf(error), target, safeToRepeat, wasSent: true };
  }

  private reportChange(report: HttpReport): HttpReport {
    const error = this.call.host.createError(
      'ERR_DOWNLOAD_CHANGED',
      'The download was cut, and has changed since',
    );
    return { ...this.reportCut(error), stopReason: 'not-retryable', release: report.release };
  }
}

const isAbort = (error: unknown) => ['AbortError', 'CanceledError'].includes(readError(error).name);

/** A delivered stream outlives the deadline. Endless retries do need one, so each cut gets it afresh. */
const resumingPolicy = (policy: HttpPolicy, resuming: LayerAddOn): HttpPolicy => ({
  ...policy,
  deadline: policy.retries === Infinity ? policy.deadline : Infinity,
  shouldRetryResult: undefined,
  use: [resuming, ...policy.use.filter(({ stage }) => stage !== 'download')],
});
