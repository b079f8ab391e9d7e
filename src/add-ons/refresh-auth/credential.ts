// Putting an `Authorization` header on an attempt, so that only some servers see it.
import { watchFetch } from '../../node/fetch-watch.js';
import type { Config } from '../../axios/public-types.js';
import type { Outgoing, Plan, UserRequest } from '../../http/call.js';
import { withCheck, withEdit } from '../layers.js';
import { readHeader, writeHeader } from '../../http/headers.js';
import { absoluteOriginOf } from '../places.js';

export interface Credential {
  /** Without a value, the request goes with no such header. */
  readonly value: string | undefined;
  isAllowedAt(url: string): boolean;
  /** Whether a header has this credential or a recent one, as the config of an earlier call does. */
  isOurs(header: string): boolean;
}

/** Takes a credential out of the headers of a request to a server that must not see it. Any other stays. */
function removeForeignToken(credential: Credential, url: string, headers: object): void {
  if (credential.isOurs(readHeader(headers, 'authorization')) && !credential.isAllowedAt(url)) {
    writeHeader(headers, 'Authorization', undefined);
  }
}

export function withCredential(plan: Plan, credential: Credential): Plan {
  const { url } = plan.target;

  function setHeader(request: UserRequest): void {
    // A request that has no origin yet may get one from an interceptor. It is checked again after them.
    if (!credential.isAllowedAt(url) && absoluteOriginOf(url) !== '') return;
    writeHeader(request.headers, 'Authorization', credential.value);
    // axios would turn this into an `Authorization` header of its own.
    Reflect.deleteProperty(request, 'auth');
  }

  function guard({ target, request, overrides }: Outgoing): undefined {
    removeForeignToken(credential, target.url, request.headers);
    // The overrides are used only if it is axios's.
    const config = request as Config;
    // axios's fetch adapter shows where a 401 came from only through a fetch of ours.
    Object.assign(overrides, watchFetch(config));
    // axios's http adapter keeps `Authorization` on a redirect to a subdomain, which is another origin.
    overrides.beforeRedirect = (options: { href: string; headers: object }, ...more: unknown[]) => {
      removeForeignToken(credential, options.href, options.headers);
      if (config.beforeRedirect) Reflect.apply(config.beforeRedirect, undefined, [options, ...more]);
    };
  }

  return withCheck(withEdit(plan, setHeader), guard);
}
