// Putting a token on a request, so that only the allowed origins see it.
import type { Config } from '../../axios/types.js';
import { asRecord, getProperty, isFunction } from '../../core/values.js';
import type { HttpCall, OutgoingRequest, UserRequest } from '../../http/call.js';
import { readHeader, writeHeader } from '../../http/headers.js';
import { LruMap } from '../shared/caches.js';
import { urlsOf, type Origins } from './origins.js';

/** Whether a request to this URL, with this `Authorization` header, would give a token away. */
type Leaks = (url: string, header: string) => boolean;

/** An `Authorization` header without its scheme. */
export const tokenIn = (header: string): string => header.replace(/^\S+ +/, '');

/** The tokens that one add-on sends. */
export class Bearer {
  /** The config of an earlier call may be sent again, somewhere else, with the token that it had then. */
  private readonly recentTokens = new LruMap<string, true>();

  /** Without a token, the request goes with no `Authorization` header. */
  addTo(request: UserRequest, token: string | undefined): void {
    if (token) this.recentTokens.use(token, () => true);
    writeHeader(request.headers, 'Authorization', token && `Bearer ${token}`);
    // axios would turn this into an `Authorization` header of its own.
    Reflect.deleteProperty(request, 'auth');
  }

  /** Takes our token off a request that is about to go to another origin, and off any redirect to one. */
  keepWithin(origins: Origins, token: string | undefined, outgoing: OutgoingRequest, call: HttpCall): void {
    const { target, request, overrides } = outgoing;
    const { entryPoint } = call;
    /** Any other credential stays, since the application may have set it for that very server. */
    const leaks: Leaks = (url, header) => {
      const sent = tokenIn(header);
      return (sent === token || this.recentTokens.get(sent) === true) && !origins.includes(url);
    };

    for (const url of urlsOf(call, target, request)) removeIfLeaked(request.headers, url, leaks);
    // fetch drops `Authorization` on a redirect to another origin. axios's http adapter and node-fetch keep it, if that
    // is a subdomain. The request of an axios call is its config.
    if (entryPoint.name === 'axios') overrides.beforeRedirect = beforeRedirectFor(request as Config, leaks);
    else if ('process' in globalThis) {
      const isSafe = (url: string) => !token || origins.includes(url);
      overrides.agent = agentFor(asRecord<'agent'>(entryPoint.init).agent, isSafe, leaks);
    }
  }
}

function removeIfLeaked(headers: object, url: string, leaks: Leaks): void {
  if (leaks(url, readHeader(headers, 'authorization'))) writeHeader(headers, 'Authorization', undefined);
}

function beforeRedirectFor(config: Config, leaks: Leaks) {
  return (options: { href: string; headers: object }, ...more: unknown[]) => {
    removeIfLeaked(options.headers, options.href, leaks);
    if (config.beforeRedirect) Reflect.apply(config.beforeRedirect, undefined, [options, ...more]);
  };
}

/** The part that we use of Node's `Agent`. */
interface Agent {
  addRequest(
    request: { getHeader(name: string): unknown; removeHeader(name: string): void },
    ...more: unknown[]
  ): void;
}

/** node-fetch has no hook for a redirect. But it asks for an agent at each hop, and an agent is given the request. */
function agentFor(given: unknown, isSafe: (url: string) => boolean, leaks: Leaks) {
  return (url: URL): unknown => {
    const chosen = isFunction(given) ? given(url) : given;
    if (isSafe(url.href)) return chosen;
    // A page's bundler would refuse an import of Node's modules, and `getBuiltinModule` needs none.
    const { getBuiltinModule } = asRecord<'getBuiltinModule'>(getProperty(globalThis, 'process'));
    const module = isFunction(getBuiltinModule) ? getBuiltinModule(url.protocol.slice(0, -1)) : undefined;
    // It is whatever node-fetch would have passed to Node.
    const agent = (chosen ?? getProperty(module, 'globalAgent')) as Agent | undefined;
    if (!agent) throw new TypeError('A redirect would take the token to another origin');
    const addRequest: Agent['addRequest'] = (request, ...more) => {
      if (leaks(url.href, String(request.getHeader('authorization')))) request.removeHeader('authorization');
      agent.addRequest(request, ...more);
    };
    return Object.create(agent, { addRequest: { value: addRequest } });
  };
}
