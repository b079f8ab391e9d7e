import { field } from '../core/options.js';
import type { Outcome, Report } from '../core/report.js';
import { judgeRequest } from '../http/idempotency.js';
import { isStream, release } from '../http/release.js';
import { describeRequest } from '../http/url.js';
import { wasNotApplied } from './evidence.js';
import { judgeDelivery, judgeOutcome, responseOf, valueOf } from './judge.js';
import { originOfRequest, readKey, urlOf } from './request.js';
import type { CallSetup, Config } from './types.js';

/** The parts of a config that dispatching spoils, as they were before. */
export type Dispatched = Partial<Record<'adapter' | 'data', unknown>>;

/**
 * Reports on an attempt in two steps. What the attempt got is judged now, since the earlier response
 * interceptors may edit it. The returned function takes what they made of it.
 */
export function reportOn(
  { instance, policy, interceptors, state }: CallSetup,
  attempt: number,
  config: Config,
  { adapter, data }: Dispatched,
  outcome: Outcome,
): (delivered: Outcome) => Report {
  const report = judgeOutcome(outcome, policy.statusCodes);
  const value = valueOf(outcome);
  const request = field(value, 'request');
  const body = field(responseOf(outcome), 'data');
  const { method = 'get' } = config;
  // A browser strips the header from a `no-cors` request.
  const hasKey = !!readKey(config) && field(config.fetchOptions, 'mode') !== 'no-cors';
  const notApplied = wasNotApplied(instance, config, adapter, request, report);

  // The predicate is promised the raw response, which an interceptor may edit in place.
  if (policy.shouldRetryResult && interceptors.response.length && outcome.result) {
    report.outcome = { result: { ...outcome.result } };
  }
  if (policy.onRetry ?? policy.onGiveUp) report.label = describeRequest(method, urlOf(config));
  if (policy.budget) report.origin = originOfRequest(config);
  // The caller has no handle on what `body()` made, and axios leaves it open when a request fails.
  if (policy.body && 'error' in outcome && !isStream(body)) release(data);
  report.release = (ifUnread) => {
    // Under `maxContentLength` the body is a wrapper, and destroying it alone leaves the socket held.
    const destroy = release(body, ifUnread) && field(request, 'destroy');
    if (typeof destroy === 'function') destroy.call(request);
    if (policy.body) release(data);
  };
  return (delivered) => {
    // Interceptors that deliver anything else may have sent the request somewhere themselves.
    judgeRequest(
      report,
      { attempt, method, hasKey, notApplied: notApplied && valueOf(delivered) === value },
      policy,
    );
    judgeDelivery(report, outcome, delivered, state);
    return report;
  };
}
