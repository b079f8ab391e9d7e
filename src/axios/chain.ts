// Everything that depends on how axios builds its interceptor chains is in this file.
//
// For each request, axios calls `forEach` on the request manager, asking each handler's `runWhen` as it goes,
// and then on the response manager, all synchronously. Shadowing the two methods lets us choose the chains for
// one request, while `handlers` and the ids that eject them stay as they are.
import type { AxiosInstance } from 'axios';
import { field, isFunction } from '../core/options.js';
import { asError, type Outcome } from '../core/report.js';
import type { Config } from './types.js';

export interface Handler<Value = Config> {
  fulfilled?: ((value: Value) => unknown) | null;
  rejected?: ((error: unknown) => unknown) | null;
  synchronous?: boolean;
  runWhen?: ((config: Config) => unknown) | null;
}

type Visit = (handler: Handler<never>) => void;

interface Manager<Value = never> {
  /** An ejected handler leaves a null. */
  handlers?: (Handler<Value> | null)[];
  use(fulfilled: unknown, rejected: unknown, options: object): number;
  eject(id: number): void;
  forEach(visit: Visit): void;
  [DETACH]?: () => void;
}

/** The application's interceptors, as one call meets them. Each list is in the order of running. */
export interface Interceptors {
  /** The request interceptors that run on every attempt. */
  request: Handler[];
  /** The response interceptors that run on every attempt. */
  response: Handler<unknown>[];
  /** Whether any request interceptor runs before ours. */
  hasLater: boolean;
  /** Whether one of those is asynchronous, which makes axios run the whole chain that way. */
  laterIsAsync: boolean;
}

/** Our pair of interceptors for one call. */
export interface Pair {
  request(): Handler;
  response(): Handler<unknown>;
}

/** Registered, so that the ESM and the CJS build replace each other's attachment. */
const DETACH: unique symbol = Symbol.for('axios-attach-retry');

const same = <Value>(value: Value) => value;
const never = () => false;

// axios's typings leave out `forEach`.
const managersOf = (instance: AxiosInstance) =>
  instance.interceptors as unknown as { request: Manager<Config>; response: Manager<unknown> };

/** Shadows a manager's `forEach`, and returns the way back. */
function shadow(manager: Manager, forEach: Manager['forEach']): () => void {
  const own = Object.getOwnPropertyDescriptor(manager, 'forEach');
  manager.forEach = forEach;
  return () => {
    if (own) Object.assign(manager, { forEach: field(own, 'value') });
    else Reflect.deleteProperty(manager, 'forEach');
  };
}

let peeked: Config | undefined;
const peek: Handler = { fulfilled: same, runWhen: (config) => !(peeked = config) };

/** The request that axios is building a chain for; undefined if someone else is walking the handlers. */
function requestOf(visit: Visit): Config | undefined {
  visit(peek);
  const config = peeked;
  peeked = undefined;
  return config;
}

const hasOrderingFlag = new WeakMap<Manager, boolean>();

/** Whether axios will run the request handlers last one first, which nests them around the response handlers. */
function nests(manager: Manager, config: Config, visit: Visit): boolean {
  const { transitional } = config;
  if (!transitional || transitional.legacyInterceptorReqResOrdering) return true;
  // An axios that has the flag takes its absence for false, and an older one always nests. See which this is.
  if (!hasOrderingFlag.has(manager)) {
    hasOrderingFlag.set(manager, false);
    config.transitional = {
      get legacyInterceptorReqResOrdering() {
        return !!hasOrderingFlag.set(manager, true);
      },
    };
    visit({ fulfilled: same, synchronous: true });
    config.transitional = transitional;
  }
  return !hasOrderingFlag.get(manager);
}

/** Splits a manager's handlers at ours. Without ours, which `clear()` removes, they all came later. */
function split<Value>({ handlers }: Manager<Value>) {
  let earlier: Handler<Value>[] | undefined;
  let later: Handler<Value>[] = [];
  for (const handler of handlers ?? []) {
    if (handler?.runWhen === never) {
      earlier = later;
      later = [];
    } else if (handler) {
      later.push(handler);
    }
  }
  return { earlier, later };
}

export const isSynchronous = ({ synchronous }: Handler): boolean => !!synchronous;

/** Whether an interceptor applies to a request, as axios decides it. */
export const applies = ({ runWhen }: Handler, config: Config): boolean => runWhen?.(config) !== false;

function assertUsable(instance: unknown): void {
  const request = field(field(instance, 'interceptors'), 'request');
  const response = field(field(instance, 'interceptors'), 'response');
  const methods = [request, response].flatMap((manager) =>
    ['use', 'eject', 'forEach'].map((name) => field(manager, name)),
  );
  if (![field(instance, 'request'), ...methods].every(isFunction)) throw unusable();
}

