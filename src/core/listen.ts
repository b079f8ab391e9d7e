import type { Stop } from './time.js';

/**
 * Lets any number of calls share one listener on a target. Node's event targets warn above ten listeners and
 * take linear time to add one, and a single signal is often given to thousands of calls.
 */
export function sharedListener<Target extends object>(
  add: (target: Target, listener: () => void) => unknown,
  remove: (target: Target, listener: () => void) => unknown,
): (target: Target, callback: () => void) => Stop {
  const shared = new WeakMap<Target, [callbacks: Set<() => void>, listener: () => void]>();
  const share = (target: Target) => {
    const callbacks = new Set<() => void>();
    const listener = () => {
      for (const callback of [...callbacks]) callback();
    };
    add(target, listener);
    const entry: [typeof callbacks, typeof listener] = [callbacks, listener];
    shared.set(target, entry);
    return entry;
  };
  return (target, callback) => {
    const [callbacks, listener] = shared.get(target) ?? share(target);
    callbacks.add(callback);
    return () => {
      if (callbacks.delete(callback) && !callbacks.size) {
        shared.delete(target);
        remove(target, listener);
      }
    };
  };
}

/** A target may be unable to announce the event: axios's signals need only `aborted`, and Node has no window. */
const onEvent = (type: string) =>
  sharedListener<Partial<EventTarget>>(
    (target, listener) => target.addEventListener?.(type, listener),
    (target, listener) => target.removeEventListener?.(type, listener),
  );

export const onAbort = onEvent('abort');
export const onOnline = onEvent('online');
