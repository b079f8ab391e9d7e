// The waits of a call. Outside a browser there is no `online` event, and they are plain timers.
import type { CancelScope } from './cancel-scope.js';
import { onOnline } from './listen.js';
import { globals, noop } from './values.js';

/** Where `skipRetryWaits` leaves its switch. It is registered, so that the ESM and CJS builds share it. */
export const SKIP_WAITS = Symbol.for('axios-attach-retry.skip-waits');

export interface SkipWaits<Call> {
  /** Counts a call's wait as passed, or returns false if the wait must be real. */
  readonly skip: (call: Call, delay: number) => boolean;
  /** The switch stays on until each of these has been called. */
  readonly users: Set<() => void>;
}

/** Set while a test has switched the waits off. Only `skipRetryWaits` sets it. */
export const waitSkipper = <Call>() => globals[SKIP_WAITS] as SkipWaits<Call> | undefined;

/** With `endsWhenOnline`, the browser's coming back online ends the wait early. */
export async function sleep(scope: CancelScope, time: number, endsWhenOnline = false): Promise<void> {
  let stopTimer = noop;
  let stopListening = noop;
  const woken = new Promise<void>((wake) => {
    stopTimer = scope.clock.after(time, wake);
    if (endsWhenOnline) stopListening = onOnline(globalThis, wake);
  });
  try {
    await scope.race(woken);
  } finally {
    stopTimer();
    stopListening();
  }
}

/** Node 20 has no `navigator`, whatever the DOM's typings say. */
export const isOffline = () => (globalThis as Partial<typeof globalThis>).navigator?.onLine === false;

/** What a pause needs of its call. */
interface PausingCall {
  readonly scope: CancelScope;
  readonly policy: { readonly waitForOnline: number };
  timeOffline: number;
  noteQueued(): void;
}

/** Pauses until the browser is online, or the call has used up its `waitForOnline`. It returns nothing if it needn't. */
export function pauseWhileOffline(call: PausingCall): Promise<void> | undefined {
  const { scope, policy } = call;
  const allowance = policy.waitForOnline - call.timeOffline;
  if (allowance <= 0 || !isOffline()) return undefined;
  call.noteQueued();
  const pausedAt = scope.clock.now();
  return sleep(scope, allowance, true).then(() => {
    call.timeOffline += scope.clock.now() - pausedAt;
  });
}
