// How we choose the interceptors that axios runs for one request. We patch `forEach` on the instance's two interceptor
// managers, so `handlers` and the ids that eject them stay as they are.
import type { AxiosInstance } from 'axios';
import { setUpError } from '../../core/options.js';
import type { Dispose } from '../../core/time.js';
import { asRecord, hasOwn, identity } from '../../core/values.js';
import type { Config } from '../types.js';
import type { Handler } from '../user-interceptors.js';

// These are registered, so that the ESM and the CJS build share one patch, and replace each other's attachment.
const PATCH = Symbol.for('axios-attach-retry.patch');
/** A request whose `retry` has this marker brings the chain that it is to run. */
export const CHAIN = Symbol.for('axios-attach-retry.chain');

type Visit = (handler: Handler<never>) => void;

export interface Manager<Value = never> {
  handlers?: (Handler<Value> | null)[];
  use(fulfilled: unknown, rejected: unknown, options: object): number;
  eject(id: number): void;
  forEach(visit: Visit): void;
  [PATCH]?: Patch;
}

/** The interceptors that axios is to run for one request, each list in the order of running. */
export interface Chain {
  readonly request: Handler[];
  readonly response: Handler<unknown>[];
}

export interface Patch {
  attachment:
    { chainFor(config: Config, isReversed: boolean): Chain | undefined; detach: Dispose } | undefined;
  /** Keeps the patch in place until the returned function is called, which must be done once. */
  hold(): Dispose;
}

export const unsupportedAxios = (): TypeError =>
  setUpError(
    "attachRetry needs an axios instance, of a supported version, with axios's own interceptor managers",
  );

/** Gives a manager another `forEach`, which is handed the old one. It returns the way back. */
function replaceForEach(manager: Manager, forEach: (visit: Visit, visitAll: () => void) => void): Dispose {
  const old = Reflect.get(manager, 'forEach');
  const wasOwn = hasOwn(manager, 'forEach');
  manager.forEach = (visit) => forEach(visit, () => old.call(manager, visit));
  return () => {
    if (wasOwn) manager.forEach = old;
    else Reflect.deleteProperty(manager, 'forEach');
  };
}

/**
 * `forEach` isn't told which request it is for, but a `runWhen` is. So we offer axios an interceptor that notes the config
 * and declines to run. The result is `undefined` if someone other than axios is walking the interceptors.
 */
function configOf(visit: Visit): Config | undefined {
  let found: Config | undefined;
  const runWhen = (config: Config) => {
    found = config;
    return false;
  };
  visit({ fulfilled: identity, runWhen });
  return found;
}

/** Whether axios runs the request interceptors of this request in reverse order. */
function usesReverseOrder(config: Config, visit: Visit): boolean {
  const { transitional } = config;
  if (!transitional || transitional.legacyInterceptorReqResOrdering) return true;
  // An axios that knows the flag takes its absence for false, and an older one always reverses. So we see if it is read.
  let isReversed = true;
  config.transitional = {
    get legacyInterceptorReqResOrdering() {
      isReversed = false;
      return false;
    },
  };
  visit({ fulfilled: identity, synchronous: true });
  config.transitional = transitional;
  return isReversed;
}

/** An instance's patch, which is put in place if there is none. It goes when the last hold on it ends. */
export function patchOf(instance: AxiosInstance): Patch {
  // axios's typings leave out `forEach`.
  const { request, response } = instance.interceptors as unknown as Record<'request' | 'response', Manager>;
  if (request[PATCH]) return request[PATCH];
  let holds = 0;
  /** The chain of the request that axios is in the middle of building. */
  let chain: Chain | undefined;

  const restoreRequest = replaceForEach(request, (visit, visitAll) => {
    const config = configOf(visit);
    const isReversed = config !== undefined && usesReverseOrder(config, visit);
    // Only `requestWithChain` sets the marker.
    const givenChain = asRecord<typeof CHAIN>(config?.retry)[CHAIN] as Chain | undefined;
    chain = givenChain ?? (config && patch.attachment?.chainFor(config, isReversed));
    if (chain) (isReversed ? [...chain.request].reverse() : chain.request).forEach(visit);
    else visitAll();
  });
  const restoreResponse = replaceForEach(response, (visit, visitAll) => {
    if (chain) chain.response.forEach(visit);
    else visitAll();
    chain = undefined;
  });

  const patch: Patch = {
    attachment: undefined,
    hold() {
      holds += 1;
      return () => {
        holds -= 1;
        if (holds > 0) return;
        restoreRequest();
        restoreResponse();
        Reflect.deleteProperty(request, PATCH);
      };
    },
  };
  request[PATCH] = patch;
  return patch;
}
