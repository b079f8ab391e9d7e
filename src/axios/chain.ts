// Sorts an instance's interceptors into per-attempt and per-call ones, and puts our pair between the two.
import axios, { type AxiosInstance } from 'axios';
import type { Dispose } from '../core/time.js';
import { asRecord, getProperty, identity, isFunction, noop } from '../core/values.js';
import { applicable, isSynchronous, type Handler, type Interceptors } from './interceptors.js';
import { isMarkedPerAttempt } from './markers.js';
import { shadowOf, unusable, type Chain, type Manager } from './shadow.js';
import type { Config } from './types.js';

/** Our two interceptors for one call. The first runs just before axios dispatches, and the second just after. */
export interface Pair {
  readonly request: Handler;
  readonly response: Handler<unknown>;
}

/** The `runWhen` of the handlers that mark our place among the others. */
const never = () => false;

/**
 * Sorts a manager's handlers by their marks, and else by which side of our place they are on. The sides count only if
 * axios `nests` the handlers, which is to run the request ones last first. A setting can turn that off.
 */
function sortHandlers<Value>({ handlers }: Manager<Value>, nests: boolean) {
  // Without our place, which `clear()` removes, they all came later.
  const ourPlace = handlers?.findIndex((handler) => handler?.runWhen === never) ?? -1;
  const perAttempt: Handler<Value>[] = [];
  const perCall: Handler<Value>[] = [];
  handlers?.forEach((handler, place) => {
    if (!handler || place === ourPlace) return;
    const isPerAttempt =
      isMarkedPerAttempt(handler.fulfilled, handler.rejected) ?? (nests && place < ourPlace);
    (isPerAttempt ? perAttempt : perCall).push(handler);
  });
  return { perAttempt, perCall, hasOurs: ourPlace >= 0 };
}

/** Puts a pair of interceptors, made afresh for each call, in place of the per-attempt ones. It returns `detach`. */
export function intercept(
  api: unknown,
  createPair: (instance: AxiosInstance, interceptors: Interceptors) => Pair,
): Dispose {
  // Under `jest.mock('axios')`, `axios.create()` gives nothing. A mock sends no request, so there is none to retry.
  if (api === undefined && !(axios.create() as unknown)) return noop;
  const managers = asRecord<'request' | 'response'>(getProperty(api, 'interceptors'));
  const usable = [managers.request, managers.response].filter((manager) =>
    isFunction(getProperty(manager, 'use')),
  );
  if (usable.length === 0) throw unusable();
  const ids = (usable as Manager[]).map((manager): unknown =>
    manager.use(identity, undefined, { runWhen: never }),
  );
  // A stub in a test returns no id.
  if (!ids.some((id) => typeof id === 'number')) return noop;

  const instance = api as AxiosInstance;
  const [request, response] = usable as [Manager<Config>, Manager<unknown> | undefined];
  const removePlaces = () =>
    (usable as Partial<Manager>[]).forEach((manager, index) => manager.eject?.(ids[index] as number));
  // Before 0.21.2, axios drops `runWhen`.
  if (!response || !sortHandlers(response, true).hasOurs || !isFunction(getProperty(api, 'request'))) {
    removePlaces();
    throw unusable();
  }

  const chainFor = (config: Config, nests: boolean): Chain | undefined => {
    const responses = sortHandlers(response, nests);
    if (!responses.hasOurs) return undefined;
    const requests = sortHandlers(request, nests);
    const perCall = applicable(requests.perCall, config);
    const accepted = applicable(requests.perAttempt, config);
    if (nests) for (const list of [requests.perAttempt, accepted, perCall]) list.reverse();
    const pair = createPair(instance, {
      request: requests.perAttempt,
      accepted,
      response: responses.perAttempt,
      hasPerCall: perCall.length > 0,
      isSynchronous: perCall.every(isSynchronous) && accepted.every(isSynchronous),
    });
    return {
      // Their `runWhen` has been asked already.
      request: [...perCall.map((handler) => ({ ...handler, runWhen: null })), pair.request],
      response: [pair.response, ...responses.perCall],
    };
  };

  const shadow = shadowOf(instance);
  const release = shadow.hold();
  const detach = () => {
    if (shadow.attachment?.detach !== detach) return;
    shadow.attachment = undefined;
    release();
    removePlaces();
  };
  shadow.attachment?.detach();
  shadow.attachment = { chainFor, detach };
  return detach;
}
