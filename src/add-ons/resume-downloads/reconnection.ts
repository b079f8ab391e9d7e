import { hasFailed } from '../../core/outcome.js';
import { followUp } from '../../core/call.js';
import { codeOf, readError } from '../../core/errors.js';
import type { Scope } from '../../core/scope.js';
import { isFunction, shapeOf } from '../../core/values.js';
import type { HttpCall, HttpPolicy, HttpReport, Outgoing, Plan, Send, UserRequest } from '../../http/call.js';
import { addOn, STAGES, type Layer } from '../layers.js';
import { isTransientTransport } from '../../http/failures.js';
import { readHeader, writeHeader } from '../../http/headers.js';
import type { Chunk } from '../../http/streams.js';
import { downloadIn, headOf } from './download.js';
import { Part } from './part.js';
import type { Joint, Progress } from './progress.js';

const RANGE_NOT_SATISFIABLE = 416;

/** Where a download goes on: a response, and the first bytes of it that are new. Without those, it is complete. */
export interface Continuation {
  readonly part: Part | undefined;
  readonly chunk: Chunk | undefined;
}

export const isAbort = (error: unknown): boolean =>
  ['AbortError', 'CanceledError'].includes(readError(error).name);

/**
 * Gets a download going again after one cut. It is a call of its own, which ends at the first new byte. That is
 * how new bytes restore the retries.
 */
export class Reconnection {
  private continuation: Continuation | undefined;
  private lastReport: HttpReport | undefined;

  constructor(
    private readonly original: HttpCall,
    private readonly progress: Progress,
    private readonly stallTimeout: number,
  ) {}

  /** `cut` is the part that failed, and `error` what it failed with. */
  async run(cut: Part, error: unknown, scope: Scope): Promise<Continuation> {
    const layerFor = (call: HttpCall): Layer => ({
      stage: STAGES.download,
      send: async (plan, next) => {
        // The loop first hears of the cut, as of a failed attempt, though no request was sent for it.
        if (!call.lastReport) return { ...failureOf(cut.report, error), isUnsent: true };
        return (this.lastReport = await this.attempt(plan, next, call));
      },
    });
    const outcome = await followUp(
      this.original,
      resumingPolicy(this.original.policy, this.stallTimeout, layerFor),
      scope,
    ).run();
    if (this.continuation) return this.continuation;

    this.lastReport?.release?.();
    if (hasFailed(outcome)) throw outcome.error;
    const status = this.lastReport?.status;
    throw this.original.createError(
      'ERR_DOWNLOAD_CUT',
      `The download was cut, and resuming it got status ${status}`,
    );
  }

  private async attempt(plan: Plan, next: Send, call: HttpCall): Promise<HttpReport> {
    const { progress, stallTimeout } = this;
    const addHeaders = ({ headers }: UserRequest) => {
      for (const [name, value] of Object.entries(progress.headers())) writeHeader(headers, name, value);
    };
    const report = await next({
      ...plan,
      edit: addHeaders,
      check: acceptPartial,
    });
    const { status } = report;
    const download = downloadIn(report);
    if (status === RANGE_NOT_SATISFIABLE && this.isComplete(report)) {
      report.release?.();
      return this.succeed(report, { part: undefined, chunk: undefined });
    }
    if (report.verdict !== 'success') return report;
    if (status !== 200 && status !== 206) {
      // `validateStatus` has accepted it, but it has none of our bytes.
      return {
        ...report,
        verdict: call.policy.statusCodes.includes(status ?? 0) ? 'transient' : 'permanent',
      };
    }

    const joint = download && progress.join(headOf(report));
    if (!joint) return this.reportChange(report);
    const part = new Part(report, download, stallTimeout);
    const stopListening = call.scope.onCancel(({ error }) => {
      part.close(error);
    });
    try {
      const continuation = await this.skipOverlap(part, joint);
      return continuation ? this.succeed(report, continuation) : this.reportChange(report);
    } catch (error) {
      part.close();
      call.scope.throwIfCancelled();
      return failureOf(report, error);
    } finally {
      stopListening();
    }
  }

  /** A range that starts at the very end is refused, with the total length. */
  private isComplete({ response }: HttpReport): boolean {
    const range = readHeader(shapeOf<'headers'>(response).headers, 'content-range');
    return range.endsWith(`*/${this.progress.delivered}`);
  }

  /** Reads past what has been delivered. There is no continuation if those bytes differ. */
  private async skipOverlap(part: Part, joint: Joint): Promise<Continuation | undefined> {
    let rest: Chunk | undefined;
    for (let left = joint.overlap; left > 0;) {
      const chunk = await part.read();
      if (!chunk) return undefined;
      joint.see?.(chunk.subarray(0, left));
      if (chunk.length > left) rest = chunk.subarray(left);
      left -= chunk.length;
    }
    if (joint.matches?.() === false) return undefined;
    const chunk = rest ?? (await part.read());
    if (!chunk && !this.progress.mayEndAfter(part.report.status)) throw endedEarly(this.original);
    return { part, chunk };
  }

  private succeed(report: HttpReport, continuation: Continuation): HttpReport {
    this.continuation = continuation;
    return { ...report, verdict: 'success', stopReason: undefined };
  }

  private reportChange(report: HttpReport): HttpReport {
    const error = this.original.createError(
      'ERR_DOWNLOAD_CHANGED',
      'The download was cut, and has changed since',
    );
    return { ...failureOf(report, error), stopReason: 'not-retryable', release: report.release };
  }
}

export const endedEarly = (call: HttpCall): Error =>
  call.createError('ERR_DOWNLOAD_CUT', 'The response ended before the download did');

/** The report on an attempt whose headers were good, and whose body then failed. */
function failureOf({ target, isIdempotent }: HttpReport, error: unknown): HttpReport {
  const verdict = isTransientTransport(error) && !isAbort(error) ? 'transient' : 'permanent';
  return { outcome: { error }, verdict, code: codeOf(error), target, isIdempotent };
}

/** A delivered stream outlives the deadline. Endless retries do need one, so each cut gets it afresh. */
function resumingPolicy(
  policy: HttpPolicy,
  stallTimeout: number,
  layerFor: (call: HttpCall) => Layer,
): HttpPolicy {
  const others = policy.use.filter(({ name }) => name !== 'resumeDownloads');
  return {
    ...policy,
    deadline: policy.retries === Infinity ? policy.deadline : Infinity,
    timeout: Math.min(policy.timeout ?? Infinity, stallTimeout),
    shouldRetryResult: undefined,
    use: [...others, addOn('resumeDownloads', (call) => [layerFor(call)])],
  };
}

/** A `validateStatus` that accepts only a 200 didn't expect us to ask for a range. */
function acceptPartial({ request, overrides }: Outgoing): undefined {
  const { validateStatus } = shapeOf<'validateStatus'>(request);
  if (isFunction(validateStatus))
    overrides.validateStatus = (status: number) => status === 206 || validateStatus(status);
}
