import { isAbsolute } from '../../axios/config.js';
import type { Config } from '../../axios/public-types.js';
import type { HttpCall, Plan, UserRequest } from '../../http/call.js';
import { withEdit } from '../layers.js';
import { axiosInstanceOf } from '../transport.js';

/** Points a config at `url`, which lies under `base`. A relative `url` of its own stays as it is, where it can. */
function moveConfig(config: Config, base: string, url: string): void {
  const path = typeof config.url === 'string' && !isAbsolute(config) ? config.url.replace(/^\/+/, '') : '';
  if (path && url.endsWith(`/${path}`) && url.length - path.length > base.length) {
    config.baseURL = url.slice(0, -path.length - 1);
  } else {
    config.baseURL = base;
    // axios would put a slash before a bare query, and would take what follows two slashes for a host.
    const rest = url.slice(base.length);
    config.url = rest.startsWith('?') || rest.startsWith('//') ? url : rest;
  }
}

/** The same attempt, to `rest` under another base URL. */
export function movedPlan(plan: Plan, call: HttpCall, base: string, rest: string): Plan {
  const url = base + rest;
  const move = (request: UserRequest) => {
    // The request of a call through axios is a config.
    if (axiosInstanceOf(call)) moveConfig(request as Config, base, url);
    else request.url = url;
  };
  return withEdit({ ...plan, target: { method: plan.target.method, url } }, move);
}
