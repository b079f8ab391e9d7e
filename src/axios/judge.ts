import { codeOf, isNetworkFailure, text } from '../core/errors.js';
import { field } from '../core/options.js';
import type { Outcome, Report } from '../core/report.js';
import { judgeStatus } from '../http/status.js';
import { isTransientTransport } from '../http/transport.js';

/** The response of an attempt, whether axios resolved with it or not. */
export const responseOf = (outcome: Outcome): unknown =>
  'error' in outcome ? field(outcome.error, 'response') : outcome.result;

/** The response or error itself, which carries the attempt's `config` and `request`. */
export const valueOf = (outcome: Outcome): unknown => ('error' in outcome ? outcome.error : outcome.result);

function judgeError(error: unknown, status: unknown): Report['verdict'] {
  if (field(error, '__CANCEL__')) return 'aborted';
  let transient;
  // What axios didn't wrap came from the application's transforms, or from a custom adapter's socket.
  if (!field(error, 'isAxiosError') || !field(error, 'config')) transient = isNetworkFailure(error);
  // A good status with an error: either the body was cut short, or it was whole and not accepted.
  else if (status)
    transient =
      isNetworkFailure(error) ||
      /^stream has been aborted|^unexpected end of file/.test(text(error, 'message'));
  else transient = true;
  return transient && isTransientTransport(error) ? 'transient' : 'permanent';
}

/** Judges what an attempt itself got, before any interceptor can change it. */
export function judgeOutcome(outcome: Outcome, statusCodes: readonly number[]): Report {
  const response = responseOf(outcome);
  const status = field(response, 'status');
  const report: Report =
    typeof status === 'number' && status
      ? judgeStatus(outcome, status, field(response, 'headers'), statusCodes)
      : { outcome, verdict: 'permanent' };
  if (!('error' in outcome)) {
    report.verdict = 'success';
  } else if (report.verdict === 'permanent' && (report.status ?? 0) < 400) {
    report.verdict = judgeError(outcome.error, report.status);
  }
  if ((report.status ?? 0) < 400) report.code = codeOf(outcome.error);
  return report;
}

/** Limits a report by what the earlier response interceptors made of the attempt. `state` identifies the call. */
export function judgeDelivery(report: Report, outcome: Outcome, delivered: Outcome, state: unknown): void {
  report.delivered = delivered;
  if ('error' in delivered) {
    const config = field(delivered.error, 'isAxiosError') && field(delivered.error, 'config');
    if (delivered.error !== outcome.error && config && field(config, 'retryState') !== state) {
      // Another request's error: that request may have been applied.
      report.verdict = 'final';
    } else if (!('error' in outcome)) {
      report.verdict = 'permanent';
      report.outcome = { ...report.outcome, ...delivered };
    }
  } else if (delivered.result !== responseOf(outcome) && report.verdict !== 'aborted') {
    const status = field(delivered.result, 'status');
    const failed = 'error' in outcome || (report.status ?? 0) >= 300;
    if (failed && typeof status === 'number' && status >= 200 && status < 300) {
      // They have recovered by themselves. With no result in the outcome, no hook can reopen the call.
      report.verdict = 'success';
      report.outcome = {};
    }
  }
}
