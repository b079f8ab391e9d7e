import { settle, type Outcome } from './attempt-result.js';
import { namedError, timeoutError } from './errors.js';
import { onAbort } from './listen.js';
import { Clock, type Dispose } from './time.js';
import { isPromiseLike, noop } from './values.js';

/** As much of an `AbortSignal` as a polyfill is sure to have. */
export interface Signal extends Partial<Pick<EventTarget, 'addEventListener' | 'removeEventListener'>> {
  readonly aborted: boolean;
  readonly reason?: unknown;
}

/** Why a scope was cancelled. `timeout` ends one attempt; the others end the call. */
export interface Cancellation {
  readonly reason: 'aborted' | 'deadline' | 'superseded' | 'timeout';
  readonly error: unknown;
}

/**
 * Cancellation and time, for a call or for one attempt. Any number of waits may be pending on it.
 * Whoever makes a scope must close it.
 */
export class CancelScope {
  /** Set once the scope is cancelled. */
  cancellation: Cancellation | undefined;
  private listeners: Set<(cancellation: Cancellation) => void> | undefined;
  private readonly cleanUps: Dispose[] = [];
  private controller: AbortController | undefined;
  private deadline = Infinity;

  constructor(readonly clock = new Clock()) {}

  /** The time left until the deadline. */
  get remaining(): number {
    return this.deadline === Infinity ? Infinity : this.deadline - this.clock.now();
  }

  /** Aborts when the scope is cancelled. It is made on demand, since a controller is slow to make. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.cancellation) this.controller.abort(this.cancellation.error);
    return this.controller.signal;
  }

  /** Cancels the scope when its clock reaches `deadline`. */
  setDeadline(deadline: number): void {
    this.deadline = deadline;
    if (deadline < Infinity && !this.isCancelled()) this.after(this.remaining, () => this.cancelAtDeadline());
  }

  /** Cancels the scope after `timeout`, unless the returned function is called first. */
  startTimeout(timeout: number, createError = () => timeoutError(timeout)): Dispose {
    return this.after(timeout, () => this.cancel({ reason: 'timeout', error: createError() }));
  }

  /** A scope for one attempt. It is cancelled with this one, or by its own timeout. */
  child(timeout = Infinity, clock = this.clock): CancelScope {
    const child = new CancelScope(clock);
    child.onClose(this.onCancel((cancellation) => child.cancel(cancellation)));
    child.startTimeout(timeout);
    return child;
  }

  /** Calls `react` when a signal aborts, until the scope closes. By default, that aborts the scope. */
  follow(signal: Signal, react = () => this.abort(signal.reason)): void {
    if (signal.aborted) react();
    else this.onClose(onAbort(signal, react));
  }

  abort(reason?: unknown): void {
    this.cancel({ reason: 'aborted', error: reason ?? namedError('AbortError', 'The call was aborted') });
  }

  /** Only the first cancellation counts. */
  cancel(cancellation: Cancellation): void {
    if (this.cancellation) return;
    this.cancellation = cancellation;
    for (const listener of this.listeners ?? []) listener(cancellation);
    this.controller?.abort(cancellation.error);
  }

  /** If the scope is cancelled already, the listener is called at once. */
  onCancel(listener: (cancellation: Cancellation) => void): Dispose {
    if (this.cancellation) listener(this.cancellation);
    const listeners = (this.listeners ??= new Set());
    listeners.add(listener);
    return () => listeners.delete(listener);
  }

  /** It reads the clock too, because a busy event loop makes the deadline's timer late. */
  isCancelled(): boolean {
    if (this.remaining <= 0) this.cancelAtDeadline();
    return this.cancellation !== undefined;
  }

  throwIfCancelled(): void {
    if (this.isCancelled()) throw this.cancellation?.error;
  }

  /** Awaits work that can't be stopped. If the scope is cancelled first, the work's late result goes to `discard`. */
  race<Value>(
    work: Value | PromiseLike<Value>,
    discard: (late: Value) => void = noop,
  ): Value | Promise<Value> {
    if (!isPromiseLike(work)) return work;
    return new Promise<Value>((resolve, reject) => {
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason can be any value
      const stopListening = this.onCancel(({ error }) => reject(error));
      const finish = (value: Value) => (this.cancellation ? discard(value) : resolve(value));
      void Promise.resolve(work).then(finish, reject).then(stopListening);
    });
  }

  onClose(cleanUp: Dispose): void {
    this.cleanUps.push(cleanUp);
  }

  /** Removes the scope's timers, and its listeners on signals and on its parent. `cancel` still works afterwards. */
  close(): void {
    for (const cleanUp of this.cleanUps.splice(0)) cleanUp();
  }

  private after(wait: number, callback: () => void): Dispose {
    if (wait === Infinity) return noop;
    const stopTimer = this.clock.after(wait, callback);
    this.onClose(stopTimer);
    return stopTimer;
  }

  private cancelAtDeadline(): void {
    this.cancel({ reason: 'deadline', error: timeoutError(this.deadline, 'Deadline') });
  }
}

/**
 * Waits for work in a child scope. If that takes longer than `timeout`, the outcome is a `TimeoutError`, or what
 * `createError` makes. It throws only if the parent is cancelled.
 */
export async function settleWithin(
  parent: CancelScope,
  timeout: number,
  work: (scope: CancelScope) => unknown,
  createError?: () => Error,
): Promise<Outcome> {
  const scope = parent.child();
  scope.startTimeout(timeout, createError);
  const outcome = await settle(() => scope.race(work(scope)));
  scope.close();
  parent.throwIfCancelled();
  return outcome;
}
