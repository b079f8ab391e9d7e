import { badValue } from '../../core/options.js';
import { RecentMap } from '../../core/recent.js';
import { isObject } from '../../core/values.js';
import type { HttpCall, HttpReport, Layer, RequestView } from '../layer.js';

/** The limit of one key. */
export interface Limit {
  /** A promise for an attempt's turn, or nothing if it may go now. */
  enter(call: HttpCall): Promise<void> | undefined;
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

    function limitOf(request: RequestView): Limit {
      const key = keyFunction ? keyFunction(request.forUser()) : request.target.origin;
      // Two arrays or promises are never the same key, so they would share nothing.
      if (isObject(key)) throw badValue(name, 'a string or a number', key);
      // A call that met a limit still waits, even if other keys have pushed that limit out of memory.
      const limit = limits.use(key, () => (last && last.key === key ? last.limit : createLimit(key)));
      last = { key, limit };
      return limit;
    }

    return async (request) => {
      let limit = limitOf(request);
      const turn = limit.enter(call);
      if (turn) await turn;
      // The per-attempt interceptors may set the host or the credentials that make the key.
      const checkKey = (final: RequestView) => {
        const entered = limit;
        limit = limitOf(final);
        return limit === entered ? undefined : limit.enter(call);
      };
      const report = await next({ ...request, checks: [...request.checks, checkKey] });
      const pause = limit.learn(report, call);
      return pause === undefined ? report : { ...report, pause };
    };
  };
}
