// `rateLimit`. Each key has a throttle (`throttle.ts`), which queues attempts until its rates (`rates.ts`) and its
// cool-down (`cool-down.ts`) let them start. This file takes each attempt to the throttle of its key.
import type { Target } from '../../core/attempt-result.js';
import { badValue, readOptions } from '../../core/options.js';
import { sleep } from '../../core/sleep.js';
import { Clock } from '../../core/time.js';
import { isObject } from '../../core/values.js';
import type { HttpCall, HttpResult, OutgoingRequest, RequestPlan, Send } from '../../http/call.js';
import type { AddOn } from '../../http/types.js';
import { addOn, isExempt, ORDER, withCheck, type Middleware } from '../shared/middleware.js';
import { originOf } from '../shared/url-keys.js';
import { DistributedThrottle } from './distributed.js';
import { configuredLimitOf, rateLimitRules, type LimitedRequest, type RateLimitOptions } from './options.js';
import { Store } from './store.js';
import { Throttle, type ThrottledAttempt } from './throttle.js';

/** With fewer keys than this, none is forgotten. */
const MIN_SWEEP_SIZE = 64;

/** The throttles of one add-on, by key. A key is kept while it limits anything, however many there are. */
class Throttles {
  private readonly byKey = new Map<unknown, Throttle>();
  private sweepSize = MIN_SWEEP_SIZE;

  constructor(private readonly create: (key: unknown) => Throttle) {}

  get(key: unknown): Throttle {
    // Sweeping only when the map has doubled keeps the time linear.
    if (this.byKey.size >= this.sweepSize) {
      for (const [oldKey, { isIdle }] of this.byKey) if (isIdle) this.byKey.delete(oldKey);
      this.sweepSize = Math.max(MIN_SWEEP_SIZE, 2 * this.byKey.size);
    }
    const throttle = this.byKey.get(key) ?? this.create(key);
    this.byKey.set(key, throttle);
    return throttle;
  }
}

/** For each attempt, the throttles that have yet to count it as sent. Every `rateLimit` of its call adds to the list. */
const uncounted = new WeakMap<OutgoingRequest, Throttle[]>();

/** Counts an attempt under all its limits at one moment. Otherwise a wait for one could bunch attempts up under another. */
function countWhenAllAllow(throttles: readonly Throttle[], call: HttpCall): Promise<void> | undefined {
  const wait = Math.max(...throttles.map(({ sentLog, clock }) => (sentLog?.nextStartAt ?? 0) - clock.now()));
  if (wait > 0) {
    call.hasQueued = true;
    return sleep(call.scope, wait).then(() => countWhenAllAllow(throttles, call));
  }
  for (const { sentLog, clock } of throttles) sentLog?.add(clock.now());
  return undefined;
}

function middlewareFor(
  call: HttpCall,
  throttles: Throttles,
  { key: keyOf }: RateLimitOptions<unknown>,
): Middleware[] {
  let sentAt = 0;

  function keyFor(target: Target, request: () => unknown): unknown {
    const key = keyOf ? keyOf(request()) : originOf(target);
    // Two arrays or promises are never the same key, so they would share nothing.
    if (isObject(key)) throw badValue('key()', 'a string or a number', key);
    return key ?? undefined;
  }

  async function sendThrottled(plan: RequestPlan, next: Send): Promise<HttpResult> {
    // The cast keeps the compiler from taking it for always undefined.
    let current = undefined as { throttle: Throttle; attempt: ThrottledAttempt } | undefined;

    function enter(throttle: Throttle): Promise<void> | undefined {
      if (throttle === current?.throttle) return undefined;
      if (current) current.throttle.users -= 1;
      throttle.users += 1;
      current = { throttle, attempt: throttle.createAttempt(call) };
      const queueing = throttle.enter(current.attempt);
      if (queueing) call.hasQueued = true;
      return queueing;
    }

    // The per-attempt interceptors may set the host or the header that makes the key, so it is read again after them.
    function enterForFinalKey(outgoing: OutgoingRequest): Promise<void> | undefined {
      const throttle = throttles.get(keyFor(outgoing.target, () => outgoing.request));
      uncounted.set(outgoing, [...(uncounted.get(outgoing) ?? []), throttle]);
      return enter(throttle);
    }

    try {
      // An attempt queues before it is given its token and its signature, so that those are fresh.
      const firstKey = keyFor(plan.target, () => call.request());
      const queueing = firstKey === undefined ? undefined : enter(throttles.get(firstKey));
      if (queueing) await queueing;
      const result = await next(withCheck(plan, enterForFinalKey));
      return current?.throttle.learn(current.attempt, result, call.scope.clock.now() - sentAt) ?? result;
    } finally {
      if (current) current.throttle.users -= 1;
    }
  }

  /** Of several `rateLimit` add-ons, the first to get here counts the attempt for them all. */
  function countAsSent(outgoing: OutgoingRequest): Promise<void> | undefined {
    sentAt = call.scope.clock.now();
    const all = uncounted.get(outgoing) ?? [];
    uncounted.delete(outgoing);
    return countWhenAllAllow(all, call);
  }

  return [
    { order: ORDER.rateLimitQueue, send: sendThrottled },
    { order: ORDER.rateLimitCount, send: (plan, next) => next(withCheck(plan, countAsSent)) },
  ];
}

/**
 * Makes a 429 pause all the calls to its origin, and then paces them. With a `limit`, it keeps under that from the
 * start, and with a `limiter` several processes share the limit.
 * @example attachRetry(api, { use: [rateLimit({ limit: 100, per: 1000 })] });
 */
export function rateLimit<Request = LimitedRequest>(options?: RateLimitOptions<Request>): AddOn {
  const settings = readOptions<RateLimitOptions<unknown>>({}, options, rateLimitRules);
  const configured = configuredLimitOf(settings);
  const clock = new Clock();
  const store = settings.limiter && new Store(settings.limiter, settings.onStoreError);
  const throttles = new Throttles((key) =>
    store && configured
      ? new DistributedThrottle(clock, configured, store, String(key))
      : new Throttle(clock, configured),
  );
  return addOn('rateLimit', (call) => (isExempt(call) ? [] : middlewareFor(call, throttles, settings)));
}
