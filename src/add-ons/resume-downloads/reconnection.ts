import { hasFailed, stopWith } from '../../core/attempt-result.js';
import { restartCount } from '../../core/call.js';
import type { CancelScope } from '../../core/cancel-scope.js';
import { codeOf } from '../../core/errors.js';
import { asRecord, isFunction } from '../../core/values.js';
import type {
  HttpCall,
  HttpPolicy,
  OutgoingRequest,
  PendingRequest,
  Send,
  SendAttempt,
  UserRequest,
} from '../../http/call.js';
import { writeHeader } from '../../http/headers.js';
import { isAxiosCancel, isTooLarge } from '../../http/network-errors.js';
import type { HttpResult } from '../../http/result.js';
import type { Chunk } from '../../http/streams.js';
import { addOn, ORDER, withCheck, withEdit, type Middleware } from '../shared/middleware.js';
import { originOf } from '../shared/url-keys.js';
import type { ProgressListener } from './download-events.js';
import {
  CHANGED,
  downloadIn,
  endedEarly,
  hasChanged,
  DownloadResponse,
  type Download,
} from './download-response.js';
import { readResponseInfo } from './response-info.js';
import type { Overlap } from './resume-state.js';

const RANGE_NOT_SATISFIABLE = 416;

/** Where a download goes on: a response, and the first bytes of it that are new. Without those, it is complete. */
export interface Continuation {
  readonly response: DownloadResponse;
  readonly chunk: Chunk | undefined;
}

/** Runtimes word a broken body in too many ways to list, so any failure to read one is an interruption, but for these. */
export const isInterruption = (error: unknown): boolean =>
  !isAxiosCancel(error) && !isTooLarge(error) && codeOf(error) !== CHANGED;

/**
 * Gets a download going again after one interruption. It runs a call of its own, which ends at the first new byte.
 * So each interruption has all the retries.
 */
export class Reconnection {
  private continuation: Continuation | undefined;
  private lastResult: HttpResult | undefined;

  constructor(private readonly download: Download) {}

  /** `interrupted` is the response that failed, and `error` what it failed with. */
  async run(interrupted: DownloadResponse, error: unknown, scope: CancelScope): Promise<Continuation> {
    const middlewareFor = (call: HttpCall): Middleware[] => [
      {
        order: ORDER.download,
        // The interruption stands for this call's first attempt, so that a backoff and `onRetry` follow it.
        send: async (pending, next) =>
          call.lastResult ? next(pending) : { ...this.failureOf(interrupted.result, error), isUnsent: true },
      },
      {
        order: ORDER.resume,
        send: async (pending, next) => (this.lastResult = await this.attempt(pending, next, call)),
      },
    ];
    const { call } = this.download;
    const resuming = call.fork(this.policyWith(middlewareFor), {
      entryPoint: call.entryPoint,
      record: call.record,
      scope,
    });
    restartCount(resuming);
    // A fork is of the same class, so the same function can send its attempts.
    const outcome = await resuming.start().run(call.sendAttempt as SendAttempt<HttpCall>);
    if (this.continuation) return this.continuation;

    this.lastResult?.release?.();
    if (hasFailed(outcome)) throw outcome.error;
    const message = `The download was interrupted, and resuming it got status ${this.lastResult?.status}`;
    throw call.createError('ERR_DOWNLOAD_CUT', message);
  }

  /** A delivered stream outlives the deadline. Endless retries do need one, so each interruption gets it afresh. */
  private policyWith(middlewareFor: (call: HttpCall) => Middleware[]): HttpPolicy {
    const { call, stallTimeout } = this.download;
    const { policy } = call;
    const others = policy.use.filter(({ name }) => name !== 'resumeDownloads');
    return {
      ...policy,
      deadline: policy.retries === Infinity ? policy.deadline : Infinity,
      timeout: Math.min(policy.timeout ?? Infinity, stallTimeout),
      shouldRetryResult: undefined,
      use: [...others, addOn('resumeDownloads', middlewareFor)],
    };
  }

  private async attempt(pending: PendingRequest, next: Send, call: HttpCall): Promise<HttpResult> {
    const { download } = this;
    const addHeaders = ({ headers }: UserRequest) => {
      for (const [name, value] of Object.entries(download.resumeState.headers()))
        writeHeader(headers, name, value);
    };
    const listener = download.events.createListener();
    const result = await next(
      withCheck(withCheck(withEdit(pending, addHeaders), acceptPartial), listener.check),
    );
    const { status, kind } = result;

    // Our range starts within what the file once had, so the file has shrunk.
    if (status === RANGE_NOT_SATISFIABLE) return this.failureOf(result, hasChanged(download));

    if (kind !== 'success') return result;
    if (status === 200 || status === 206) return await this.continueWith(result, listener, call.scope);
    // `validateStatus` has accepted it, but it has none of our bytes.
    return { ...result, kind: call.policy.statusCodes.includes(status ?? 0) ? 'transient' : 'permanent' };
  }

  private async continueWith(
    result: HttpResult,
    listener: ProgressListener,
    scope: CancelScope,
  ): Promise<HttpResult> {
    const { download } = this;
    const body = downloadIn(result);
    const overlap = body && download.resumeState.join(readResponseInfo(result));
    if (!overlap) return this.failureOf(result, hasChanged(download));

    const response = new DownloadResponse(
      download,
      result,
      body,
      (overlap.end ?? download.resumeState.length ?? Infinity) - overlap.start,
    );
    const stopListening = scope.onCancel(({ error }) => response.close(error));
    try {
      this.continuation = { response, chunk: await this.skipOverlap(response, overlap) };
      listener.open(overlap.start);
      return { ...result, kind: 'success', next: undefined };
    } catch (error) {
      response.close();
      scope.throwIfCancelled();
      return this.failureOf(result, error);
    } finally {
      stopListening();
    }
  }

  /** Reads past what has been delivered, checks that it is the same, and returns the first new bytes. */
  private async skipOverlap(response: DownloadResponse, overlap: Overlap): Promise<Chunk | undefined> {
    const { download } = this;
    const { resumeState } = download;
    let rest: Chunk | undefined;
    for (let left = resumeState.delivered - overlap.start; left > 0;) {
      const chunk = await response.read();
      if (!chunk) throw hasChanged(download);
      overlap.add(chunk.subarray(0, left));
      if (chunk.length > left) rest = chunk.subarray(left);
      left -= chunk.length;
    }
    if (!overlap.matches()) throw hasChanged(download);
    const chunk = rest ?? (await response.read());
    if (!chunk && !resumeState.mayEndAfter(response.result.status)) throw endedEarly(download);
    return chunk;
  }

  /** The result of an attempt that got its headers, and then failed. */
  private failureOf({ target, isIdempotent, release }: HttpResult, error: unknown): HttpResult {
    const failure = { outcome: { error }, code: codeOf(error), target, isIdempotent, release };
    // A mirror may have another copy of the file, while the first server still has ours.
    const isFromMirror = failure.code === CHANGED && originOf(target) !== this.download.origin;
    if (isInterruption(error) || isFromMirror) return { ...failure, kind: 'transient' };
    return { ...failure, kind: 'permanent', next: stopWith('not-retryable') };
  }
}

/** A `validateStatus` that accepts only a 200 didn't expect us to ask for a range. */
function acceptPartial({ request, overrides }: OutgoingRequest): undefined {
  const { validateStatus } = asRecord<'validateStatus'>(request);
  if (isFunction(validateStatus)) {
    overrides.validateStatus = (status: number) => status === 206 || validateStatus(status);
  }
}
