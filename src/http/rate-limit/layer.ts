import { badValue } from '../../core/options.js';
import { RecentMap } from '../../core/recent.js';
import { isObject } from '../../core/values.js';
import type { HttpCall, HttpReport, Layer, RequestView } from '../layer.js';

/** The limit of one key. */
export interface Limit {
  /** A promise for an attempt's turn, or nothing if it may go now. */
  enter(call: HttpCall): Promise<void> | undefined;
  /** The same, just before the attempt is sent. */
  leave?(call: HttpCall): Promise<void> | undefined;
  /** Learns from an attempt. If it met the limit, the answer is how long its key is paused. */
  learn(report: HttpReport, call: HttpCall): number | undefined;
}

type KeyFunction = (request: unknown) => unknown;

/**
 * A layer that sends each attempt when the limit of its key lets it. The key is the origin, unless
 * `keyFunctionOf` gives a function of the user's, which errors call `name`.
 */
export function limitingLayer(
  createLimit: (key: unknown) => Limit,
  name: string,
  keyFunctionOf: (call: HttpCall) => KeyFunction | undefined,
): Layer {
  const limits = new RecentMap<unknown, Limit>();

  return (next, call) => {
    const keyFunction = keyFunctionOf(call);
    let last: { key: unknown; limit: Limit } | undefined;

    function keyOf(request: RequestView): unknown {
      const key = keyFunction ? keyFunction(request.forUser()) : request.target.origin;
      // Two arrays or promises are never the same key, so they would share nothing.
      if (isObject(key)) throw badValue(name, 'a string or a number', key);
      return key ?? undefined;
    }

    function limitOf(key: unknown): Limit {
      // A call that met a limit still waits, even if other keys have pushed that limit out of memory.
      const limit = limits.use(key, () => (last && last.key === key ? last.limit : createLimit(key)));
      last = { key, limit };
      return limit;
    }

    return async (request) => {
      // The per-attempt interceptors may set the host or the header that makes the key, so it is read again after
      // them. A request that has no key yet queues only then.
      const firstKey = keyOf(request);
      let limit = firstKey === undefined ? undefined : limitOf(firstKey);
      const turn = limit?.enter(call);
      if (turn) await turn;
      const checkKey = (final: RequestView) => {
        const entered = limit;
        limit = limitOf(keyOf(final));
        return limit === entered ? undefined : limit.enter(call);
      };
      const report = await next({
        ...request,
        checks: [...request.checks, checkKey, () => limit?.leave?.(call)],
      });
      const pause = limit?.learn(report, call);
      return pause === undefined ? report : { ...report, pause };
    };
  };
}
