import type { HttpCall, HttpReport, HttpRequest, Send } from '../http/layer.js';

/** What an attempt shows about its server. A bad certificate, or an error in the application, shows nothing. */
export type Health = 'up' | 'failing' | 'unknown';

/** A rate-limit answer comes from a server that is up. A 503 is a failure even if `validateStatus` accepts it. */
export function healthIn({ wasSent, rateLimited, verdict, status }: HttpReport, call: HttpCall): Health {
  if (!wasSent) return 'unknown';
  if (rateLimited) return 'up';
  const isAcceptedFailure = verdict === 'success' && call.policy.statusCodes.includes(status ?? 0);
  if (verdict === 'transient' || isAcceptedFailure) return 'failing';
  return status === undefined ? 'unknown' : 'up';
}

/** Sends an attempt, and tells `record` what it showed. One that hangs until the call's deadline has failed too. */
export async function sendAndRecord(
  request: HttpRequest,
  next: Send,
  call: HttpCall,
  record: (health: Health) => void,
): Promise<HttpReport> {
  const attemptsBefore = call.attempts;
  try {
    const report = await next(request);
    record(healthIn(report, call));
    return report;
  } catch (error) {
    if (call.scope.cancellation?.reason === 'deadline' && call.attempts > attemptsBefore) record('failing');
    throw error;
  }
}
