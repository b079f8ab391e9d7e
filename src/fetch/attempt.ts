import type { Cutoff } from '../core/cutoff.js';
import { codeOf, isAbort } from '../core/errors.js';
import { outlive } from '../core/outlive.js';
import type { Report } from '../core/report.js';
import { judgeRequest } from '../http/idempotency.js';
import type { HttpPolicy } from '../http/options.js';
import { assertUnsent, isStream, release } from '../http/release.js';
import { judgeResponse } from '../http/response.js';
import { isRefusal, isTransientTransport, neverConnected } from '../http/transport.js';
import { describeRequest, originOf } from '../http/url.js';
import type { KeptBody } from './kept-body.js';
import type { FetchRequest } from './request.js';

export type Fetch = (input: Request | URL | string, init?: RequestInit) => Promise<Response>;

/** The function that makes and judges each attempt of one call. */
export function attemptsOf(
  fetch: Fetch,
  target: FetchRequest,
  policy: HttpPolicy,
  kept: KeptBody | undefined,
) {
  const { input, url, method, hasKey, signal } = target;
  const last = {};

  return async (attempt: number, cutoff: Cutoff): Promise<Report> => {
    const init: RequestInit & { duplex?: 'half' } = { ...target.init };
    const releaseMadeBody = () => policy.body && release(init.body);
    if (policy.body) {
      // fetch itself refuses what isn't a body.
      init.body = (await policy.body()) as BodyInit;
      init.duplex ??= 'half';
      assertUnsent(init.body, last);
    } else if (attempt > 1 && kept?.whole) {
      init.body = kept.whole;
    }
    const controller = policy.deadline < Infinity ? cutoff.fork() : undefined;
    if (controller) init.signal = controller.signal;

    let report: Report;
    let notApplied: boolean;
    try {
      if (cutoff.isOver()) throw cutoff.error;
      const response = await fetch(input, init);
      outlive(response.body, controller, signal);
      report = judgeResponse(response, policy.statusCodes);
      notApplied = isRefusal(response.status) && !response.redirected;
    } catch (error) {
      releaseMadeBody();
      const transient = !isAbort(error) && isTransientTransport(error);
      report = { outcome: { error }, verdict: transient ? 'transient' : 'permanent', code: codeOf(error) };
      notApplied = !target.followsRedirects && neverConnected(error);
    }
    judgeRequest(report, { attempt, method, hasKey, notApplied }, policy);
    const releaseResponse = report.release;
    return Object.assign(report, {
      origin: originOf(url),
      label: describeRequest(method, url),
      replayable: () => kept?.isWhole() ?? (!!policy.body || !isStream(init.body)),
      release() {
        releaseResponse?.();
        releaseMadeBody();
      },
    });
  };
}
