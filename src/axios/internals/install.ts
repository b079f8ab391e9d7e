// Sorts an instance's interceptors into per-attempt and per-call ones, and puts ours in place of the per-attempt ones.
import axios, { type AxiosInstance } from 'axios';
import type { Dispose } from '../../core/time.js';
import { asRecord, getProperty, identity, isFunction, noop } from '../../core/values.js';
import type { Config } from '../types.js';
import {
  applicable,
  isMarkedPerAttempt,
  isSynchronous,
  type Handler,
  type UserInterceptors,
} from '../user-interceptors.js';
import { buildsChainsAsExpected } from './assumptions.js';
import { patchOf, unsupportedAxios, type Chain, type Manager } from './patch.js';

/** Our interceptors for one call. */
export interface CallInterceptors {
  onRequest(config: Config): unknown;
  onRequestError(error: unknown): unknown;
  onResponse(response: unknown): unknown;
  onError(error: unknown): unknown;
}

/** We add a placeholder to each manager, to know which interceptors came before `attachRetry`. This is its `runWhen`. */
const never = () => false;

/**
 * Sorts a manager's interceptors by their markers, and else by which side of our placeholder they are on. The sides count
 * only if axios runs request interceptors in reverse order, since only then do the earlier ones lie closest to the adapter.
 */
function sortHandlers<Value>({ handlers }: Manager<Value>, isReversed: boolean) {
  // `clear()` removes our placeholder too, and then they all came later.
  const ourIndex = handlers?.findIndex((handler) => handler?.runWhen === never) ?? -1;
  const perAttempt: Handler<Value>[] = [];
  const perCall: Handler<Value>[] = [];
  handlers?.forEach((handler, index) => {
    if (!handler || index === ourIndex) return;
    const isPerAttempt =
      isMarkedPerAttempt(handler.fulfilled, handler.rejected) ?? (isReversed && index < ourIndex);
    (isPerAttempt ? perAttempt : perCall).push(handler);
  });
  return { perAttempt, perCall, hasPlaceholder: ourIndex >= 0 };
}

/** Under `jest.mock('axios')`, `axios.create()` gives nothing. */
const isMocked = (api: unknown): boolean => api === undefined && (axios.create() as unknown) === undefined;

/** Gives each call of an instance the interceptors that `create` makes for it. It returns `detach`. */
export function install(
  api: unknown,
  create: (interceptors: UserInterceptors, config: Config) => CallInterceptors,
): Dispose {
  // A mock sends no request, so there is none to retry.
  if (isMocked(api)) return noop;
  const { request, response } = asRecord<'request' | 'response'>(getProperty(api, 'interceptors'));
  // Whatever has `use` is taken for a manager.
  const managers = [request, response].filter((manager) =>
    isFunction(getProperty(manager, 'use')),
  ) as Manager[];
  if (managers.length === 0) throw unsupportedAxios();
  const ids = managers.map((manager): unknown => manager.use(identity, undefined, { runWhen: never }));
  // A stub in a test returns no id.
  if (!ids.some((id) => typeof id === 'number')) return noop;

  // The checks below show that it is one.
  const instance = api as AxiosInstance;
  const [requestManager, responseManager] = managers as [Manager<Config>, Manager<unknown> | undefined];
  const removePlaceholders = () =>
    (managers as Partial<Manager>[]).forEach((manager, index) => manager.eject?.(ids[index] as number));
  const isSupported =
    responseManager &&
    sortHandlers(responseManager, true).hasPlaceholder &&
    isFunction(getProperty(api, 'request')) &&
    buildsChainsAsExpected(instance);
  if (!isSupported) {
    removePlaceholders();
    throw unsupportedAxios();
  }

  const chainFor = (config: Config, isReversed: boolean): Chain | undefined => {
    const responses = sortHandlers(responseManager, isReversed);
    if (!responses.hasPlaceholder) return undefined;
    const requests = sortHandlers(requestManager, isReversed);
    const perCall = applicable(requests.perCall, config);
    const accepted = applicable(requests.perAttempt, config);
    if (isReversed) for (const list of [requests.perAttempt, accepted, perCall]) list.reverse();
    const synchronous = perCall.every(isSynchronous) && accepted.every(isSynchronous);
    const ours = create(
      {
        request: requests.perAttempt,
        accepted,
        response: responses.perAttempt,
        hasPerCall: perCall.length > 0,
        isSynchronous: synchronous,
      },
      config,
    );
    return {
      request: [
        // Their `runWhen` has been asked already.
        ...perCall.map((handler) => ({ ...handler, runWhen: null })),
        {
          fulfilled: (edited) => ours.onRequest(edited),
          rejected: (error) => ours.onRequestError(error),
          synchronous,
        },
      ],
      response: [
        { fulfilled: (value) => ours.onResponse(value), rejected: (error) => ours.onError(error) },
        ...responses.perCall,
      ],
    };
  };

  const patch = patchOf(instance);
  const release = patch.hold();
  const detach = () => {
    if (patch.attachment?.detach !== detach) return;
    patch.attachment = undefined;
    release();
    removePlaceholders();
  };
  patch.attachment?.detach();
  patch.attachment = { chainFor, detach };
  return detach;
}
