// `rateLimit`. Each key has a throttle (`throttle.ts`), which queues attempts until its rates (`rates.ts`) and its
// cool-down (`cool-down.ts`) let them start. This file takes each attempt to the throttle of its key.
import { badValue, readOptions } from '../../core/options.js';
import { sleep } from '../../core/sleep.js';
import { Clock } from '../../core/time.js';
import { isObject } from '../../core/values.js';
import type { HttpCall, OutgoingRequest, PendingRequest, Send } from '../../http/call.js';
import type { HttpResult, Target } from '../../http/result.js';
import type { AddOn } from '../../http/types.js';
import { ExpiringMap } from '../shared/caches.js';
import { addOn, isExempt, ORDER, withCheck, type Middleware } from '../shared/middleware.js';
import { originOf } from '../shared/url-keys.js';
import { DistributedThrottle } from './distributed.js';
import { configuredLimitOf, rateLimitRules, type LimitedRequest, type RateLimitOptions } from './options.js';
import { Store } from './store.js';
import { Throttle, type ThrottledAttempt } from './throttle.js';

/** Gives the throttle of a key. */
type ThrottleOf = (key: unknown) => Throttle;

/** For each attempt, the throttles that have yet to count it as sent. Every `rateLimit` of its call adds to the list. */
const uncounted = new WeakMap<OutgoingRequest, Throttle[]>();

/** Counts an attempt under all its limits at one moment. Otherwise a wait for one could bunch attempts up under another. */
function countWhenAllAllow(throttles: readonly Throttle[], call: HttpCall): Promise<void> | undefined {
  const wait = Math.max(...throttles.map(({ sentLog, clock }) => (sentLog?.nextStartAt ?? 0) - clock.now()));
  if (wait > 0) {
    call.noteQueued();
    return sleep(call.scope, wait).then(() => countWhenAllAllow(throttles, call));
  }
  for (const { sentLog, clock } of throttles) sentLog?.add(clock.now());
  return undefined;
}

function middlewareFor(
  call: HttpCall,
  throttleOf: ThrottleOf,
  { key: keyOf }: RateLimitOptions<unknown>,
): Middleware[] {
  let sentAt = 0;

  function keyFor(target: Target, request: () => unknown): unknown {
    const key = keyOf ? keyOf(request()) : originOf(target);
    // Two arrays or promises are never the same key, so they would share nothing.
    if (isObject(key)) throw badValue('key()', 'a string or a number', key);
    return key ?? undefined;
  }

  async function sendThrottled(pending: PendingRequest, next: Send): Promise<HttpResult> {
    // The cast keeps the compiler from taking it for always undefined.
    let current = undefined as { throttle: Throttle; attempt: ThrottledAttempt } | undefined;

    function enter(throttle: Throttle): Promise<void> | undefined {
      if (throttle === current?.throttle) return undefined;
      if (current) current.throttle.users -= 1;
      throttle.users += 1;
      current = { throttle, attempt: throttle.createAttempt(call) };
      const queueing = throttle.enter(current.attempt);
      if (queueing) call.noteQueued();
      return queueing;
    }

    // The per-attempt interceptors may set the host or the header that makes the key, so it is read again after them.
    function enterForFinalKey(outgoing: OutgoingRequest): Promise<void> | undefined {
      const throttle = throttleOf(keyFor(outgoing.target, () => outgoing.request));
      uncounted.set(outgoing, [...(uncounted.get(outgoing) ?? []), throttle]);
      return enter(throttle);
    }

    try {
      // An attempt queues before it is given its token and its signature, if it may, so that those are fresh.
      const firstKey = call.getsTokenBeforeQueueing()
        ? undefined
        : keyFor(pending.target, () => call.request());
      const queueing = firstKey === undefined ? undefined : enter(throttleOf(firstKey));
      if (queueing) await queueing;
      const result = await next(withCheck(pending, enterForFinalKey));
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
    { order: ORDER.rateLimitCount, send: (pending, next) => next(withCheck(pending, countAsSent)) },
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
  // A key is kept while it limits anything, however many there are.
  const throttles = new ExpiringMap<unknown, Throttle>(({ isIdle }) => isIdle);
  const throttleOf: ThrottleOf = (key) =>
    throttles.use(key, () =>
      store && configured
        ? new DistributedThrottle(clock, configured, store, String(key))
        : new Throttle(clock, configured),
    );
  return addOn('rateLimit', (call) => (isExempt(call) ? [] : middlewareFor(call, throttleOf, settings)));
}
