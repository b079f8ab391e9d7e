// How we choose the interceptors that axios runs for one request.
//
// For each request, axios calls `forEach` on the request manager, asking each handler's `runWhen` as it goes,
// and then on the response manager, all synchronously. Shadowing the two methods lets us choose the chains,
// while `handlers` and the ids that eject them stay as they are.
import type { AxiosInstance } from 'axios';
import type { Dispose } from '../core/time.js';
import { asRecord, hasOwn, identity, isFunction } from '../core/values.js';
import type { Handler } from './interceptors.js';
import type { Config } from './types.js';

/** Registered, so that the ESM and the CJS build share one shadow, and replace each other's attachment. */
const SHADOW = Symbol.for('axios-attach-retry.shadow');
export const TICKET = Symbol.for('axios-attach-retry.ticket');

type Visit = (handler: Handler<never>) => void;

export interface Manager<Value = never> {
  /** An ejected handler leaves a null. */
  handlers?: (Handler<Value> | null)[];
  use(fulfilled: unknown, rejected: unknown, options: object): number;
  eject(id: number): void;
  forEach(visit: Visit): void;
  [SHADOW]?: Shadow;
}

/** The interceptors that axios is to run for one request, each list in the order of running. */
export interface Chain {
  readonly request: Handler[];
  readonly response: Handler<unknown>[];
}

/** Our hold on an instance's two managers. */
export interface Shadow {
  attachment: { chainFor(config: Config, nests: boolean): Chain | undefined; detach: Dispose } | undefined;
  /** Keeps the shadow in place until the returned function is called, which must be done once. */
  hold(): Dispose;
}

export const unusable = (): TypeError =>
  new TypeError(
    "attachRetry needs an axios instance, of a supported version, with axios's own interceptor managers",
  );

// axios's typings leave out `forEach`.
export const managersOf = (instance: AxiosInstance) =>
  instance.interceptors as unknown as { request: Manager<Config>; response: Manager<unknown> };

/** Gives a manager another `forEach`, which is handed the old one. It returns the way back. */
function replaceForEach(manager: Manager, forEach: (visit: Visit, visitAll: Dispose) => void): Dispose {
  const old = Reflect.get(manager, 'forEach');
  const wasOwn = hasOwn(manager, 'forEach');
  manager.forEach = (visit) => forEach(visit, () => old.call(manager, visit));
  return () => {
    if (wasOwn) manager.forEach = old;
    else Reflect.deleteProperty(manager, 'forEach');
  };
}

/** The request that axios is building a chain for; undefined if someone else is walking the handlers. */
function requestOf(visit: Visit): Config | undefined {
  let request: Config | undefined;
  const runWhen = (config: Config) => {
    request = config;
    return false;
  };
  visit({ fulfilled: identity, runWhen });
  return request;
}

/** Whether axios runs the request handlers last one first, which nests them around the response handlers. */
function nestsHandlers(config: Config, visit: Visit): boolean {
  const { transitional } = config;
  if (!transitional || transitional.legacyInterceptorReqResOrdering) return true;
  // An axios that knows the flag takes its absence for false, and an older one always nests. See if it is read.
  let nests = true;
  config.transitional = {
    get legacyInterceptorReqResOrdering() {
      nests = false;
      return false;
    },
  };
  visit({ fulfilled: identity, synchronous: true });
  config.transitional = transitional;
  return nests;
}

/** The chain that a retry brings with it. It is under two keys, since a wrapper of `request()` may drop either. */
function chainOfRetry({ retry, data }: Config): Chain | undefined {
  const ticket = asRecord<typeof TICKET>(retry)[TICKET] ?? asRecord<typeof TICKET>(data)[TICKET];
  // Only `sendThroughInstance` makes tickets.
  return isFunction(ticket) ? (ticket() as Chain) : undefined;
}

/** An instance's shadow, which is put in place if there is none. It goes when the last hold on it ends. */
export function shadowOf(instance: AxiosInstance): Shadow {
  const { request, response } = managersOf(instance);
  if (request[SHADOW]) return request[SHADOW];
  let holds = 0;
  /** The chain of the request that axios is in the middle of building. */
  let chain: Chain | undefined;

  const restoreRequest = replaceForEach(request, (visit, visitAll) => {
    const config = requestOf(visit);
    const nests = config !== undefined && nestsHandlers(config, visit);
    chain = config && (chainOfRetry(config) ?? shadow.attachment?.chainFor(config, nests));
    if (chain) (nests ? chain.request.reverse() : chain.request).forEach(visit);
    else visitAll();
  });
  const restoreResponse = replaceForEach(response, (visit, visitAll) => {
    if (chain) chain.response.forEach(visit);
    else visitAll();
    chain = undefined;
  });

  const shadow: Shadow = {
    attachment: undefined,
    hold() {
      holds += 1;
      return () => {
        holds -= 1;
        if (holds > 0) return;
        restoreRequest();
        restoreResponse();
        Reflect.deleteProperty(request, SHADOW);
      };
    },
  };
  request[SHADOW] = shadow;
  return shadow;
}
