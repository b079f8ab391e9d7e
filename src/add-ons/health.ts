import type { Report } from '../core/report.js';
import type { HttpCall } from '../http/call.js';
import { STAGES, withCheck, type Layer } from './layers.js';

/** What an attempt shows about its server. A bad certificate, or an error in the application, shows nothing. */
export type Health = 'up' | 'failing' | 'unknown';

/** A rate-limit answer comes from a server that is up. A 503 is a failure even if `validateStatus` accepts it. */
export function healthIn(
  { isUnsent, isRateLimited, verdict, status, repeatAtOnce }: Report,
  call: HttpCall,
): Health {
  if (isUnsent) return 'unknown';
  // An inner layer repeats an attempt that carried something stale, such as a token.
  if (isRateLimited || repeatAtOnce) return 'up';
  const isAcceptedFailure = verdict === 'success' && call.policy.statusCodes.includes(status ?? 0);
  if (verdict === 'transient' || isAcceptedFailure) return 'failing';
  return status === undefined ? 'unknown' : 'up';
}

/**
 * Tells `record` what each attempt showed, before any other layer can spend time on it. An attempt that was still on
 * the wire at the call's deadline has hung.
 */
export const healthLayer = (call: HttpCall, record: (health: Health) => void): Layer => ({
  stage: STAGES.health,
  async send(plan, next) {
    let hungAs: Health = 'unknown';
    const lastCheck = () => {
      hungAs = 'failing';
      return undefined;
    };
    try {
      const report = await next(withCheck(plan, lastCheck));
      record(healthIn(report, call));
      return report;
    } catch (error) {
      if (call.scope.cancellation?.reason === 'deadline') record(hungAs);
      throw error;
    }
  },
});
