import { Cutoff } from '../core/cutoff.js';
import { codeOf, isAbort } from '../core/errors.js';
import { Call } from '../core/loop.js';
import { assertBounded, badValue } from '../core/options.js';
import { outlive } from '../core/outlive.js';
import { Pacer, type Gates } from '../core/rate-limit.js';
import type { Report } from '../core/report.js';
import type { CommonOptions, RetryEvent } from '../core/types.js';
import { judgeRequest } from '../http/idempotency.js';
import {
  readClientOptions,
  readRequestOptions,
  type BodyOption,
  type HttpOptions,
  type HttpPolicy,
} from '../http/options.js';
import { assertUnsent, isStream, release } from '../http/release.js';
import { judgeResponse } from '../http/status.js';
import { isRefusal, isTransientTransport, neverConnected } from '../http/transport.js';
import { describeRequest, originOf } from '../http/url.js';
import { cloneOf } from './clone.js';
import { KeptBody } from './kept-body.js';
import { readRequest, type FetchRequest } from './request.js';

/** The options of `wrapFetch`. A failed response is an event's `result`, and a network failure its `error`. */
export interface WrapFetchOptions
  extends
    CommonOptions<RetryEvent<Response>, Response>,
    HttpOptions<Pick<Request, 'url' | 'method' | 'headers'>> {}

/** The init of a wrapped fetch. */
export interface RetryRequestInit extends RequestInit {
  /**
   * Options for this request, a number of retries, `false` for none, or `true` for no change.
   * @default true
   */
  retry?: (WrapFetchOptions & BodyOption<NonNullable<RequestInit['body']>>) | number | boolean | undefined;
}

/** A `fetch` that retries. */
export type RetryingFetch = (input: Request | URL | string, init?: RetryRequestInit) => Promise<Response>;

type Fetch = (input: Request | URL | string, init?: RequestInit) => Promise<Response>;

/**
 * Returns a drop-in `fetch` that retries transient failures, under the same rules as `attachRetry`. Like `fetch`,
 * it resolves with the last response, whatever its status.
 * @example
 * const client = new Sdk({ fetch: wrapFetch(fetch, { retries: 5 }) });
 */
export function wrapFetch(fetch: Fetch, options?: WrapFetchOptions): RetryingFetch {
  if (typeof fetch !== 'function') throw badValue('fetch', 'a function', fetch);
  const client = readClientOptions(options);
  const gates: Gates = new Map();

  return async (input, init) => {
    const { retry, ...rest } = init ?? {};
    const policy = readRequestOptions(client, retry);
    const target = readRequest(input, rest, policy);
    assertBounded(policy, target.signal);

    const { request, url, method } = target;
    const sendsOwnBody =
      request &&
      request.body !== null &&
      !/^(get|head)$/i.test(method) &&
      !policy.body &&
      (rest.body ?? null) === null;
    const kept = sendsOwnBody && policy.retries ? new KeptBody(request) : undefined;
    const keyOf = policy.shareRateLimit;
    const headers = () => new Headers(target.init.headers ?? request?.headers);
    const task = {
      attempt: attempts(fetch, target, policy, kept),
      pacer: keyOf
        ? new Pacer(
            gates,
            () => (keyOf === true ? originOf(url) : keyOf({ url, method, headers: headers() })),
            policy.maxRetryAfter,
          )
        : undefined,
    };
    try {
      // The loop resolves with what an attempt resolved with.
      return (await new Call(
        task,
        withClones(policy),
        new Cutoff(policy.deadline, target.signal),
      ).run()) as Response;
    } finally {
      kept?.drop();
    }
  };
}

function attempts(fetch: Fetch, target: FetchRequest, policy: HttpPolicy, kept: KeptBody | undefined) {
  const { request, input, url, method, hasKey, signal } = target;
  const last = {};

  return async (attempt: number, cutoff: Cutoff): Promise<Report> => {
    const init: RequestInit & { duplex?: 'half' } = { ...target.init };
    if (policy.body) {
      // fetch itself refuses what isn't a body.
      init.body = (await policy.body()) as BodyInit;
      init.duplex ??= 'half';
      assertUnsent(init.body, last);
      if (cutoff.isOver()) throw cutoff.error;
    } else if (attempt > 1 && kept?.whole) {
      init.body = kept.whole;
    }
    const controller = policy.deadline < Infinity ? cutoff.fork() : undefined;
    if (controller) init.signal = controller.signal;
    // An init that has anything in it resets these two.
    const referral = request &&
      Object.keys(init).length && { referrer: request.referrer, referrerPolicy: request.referrerPolicy };

    let report: Report;
    let notApplied: boolean;
    try {
      const response = await fetch(input, { ...(referral || {}), ...init });
      outlive(response.body, controller, signal);
      report = judgeResponse(response, policy.statusCodes);
      notApplied = isRefusal(response.status) && !response.redirected;
    } catch (error) {
      const transient = !isAbort(error) && isTransientTransport(error);
      report = { outcome: { error }, verdict: transient ? 'transient' : 'permanent', code: codeOf(error) };
      notApplied = !target.followsRedirects && neverConnected(error);
    }
    judgeRequest(report, { attempt, method, hasKey, notApplied }, policy);
    const releaseResponse = report.release;
    return {
      ...report,
      origin: originOf(url),
      label: describeRequest(method, url),
      replayable: () => kept?.isWhole() ?? (!!policy.body || !isStream(init.body)),
      release: (ifUnread) => {
        releaseResponse?.(ifUnread);
        if (policy.body) release(init.body);
      },
    };
  };
}

/** Gives the predicates a clone, so that they can read the body and the caller still can. */
function withClones(policy: HttpPolicy): HttpPolicy {
  const { shouldRetry, shouldRetryResult } = policy;
  const lend = async <Answer>(
    response: unknown,
    use: (clone: unknown) => Answer | PromiseLike<Answer>,
  ): Promise<Answer> => {
    // Every result here is a response.
    const clone = response && cloneOf(response as Response);
    try {
      return await use(clone);
    } finally {
      if (clone) release((clone as Response).body);
    }
  };
  return {
    ...policy,
    shouldRetry:
      shouldRetry &&
      ((event) => lend(event.result, (result) => shouldRetry(result ? { ...event, result } : event))),
    shouldRetryResult: shouldRetryResult && ((response) => lend(response, shouldRetryResult)),
  };
}
