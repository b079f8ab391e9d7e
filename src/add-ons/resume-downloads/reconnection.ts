import { followUp } from '../../core/call.js';
import { codeOf } from '../../core/errors.js';
import { hasFailed } from '../../core/outcome.js';
import type { Scope } from '../../core/scope.js';
import { isFunction, shapeOf } from '../../core/values.js';
import type { HttpCall, HttpPolicy, HttpReport, Outgoing, Plan, Send, UserRequest } from '../../http/call.js';
import { isAxiosCancel, isTooLarge } from '../../http/failures.js';
import { writeHeader } from '../../http/headers.js';
import type { Chunk } from '../../http/streams.js';
import { addOn, STAGES, withCheck, withEdit, type Layer } from '../layers.js';
import { originOf } from '../places.js';
import { CHANGED, downloadIn, endedEarly, hasChanged, type Download } from './download.js';
import { headOf } from './head.js';
import type { Tap } from './meter.js';
import { Part } from './part.js';
import type { Joint } from './progress.js';

const RANGE_NOT_SATISFIABLE = 416;

/** Where a download goes on: a response, and the first bytes of it that are new. Without those, it is complete. */
export interface Continuation {
  readonly part: Part;
  readonly chunk: Chunk | undefined;
}

/** Any failure to read a body is a cut, but for these. Its message says little, and differs in every runtime. */
export const isCut = (error: unknown): boolean =>
  !isAxiosCancel(error) && !isTooLarge(error) && codeOf(error) !== CHANGED;

/**
 * Gets a download going again after one cut. It is a call of its own, which ends at the first new byte. That is
 * how new bytes restore the retries.
 */
export class Reconnection {
  private continuation: Continuation | undefined;
  private lastAnswer: HttpReport | undefined;

  constructor(private readonly download: Download) {}

  /** `cut` is the part that failed, and `error` what it failed with. */
  async run(cut: Part, error: unknown, scope: Scope): Promise<Continuation> {
    const layersFor = (call: HttpCall): Layer[] => [
      {
        stage: STAGES.download,
        // On its first turn the loop has no report yet. It is given the cut as one, with no request sent.
        send: async (plan, next) =>
          call.lastReport ? next(plan) : { ...this.failureOf(cut.report, error), isUnsent: true },
      },
      {
        stage: STAGES.part,
        send: async (plan, next) => (this.lastAnswer = await this.attempt(plan, next, call)),
      },
    ];
    const { call } = this.download;
    const outcome = await followUp(call, this.policyWith(layersFor), scope).run();
    if (this.continuation) return this.continuation;

    this.lastAnswer?.release?.();
    if (hasFailed(outcome)) throw outcome.error;
    const message = `The download was cut, and resuming it got status ${this.lastAnswer?.status}`;
    throw call.createError('ERR_DOWNLOAD_CUT', message);
  }

  /** A delivered stream outlives the deadline. Endless retries do need one, so each cut gets it afresh. */
  private policyWith(layersFor: (call: HttpCall) => Layer[]): HttpPolicy {
    const { call, stallTimeout } = this.download;
    const { policy } = call;
    const others = policy.use.filter(({ name }) => name !== 'resumeDownloads');
    return {
      ...policy,
      deadline: policy.retries === Infinity ? policy.deadline : Infinity,
      timeout: Math.min(policy.timeout ?? Infinity, stallTimeout),
      shouldRetryResult: undefined,
      use: [...others, addOn('resumeDownloads', layersFor)],
    };
  }

  private async attempt(plan: Plan, next: Send, call: HttpCall): Promise<HttpReport> {
    const { download } = this;
    const addHeaders = ({ headers }: UserRequest) => {
      for (const [name, value] of Object.entries(download.progress.headers()))
        writeHeader(headers, name, value);
    };
    const tap = download.meter.tap();
    const report = await next(withCheck(withCheck(withEdit(plan, addHeaders), acceptPartial), tap.check));
    const { status, verdict, outcome } = report;

    // Our range starts within what the file once had, so the file has shrunk.
    if (status === RANGE_NOT_SATISFIABLE) return this.failureOf(report, hasChanged(download));
    // axios takes the signal that ended a silent attempt for a cancel.
    if (verdict === 'transient' && isAxiosCancel(outcome.error)) {
      const error = call.createError('ETIMEDOUT', `timeout of ${call.policy.timeout}ms exceeded`);
      return { ...report, outcome: { error }, delivered: undefined };
    }
    if (verdict !== 'success') return report;
    if (status === 200 || status === 206) return await this.continueWith(report, tap, call.scope);
    // `validateStatus` has accepted it, but it has none of our bytes.
    return { ...report, verdict: call.policy.statusCodes.includes(status ?? 0) ? 'transient' : 'permanent' };
  }

  private async continueWith(report: HttpReport, tap: Tap, scope: Scope): Promise<HttpReport> {
    const { download } = this;
    const body = downloadIn(report);
    const joint = body && download.progress.join(headOf(report));
    if (!joint) return this.failureOf(report, hasChanged(download));

    const part = new Part(
      download,
      report,
      body,
      (joint.end ?? download.progress.length ?? Infinity) - joint.start,
    );
    const stopListening = scope.onCancel(({ error }) => part.close(error));
    try {
      this.continuation = { part, chunk: await this.skipOverlap(part, joint) };
      tap.open(joint.start);
      return { ...report, verdict: 'success', stopReason: undefined };
    } catch (error) {
      part.close();
      scope.throwIfCancelled();
      return this.failureOf(report, error);
    } finally {
      stopListening();
    }
  }

  /** Reads past what has been delivered, checks that it is the same, and returns the first new bytes. */
  private async skipOverlap(part: Part, joint: Joint): Promise<Chunk | undefined> {
    const { download } = this;
    const { progress } = download;
    let rest: Chunk | undefined;
    for (let left = progress.delivered - joint.start; left > 0;) {
      const chunk = await part.read();
      if (!chunk) throw hasChanged(download);
      joint.see(chunk.subarray(0, left));
      if (chunk.length > left) rest = chunk.subarray(left);
      left -= chunk.length;
    }
    if (!joint.matches()) throw hasChanged(download);
    const chunk = rest ?? (await part.read());
    if (!chunk && !progress.mayEndAfter(part.report.status)) throw endedEarly(download);
    return chunk;
  }

  /** The report on an attempt that got its headers, and then failed. */
  private failureOf({ target, isIdempotent, release }: HttpReport, error: unknown): HttpReport {
    const failure = { outcome: { error }, code: codeOf(error), target, isIdempotent, release };
    // A mirror may have another copy of the file, while the first server still has ours.
    const isFromMirror = failure.code === CHANGED && originOf(target) !== this.download.origin;
    if (isCut(error) || isFromMirror) return { ...failure, verdict: 'transient' };
    return { ...failure, verdict: 'permanent', stopReason: 'not-retryable' };
  }
}

/** A `validateStatus` that accepts only a 200 didn't expect us to ask for a range. */
function acceptPartial({ request, overrides }: Outgoing): undefined {
  const { validateStatus } = shapeOf<'validateStatus'>(request);
  if (isFunction(validateStatus)) {
    overrides.validateStatus = (status: number) => status === 206 || validateStatus(status);
  }
}
