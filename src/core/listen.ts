import type { Stop } from './time.js';

/** One listener on a target, and the callbacks that it stands for. */
interface Subscription {
  readonly callbacks: Set<() => void>;
  readonly listener: () => void;
}

/**
 * Lets any number of calls share one listener on a target. Node's event targets warn above ten listeners and
 * take linear time to add one, and a single signal is often given to thousands of calls.
 */
export function sharedListener<Target extends object>(
  add: (target: Target, listener: () => void) => unknown,
  remove: (target: Target, listener: () => void) => unknown,
): (target: Target, callback: () => void) => Stop {
  const subscriptions = new WeakMap<Target, Subscription>();

  function subscribe(target: Target): Subscription {
    const callbacks = new Set<() => void>();
    const listener = () => {
      for (const callback of [...callbacks]) callback();
    };
    add(target, listener);
    const subscription = { callbacks, listener };
    subscriptions.set(target, subscription);
    return subscription;
  }

  return (target, callback) => {
    const { callbacks, listener } = subscriptions.get(target) ?? subscribe(target);
    callbacks.add(callback);
    return () => {
      if (callbacks.delete(callback) && callbacks.size === 0) {
        subscriptions.delete(target);
        remove(target, listener);
      }
    };
  };
}

/** A target may be unable to announce the event: a polyfilled signal needs only `aborted`, and Node has no window. */
const onEvent = (type: string) =>
  sharedListener<Partial<EventTarget>>(
    (target, listener) => target.addEventListener?.(type, listener),
    (target, listener) => target.removeEventListener?.(type, listener),
  );

export const onAbort = onEvent('abort');
export const onOnline = onEvent('online');
