// How add-ons combine. Each gives middleware, which wraps the sending of a call's attempts.
import { isSuccess, settle, stopReasonOf } from '../../core/attempt-result.js';
import { askHooks } from '../../core/decide.js';
import { asRecord } from '../../core/values.js';
import type { HttpCall, HttpPolicy, PendingRequest, Send, SendWrapper } from '../../http/call.js';
import type { HttpResult } from '../../http/result.js';
import type { AddOn } from '../../http/types.js';
import type { Write } from '../../http/write-order.js';

/** The place of each middleware. One with a lower number wraps one with a higher, whatever the order of `use`. */
export const ORDER = {
  download: 1,
  failover: 2,
  resume: 3,
  circuit: 4,
  rateLimitQueue: 5,
  serverWait: 6,
  credentials: 7,
  writeOrder: 8,
  rateLimitCount: 9,
  accountCheck: 10,
  telemetry: 11,
  health: 12,
};

/** It may pass on another pending request, and return another result. Only the loop may repeat an attempt that was sent. */
export interface Middleware {
  readonly order: number;
  readonly send: (pending: PendingRequest, next: Send) => Promise<HttpResult>;
}

export interface MiddlewareAddOn extends SendWrapper {
  /** It is called once for each call, so the middleware may keep that call's state. */
  readonly middlewareFor: (call: HttpCall) => Middleware[];
  /** Origins that it moves requests between. They serve one API, so they may all see the same credentials. */
  readonly mirrors?: readonly string[];
}

/** The add-ons in some options. Only `addOn` makes any, so they all have middleware. */
export const addOnsOf = (policy: HttpPolicy) => policy.use as readonly MiddlewareAddOn[];

/** A rate limit and a failover act on the server's wait before the loop decides. So `retryAfter` has to be asked earlier. */
const serverWaitMiddleware = (call: HttpCall): Middleware => ({
  order: ORDER.serverWait,
  async send(pending, next) {
    const result = await next(pending);
    if (stopReasonOf(result) ?? (!result.status || isSuccess(result))) return result;
    // If a hook throws, the loop releases this.
    call.lastResult = result;
    const asked = await askHooks(call, result);
    // Some APIs answer 400 or 403 when they limit, and name the wait in a way of their own.
    const isLimit = asked.isTransient && asked.retryAfter && (asked.status === 400 || asked.status === 403);
    return isLimit ? { ...asked, isRateLimited: true } : asked;
  },
});

/** A write that has queued may then have to wait for its turn. That must come before a rate limit counts it as sent. */
const writeOrderMiddleware = (write: Write): Middleware => ({
  order: ORDER.writeOrder,
  send: (pending, next) => next(withCheck(pending, () => write.waitForTurn())),
});

function applyAddOns(send: Send, call: HttpCall): Send {
  const all = addOnsOf(call.policy).flatMap(({ middlewareFor }) => middlewareFor(call));
  if (call.policy.retryAfter) all.push(serverWaitMiddleware(call));
  if (call.write) all.push(writeOrderMiddleware(call.write));
  all.sort((one, other) => one.order - other.order);
  return all.reduceRight<Send>((next, middleware) => (pending) => middleware.send(pending, next), send);
}

export const addOn = (
  name: AddOn['name'],
  middlewareFor: MiddlewareAddOn['middlewareFor'],
): MiddlewareAddOn => ({
  name,
  isAddOn: true,
  middlewareFor,
  applyAddOns,
});

/** The same pending request, with one more edit after those that it has. */
export const withEdit = (
  pending: PendingRequest,
  edit: NonNullable<PendingRequest['edit']>,
): PendingRequest => ({
  ...pending,
  edit(request) {
    pending.edit?.(request);
    edit(request);
  },
});

/** The same pending request, with one more check after those that it has. */
export const withCheck = (
  pending: PendingRequest,
  check: NonNullable<PendingRequest['check']>,
): PendingRequest => ({
  ...pending,
  check(outgoing) {
    const wait = pending.check?.(outgoing);
    return wait ? wait.then(() => check(outgoing)) : check(outgoing);
  },
});

/**
 * The calls that fill a rate limit, a circuit or a budget may all be waiting for a token refresh. So the refresh's own
 * request is exempt from those, by a mark on its signal or its record. The symbol is registered, so that the ESM and CJS builds share it.
 */
const EXEMPT = Symbol.for('axios-attach-retry.exempt');

export const markExempt = <Marked extends object>(marked: Marked): Marked =>
  Object.assign(marked, { [EXEMPT]: true });

export function isExempt(call: object): boolean {
  const { signal, record } = asRecord<'signal' | 'record'>(call);
  return [signal, record].some((marked) => asRecord<typeof EXEMPT>(marked)[EXEMPT] === true);
}

/** Tells a listener of the user's, without waiting for it. What it throws is ignored, since it belongs to no call. */
export function notify<Event>(listener: ((event: Event) => unknown) | undefined, event: Event): void {
  void settle(() => listener?.(event));
}
