import { badValue } from '../../core/options.js';
import type { Target } from '../../core/report.js';
import { isObject } from '../../core/values.js';
import { sleep } from '../../core/wait.js';
import type { HttpCall, HttpReport, Outgoing, Plan, Send } from '../../http/call.js';
import { STAGES, withCheck, type Layer } from '../layers.js';
import { originOf } from '../places.js';
import type { Limit } from './limit.js';
import type { Limits } from './limits.js';

export type KeyFunction = (request: unknown) => unknown;

/** For each attempt, the limits that have yet to count it. All the `rateLimit` add-ons of its call add to the list. */
const uncounted = new WeakMap<Outgoing, Limit[]>();

/** Counts an attempt under all its limits at one moment. Otherwise a wait for one could bunch attempts up under another. */
function countWhenAllAllow(limits: readonly Limit[], call: HttpCall): Promise<void> | undefined {
  const wait = Math.max(...limits.map(({ sent, clock }) => (sent?.nextTurnAt ?? 0) - clock.now()));
  if (wait > 0) return sleep(call.scope, wait).then(() => countWhenAllAllow(limits, call));
  for (const { sent, clock } of limits) sent?.takeTurn(clock.now());
  return undefined;
}

/** The layers that send each attempt when the limit of its key lets it. The key is the origin, unless there is a function. */
export function limitingLayers(
  limits: Limits,
  keyFunction: KeyFunction | undefined,
  call: HttpCall,
): Layer[] {
  let sentAt = 0;

  function keyOf(target: Target, request: () => unknown): unknown {
    const key = keyFunction ? keyFunction(request()) : originOf(target);
    // Two arrays or promises are never the same key, so they would share nothing.
    if (isObject(key)) throw badValue('key()', 'a string or a number', key);
    return key ?? undefined;
  }

  async function pace(plan: Plan, next: Send): Promise<HttpReport> {
    // The per-attempt interceptors may set the host or the header that makes the key, so it is read again after
    // them. A request that has no key yet queues only then.
    const firstKey = keyOf(plan.target, () => call.request());
    const held = firstKey === undefined ? [] : [limits.acquire(firstKey)];
    let limit = held[0]?.limit;

    function enterForFinalKey(outgoing: Outgoing): Promise<void> | undefined {
      const entered = limit;
      const final = limits.acquire(keyOf(outgoing.target, () => outgoing.request));
      held.push(final);
      limit = final.limit;
      uncounted.set(outgoing, [...(uncounted.get(outgoing) ?? []), limit]);
      return limit === entered ? undefined : limit.enter(call, outgoing.target);
    }

    try {
      const turn = limit?.enter(call, plan.target);
      if (turn) await turn;
      const leave = ({ target }: Outgoing) => limit?.leave(call, target);
      const report = await next(withCheck(withCheck(plan, enterForFinalKey), leave));
      return limit?.learn(report, call, call.scope.clock.now() - sentAt) ?? report;
    } finally {
      for (const { release } of held) release();
    }
  }

  /** Of several add-ons, the first to get here counts the attempt for them all. */
  function count(outgoing: Outgoing): Promise<void> | undefined {
    sentAt = call.scope.clock.now();
    const all = uncounted.get(outgoing) ?? [];
    uncounted.delete(outgoing);
    return countWhenAllAllow(all, call);
  }

  return [
    { stage: STAGES.pace, send: pace },
    { stage: STAGES.count, send: (plan, next) => next(withCheck(plan, count)) },
  ];
}
