import type { HttpCall } from '../../http/call.js';
import type { HttpResult } from '../../http/result.js';
import { ORDER, withCheck, type Middleware } from './middleware.js';

/** What an attempt shows about its server. A bad certificate, or an error in the application, shows nothing. */
export type Health = 'up' | 'failing' | 'unknown';

/** A 429 comes from a server that is up. A 503 is a failure even if `validateStatus` accepts it. */
export function healthIn(
  { isUnsent, isRateLimited, kind, status, next }: HttpResult,
  call: HttpCall,
): Health {
  if (isUnsent) return 'unknown';
  // So does a response which says that the credentials have expired.
  if (isRateLimited || next?.action === 'replay') return 'up';
  const isAcceptedFailure = kind === 'success' && call.policy.statusCodes.includes(status ?? 0);
  if (kind === 'transient' || isAcceptedFailure) return 'failing';
  return status === undefined ? 'unknown' : 'up';
}

/**
 * Tells `record` what each attempt showed, before any other middleware can spend time on it. An attempt that was sent,
 * and is still unanswered at the call's deadline, counts as failing.
 */
export const healthMiddleware = (call: HttpCall, record: (health: Health) => void): Middleware => ({
  order: ORDER.health,
  async send(pending, next) {
    let healthAtDeadline: Health = 'unknown';
    const lastCheck = () => {
      healthAtDeadline = 'failing';
      return undefined;
    };
    try {
      const result = await next(withCheck(pending, lastCheck));
      record(healthIn(result, call));
      return result;
    } catch (error) {
      if (call.scope.cancellation?.reason === 'deadline') record(healthAtDeadline);
      throw error;
    }
  },
});
