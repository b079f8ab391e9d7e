import { Call } from '../core/call.js';
import { runCall } from '../core/loop.js';
import { whenOnline } from '../core/offline.js';
import type { Outcome } from '../core/outcome.js';
import type { Scope } from '../core/scope.js';
import { STAGES, type HttpHost, type HttpPolicy, type Send } from './layer.js';

/** Runs an HTTP call in the loop, with each attempt going through the layers of its add-ons. */
export function runHttpCall(host: HttpHost, policy: HttpPolicy, scope: Scope): Promise<Outcome> {
  const call = new Call(policy, scope, host);
  const addOns = policy.shareRateLimit ? [...policy.use, host.sharedRateLimit] : [...policy.use];
  addOns.sort((one, other) => STAGES.indexOf(one.stage) - STAGES.indexOf(other.stage));
  const send = addOns.reduceRight<Send>(
    (next, { layer }) => layer(next, call),
    (request) => host.send(request, call),
  );

  host.follow(scope);
  scope.setDeadline(policy.deadline);
  return runCall(call, () => whenOnline(call, () => send(host.nextRequest())));
}
