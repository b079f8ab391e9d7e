import type { Call } from './core/call.js';
import { SKIP_WAITS, type SkipWaits } from './core/sleep.js';
import { globals } from './core/values.js';

/** A call that retries without end would never let the test go on, so its waits after this many are real. */
const MAX_SKIPPED = 100;

const skipped = new WeakMap<Call, number>();

const skip: SkipWaits<Call>['skip'] = (call, delay) => {
  const count = (skipped.get(call) ?? 0) + 1;
  if (count > MAX_SKIPPED) return false;
  skipped.set(call, count);
  call.scope.clock.time += delay;
  // The deadline is nearer now than its timer knows.
  call.scope.setDeadline(call.policy.deadline);
  return true;
};

/**
 * For tests. Every retry is made at once, with no timer, until the function that this returns is called. Hooks and
 * deadlines count each wait as passed. Cool-downs and the budget are off, and a `limit` that you have given still holds.
 * @example
 * const restore = skipRetryWaits();
 * afterAll(restore);
 */
export function skipRetryWaits(): () => void {
  // The cast is safe, since only this function writes that global, in this build or in the package's other one.
  const shared = (globals[SKIP_WAITS] ??= { skip, users: new Set() }) as SkipWaits<Call>;
  function restore(): void {
    if (shared.users.delete(restore) && shared.users.size === 0) Reflect.deleteProperty(globals, SKIP_WAITS);
  }
  shared.users.add(restore);
  return restore;
}
