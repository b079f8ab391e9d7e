// Putting a token on an attempt, so that only the allowed origins see it.
import type { HttpCall, OutgoingRequest, RequestPlan, UserRequest } from '../../http/call.js';
import { readHeader, writeHeader } from '../../http/headers.js';
import { LruMap } from '../shared/lru.js';
import { withCheck, withEdit } from '../shared/middleware.js';
import type { Origins } from './origins.js';
import { guardRedirects } from './redirects.js';

/** The tokens that one add-on sends. */
export class Bearer {
  /** The config of an earlier call may be sent again, somewhere else, with the token that it had then. */
  private readonly recentTokens = new LruMap<string, true>();

  /** Without a token, a request to an allowed origin goes with no `Authorization` header. */
  addTo(plan: RequestPlan, token: string | undefined, origins: Origins, call: HttpCall): RequestPlan {
    if (token) this.recentTokens.use(token, () => true);

    function setHeader(request: UserRequest): void {
      if (!origins.mayInclude(plan.target.url)) return;
      writeHeader(request.headers, 'Authorization', token && `Bearer ${token}`);
      // axios would turn this into an `Authorization` header of its own.
      Reflect.deleteProperty(request, 'auth');
    }

    /** Any other credential stays, since the application may have set it for that very server. */
    const leaks = (url: string, header: string) => {
      const sent = header.replace(/^\S+ +/, '');
      return (sent === token || this.recentTokens.get(sent) === true) && !origins.includes(url);
    };

    function guard(outgoing: OutgoingRequest): undefined {
      const { target, request } = outgoing;
      if (leaks(target.url, readHeader(request.headers, 'authorization'))) {
        writeHeader(request.headers, 'Authorization', undefined);
      }
      guardRedirects(outgoing, call, { leaks, isAllowed: (url) => !token || origins.includes(url) });
    }

    return withCheck(withEdit(plan, setHeader), guard);
  }
}
