import { settle } from '../core/outcome.js';

/** Tells a listener of the user's, without waiting for it. What it throws is ignored, since it belongs to no call. */
export function notify<Event>(listener: ((event: Event) => unknown) | undefined, event: Event): void {
  void settle(() => listener?.(event));
}
