// fetch drops `Authorization` on a redirect to another origin. Two transports keep it, if that is a subdomain.
import type { Config } from '../../axios/types.js';
import { asRecord, isFunction } from '../../core/values.js';
import type { HttpCall, OutgoingRequest } from '../../http/call.js';
import { readHeader, writeHeader } from '../../http/headers.js';
import { axiosInstanceOf, fetchInitOf } from '../shared/transport.js';

interface Guard {
  /** Whether a request to this URL, with this `Authorization` header, would give a token away. */
  leaks(url: string, header: string): boolean;
  /** Whether no request to this URL could. */
  isAllowed(url: string): boolean;
}

/** The parts that we use of Node's `ClientRequest`, and of its `Agent`. */
interface NodeRequest {
  getHeader(name: string): unknown;
  removeHeader(name: string): void;
}

interface Agent {
  addRequest(request: NodeRequest, ...more: unknown[]): void;
}

type BuiltinLoader = (name: string) => { globalAgent: Agent };

/** Node's way to its modules that needs no import, which a page's bundler would refuse. */
const builtinLoader = () =>
  asRecord<'getBuiltinModule'>(asRecord<'process'>(globalThis).process).getBuiltinModule as
    BuiltinLoader | undefined;

function beforeRedirectFor(config: Config, guard: Guard) {
  return (options: { href: string; headers: object }, ...more: unknown[]) => {
    const { href, headers } = options;
    if (guard.leaks(href, readHeader(headers, 'authorization')))
      writeHeader(headers, 'Authorization', undefined);
    if (config.beforeRedirect) Reflect.apply(config.beforeRedirect, undefined, [options, ...more]);
  };
}

/** node-fetch has no hook for a redirect. But it asks for an agent at each hop, and an agent is given the request. */
function agentFor(given: unknown, guard: Guard) {
  return (url: URL): unknown => {
    const chosen = isFunction(given) ? given(url) : given;
    if (guard.isAllowed(url.href)) return chosen;
    // It is whatever node-fetch would have passed to Node.
    const agent = (chosen as Agent | undefined) ?? builtinLoader()?.(url.protocol.slice(0, -1)).globalAgent;
    if (!agent) throw new TypeError('A redirect would take the token to another origin');
    const addRequest: Agent['addRequest'] = (request, ...more) => {
      if (guard.leaks(url.href, String(request.getHeader('authorization'))))
        request.removeHeader('authorization');
      agent.addRequest(request, ...more);
    };
    return Object.create(agent, { addRequest: { value: addRequest } });
  };
}

export function guardRedirects({ request, overrides }: OutgoingRequest, call: HttpCall, guard: Guard): void {
  // The request of an axios call is its config.
  if (axiosInstanceOf(call)) overrides.beforeRedirect = beforeRedirectFor(request as Config, guard);
  else if ('process' in globalThis)
    overrides.agent = agentFor(asRecord<'agent'>(fetchInitOf(call)).agent, guard);
}