const unusable = () =>
  new TypeError(
    "attachRetry needs an axios instance, of a supported version, with axios's own interceptor managers",
  );

/** Puts a pair of interceptors, made afresh for each call, around those that the instance has now. */
export function intercept(
  instance: AxiosInstance,
  createPair: (config: Config, interceptors: Interceptors) => Pair,
): () => void {
  assertUsable(instance);
  const { request, response } = managersOf(instance);
  request[DETACH]?.();

  // These two only mark our place among the handlers.
  const requestId = request.use(same, undefined, { runWhen: never });
  const responseId = response.use(same, undefined, { runWhen: never });
  const eachRequest = request.forEach.bind(request);
  const eachResponse = response.forEach.bind(response);
  // The response chain of the request whose request chain has just been built.
  let ours: Handler<unknown> | undefined;
  let laterResponses: Handler<unknown>[] = [];

  const restoreRequest = shadow(request, (visit) => {
    const config = requestOf(visit);
    const responses = split(response);
    if (!config || !responses.earlier) {
      eachRequest(visit);
      return;
    }
    const { earlier = [], later } = split(request);
    const nested = nests(request, config, visit);
    if (!nested) {
      later.unshift(...earlier.splice(0));
      responses.later.unshift(...responses.earlier.splice(0));
    }
    const pair = createPair(config, {
      request: earlier.reverse(),
      response: responses.earlier,
      hasLater: later.length > 0,
      laterIsAsync: !later.every(isSynchronous),
    });
    // Either way, ours runs last on the way out and first on the way back.
    if (nested) visit(pair.request());
    for (const handler of later) visit(handler);
    if (!nested) visit(pair.request());
    ours = pair.response();
    laterResponses = responses.later;
  });
  const restoreResponse = shadow(response, (visit) => {
    if (!ours) {
      eachResponse(visit);
      return;
    }
    visit(ours);
    ours = undefined;
    for (const handler of laterResponses) visit(handler);
  });

  const detach = () => {
    if (request[DETACH] !== detach) return;
    Reflect.deleteProperty(request, DETACH);
    restoreRequest();
    restoreResponse();
    request.eject(requestId);
    response.eject(responseId);
  };
  request[DETACH] = detach;

  // Before 0.21.2, axios drops `runWhen`.
  if (!split(response).earlier) {
    detach();
    throw unusable();
  }
  return detach;
}

/**
 * A config that makes axios call `instead` and send nothing. Throwing from an interceptor wouldn't do: in a
 * synchronous chain, older axios sends the request anyway.
 */
export const divert = (instead: () => Promise<unknown>): Config =>
  // axios needs no more of a config than this.
  ({ adapter: instead, headers: {} }) as unknown as Config;

// eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it passes on whatever was thrown
export const rethrow = (error: unknown): Promise<never> => Promise.reject(error);

/** Makes an interceptor's throw reject the request unsent, on every axios. */
export const orDivert =
  (interceptor: (config: Config) => Config) =>
  (config: Config): Config => {
    try {
      return interceptor(config);
    } catch (error) {
      return divert(() => rethrow(error));
    }
  };

/**
 * Issues a request on the instance with no interceptors but these, which are in the order of running. The first
 * must supply the config: the one that axios merges has the instance's defaults back in it.
 */
export function send(
  instance: AxiosInstance,
  { url = '', method = 'get' }: Partial<Config>,
  handlers: Handler[],
): Promise<Outcome> {
  const { request, response } = managersOf(instance);
  const restoreRequest = shadow(request, (visit) => {
    const config = requestOf(visit);
    for (const handler of config && nests(request, config, visit) ? handlers.reverse() : handlers) {
      // The caller has asked `runWhen` already, about the real config.
      visit(handler.runWhen ? { ...handler, runWhen: null } : handler);
    }
  });
  // The handlers may make calls of their own, which must find the instance as it was.
  let restore: (() => void) | undefined = () => {
    restore = undefined;
    restoreRequest();
    restoreResponse();
  };
  let outcome: Outcome | undefined;
  const restoreResponse = shadow(response, (visit) => {
    restore?.();
    // Catching the error here spares axios from adding a stack trace that the call's own would repeat.
    visit({ rejected: (error) => (outcome = { error }) });
  });
  try {
    // Without headers there is little for axios to merge.
    const placeholder = { url, method, headers: null as never, adapter: () => Promise.reject(unusable()) };
    return instance.request(placeholder).then((result) => outcome ?? { result }, asError);
  } catch (error) {
    return Promise.resolve({ error });
  } finally {
    // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- `request` has usually cleared it
    restore?.();
  }
}

/** Runs response interceptors as axios does. */
export const through = (handlers: Handler<unknown>[], start: Promise<unknown>): Promise<unknown> =>
  handlers.reduce((promise, { fulfilled, rejected }) => promise.then(fulfilled, rejected), start);
