import type { HttpCall, HttpReport, HttpRequest } from '../http/layer.js';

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

/** The same request, which tells `record` what it showed as soon as that is known. */
export function recordingHealth(
  request: HttpRequest,
  call: HttpCall,
  record: (health: Health) => void,
): HttpRequest {
  const watcher = (ending: HttpReport | 'hung') => {
    record(ending === 'hung' ? 'failing' : healthIn(ending, call));
  };
  return { ...request, watchers: [...(request.watchers ?? []), watcher] };
}
