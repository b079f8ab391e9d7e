import { badValue } from '../../core/options.js';
import type { Target } from '../../core/report.js';
import { isObject } from '../../core/values.js';
import type { HttpCall, HttpReport, Outgoing } from '../../http/call.js';
import { isExempt } from '../exempt.js';
import { withCheck, type Layer } from '../layers.js';
import { originOf } from '../places.js';
import { RecentMap } from '../recent.js';

/** The limit of one key. */
export interface Limit {
  /** A promise for an attempt's turn, or nothing if it may go now. */
  enter(call: HttpCall): Promise<void> | undefined;
  /** The same, just before the attempt is sent. */
  leave?(call: HttpCall): Promise<void> | undefined;
  /** Whether the pauses that a call has sat out have used up its retries. */
  isOutOfRetries?(call: HttpCall): boolean;
  /** Learns from an attempt. If it met the limit, the answer is how long its key is paused. */
  learn(report: HttpReport, call: HttpCall): number | undefined;
}

type KeyFunction = (request: unknown) => unknown;

/**
 * A layer that sends each attempt when the limit of its key lets it. The key is the origin, unless there is a `keyFunction`.
 */
export function limitingLayer(
  createLimit: (key: unknown) => Limit,
  keyFunction: KeyFunction | undefined,
): (call: HttpCall) => Layer['send'] {
  const limits = new RecentMap<unknown, Limit>();

  return (call) => {
    let last: { key: unknown; limit: Limit } | undefined;

    function keyOf(target: Target, request: () => unknown): unknown {
      const key = keyFunction ? keyFunction(request()) : originOf(target);
      // Two arrays or promises are never the same key, so they would share nothing.
      if (isObject(key)) throw badValue('key()', 'a string or a number', key);
      return key ?? undefined;
    }

    function limitOf(key: unknown): Limit {
      // A call that met a limit still waits, even if other keys have pushed that limit out of memory.
      const limit = limits.use(key, () => (last && last.key === key ? last.limit : createLimit(key)));
      last = { key, limit };
      return limit;
    }

    return async (request, next) => {
      if (isExempt(call)) return next(request);
      // The per-attempt interceptors may set the host or the header that makes the key, so it is read again after
      // them. A request that has no key yet queues only then.
      const firstKey = keyOf(request.target, () => call.request());
      let limit = firstKey === undefined ? undefined : limitOf(firstKey);
      const turn = limit?.enter(call);
      if (turn) await turn;
      const checkKey = (final: Outgoing) => {
        const entered = limit;
        limit = limitOf(keyOf(final.target, () => final.request));
        return limit === entered ? undefined : limit.enter(call);
      };
      const report = await next(withCheck(withCheck(request, checkKey), () => limit?.leave?.(call)));
      const pause = limit?.learn(report, call);
      if (pause === undefined) return report;
      const isLast = report.verdict === 'transient' && report.isIdempotent && limit?.isOutOfRetries?.(call);
      return { ...report, delay: pause, ...(isLast && { stopReason: 'retries-exhausted' }) };
    };
  };
}
