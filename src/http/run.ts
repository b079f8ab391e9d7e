import { Call } from '../core/call.js';
import { runCall } from '../core/loop.js';
import { whenOnline } from '../core/offline.js';
import type { Outcome } from '../core/outcome.js';
import type { Scope } from '../core/scope.js';
import {
  STAGES,
  type HttpCall,
  type HttpHost,
  type HttpPolicy,
  type HttpReport,
  type HttpRequest,
  type Send,
} from './layer.js';

/** Runs an HTTP call in the loop, with each attempt going through the layers of its add-ons. */
export function runHttpCall(host: HttpHost, policy: HttpPolicy, scope: Scope): Promise<Outcome> {
  const call = new Call(policy, scope, host);
  const addOns = policy.shareRateLimit ? [...policy.use, host.sharedRateLimit] : [...policy.use];
  addOns.sort((one, other) => STAGES.indexOf(one.stage) - STAGES.indexOf(other.stage));
  const send = addOns.reduceRight<Send>(
    (next, { layer }) => layer(next, call),
    (request) => (request.watchers ? sendWatched(request, call) : host.send(request, call)),
  );

  host.follow(scope);
  scope.setDeadline(policy.deadline);
  return runCall(call, () => whenOnline(call, () => send(host.nextRequest())));
}

async function sendWatched(request: HttpRequest, call: HttpCall): Promise<HttpReport> {
  const { watchers = [], checks } = request;
  const wire = { isReached: false };
  // An attempt that has passed the last check is sent.
  const lastCheck = () => void Object.assign(wire, { isReached: true });
  try {
    const report = await call.host.send({ ...request, checks: [...checks, lastCheck] }, call);
    for (const watcher of watchers) watcher(report);
    return report;
  } catch (error) {
    if (wire.isReached && call.scope.cancellation?.reason === 'deadline') {
      for (const watcher of watchers) watcher('hung');
    }
    throw error;
  }
}
