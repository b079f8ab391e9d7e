// What a call does about a browser that is offline. Elsewhere there is no `online` event, and these are plain waits.
import type { Call } from './call.js';
import { onOnline } from './listen.js';
import type { Scope } from './scope.js';

export interface Wait {
  readonly time: number;
  /** The failure may have been the network's, so the browser's coming back online ends the wait early. */
  readonly endsWhenOnline: boolean;
}

export function waitOrComeOnline(scope: Scope, { time, endsWhenOnline }: Wait): Promise<void> {
  if (!endsWhenOnline) return scope.sleep(time);
  return scope.wait((done) => {
    const stopTimer = scope.clock.after(time, done);
    const stopListening = onOnline(globalThis, done);
    return () => {
      stopTimer();
      stopListening();
    };
  });
}

/** Node 20 has no `navigator`, whatever the DOM's typings say. */
const isOffline = () => (globalThis as Partial<typeof globalThis>).navigator?.onLine === false;

/** Runs `send` when the browser is online, or when the call has used up its `waitForOnline`. */
export function whenOnline<Result>(call: Call, send: () => Promise<Result>): Promise<Result> {
  const { scope, policy } = call;
  const allowance = policy.waitForOnline - call.timeOffline;
  if (allowance <= 0 || !isOffline()) return send();
  const pausedAt = scope.clock.now();
  return waitOrComeOnline(scope, { time: allowance, endsWhenOnline: true }).then(() => {
    call.timeOffline += scope.clock.now() - pausedAt;
    return send();
  });
}
