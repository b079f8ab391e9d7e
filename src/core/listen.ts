import type { Dispose } from './time.js';

/**
 * Lets any number of calls share one listener on a target. Node's event targets warn above ten listeners and
 * take linear time to add one, and a single signal is often given to thousands of calls.
 * `listen` adds a listener to a target, and returns the way to remove it.
 */
export function sharedListener<Target extends object>(
  listen: (target: Target, listener: () => void) => Dispose,
): (target: Target, callback: () => void) => Dispose {
  const subscriptions = new WeakMap<Target, { callbacks: Set<() => void>; stop: Dispose }>();

  function subscribe(target: Target) {
    const callbacks = new Set<() => void>();
    const stop = listen(target, () => {
      for (const callback of [...callbacks]) callback();
    });
    subscriptions.set(target, { callbacks, stop });
    return { callbacks, stop };
  }

  return (target, callback) => {
    const { callbacks, stop } = subscriptions.get(target) ?? subscribe(target);
    callbacks.add(callback);
    return () => {
      if (callbacks.delete(callback) && callbacks.size === 0) {
        subscriptions.delete(target);
        stop();
      }
    };
  };
}

/** A target may be unable to announce the event: a polyfilled signal needs only `aborted`, and Node has no window. */
const onEvent = (type: string) =>
  sharedListener<Partial<EventTarget>>((target, listener) => {
    target.addEventListener?.(type, listener);
    return () => target.removeEventListener?.(type, listener);
  });

export const onAbort = onEvent('abort');
export const onOnline = onEvent('online');
