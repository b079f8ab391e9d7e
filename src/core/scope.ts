import { onAbort } from './listen.js';
import { Clock, type Stop } from './time.js';
import { ignore, isPromiseLike } from './values.js';

/** As much of an `AbortSignal` as a polyfill is sure to have. */
export interface Signal extends Partial<Pick<EventTarget, 'addEventListener' | 'removeEventListener'>> {
  readonly aborted: boolean;
  readonly reason?: unknown;
}

/** Why a scope was cancelled. `timeout` ends one attempt; the other two end the call. */
export interface Cancellation {
  readonly reason: 'aborted' | 'deadline' | 'timeout';
  readonly error: unknown;
}

/** React Native has no DOMException, so the platform's two error names go on a plain Error. */
const namedError = (name: 'AbortError' | 'TimeoutError', message: string): Error =>
  Object.assign(new Error(message), { name });

export const timeoutError = (timeout: number): Error =>
  namedError('TimeoutError', `Timeout of ${timeout} ms exceeded`);

/** Cancellation and time, for a call or for one attempt. Any number of waits may be pending on it. */
export class Scope {
  /** Set once the scope is cancelled. */
  cancellation: Cancellation | undefined;
  private listeners: Set<(cancellation: Cancellation) => void> | undefined;
  private cleanUps: Stop[] | undefined;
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
    if (deadline === Infinity) return;
    this.deadline = deadline;
    this.onClose(
      this.clock.after(this.remaining, () => {
        this.cancelAtDeadline();
      }),
    );
  }

  /** A scope for one attempt. It is cancelled with this one, or by its own timeout, and must be closed. */
  child(timeout = Infinity): Scope {
    const child = new Scope(this.clock);
    child.onClose(
      this.onCancel((cancellation) => {
        child.cancel(cancellation);
      }),
    );
    if (timeout < Infinity && !child.cancellation) {
      child.onClose(
        this.clock.after(timeout, () => {
          child.cancel({ reason: 'timeout', error: timeoutError(timeout) });
        }),
      );
    }
    return child;
  }

  /** Cancels the scope when a signal aborts. */
  follow(signal: Signal): void {
    const abort = () => {
      this.abort(signal.reason);
    };
    if (signal.aborted) abort();
    else this.onClose(onAbort(signal, abort));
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
    this.close();
  }

  /** If the scope is cancelled already, the listener is called at once. */
  onCancel(listener: (cancellation: Cancellation) => void): Stop {
    if (this.cancellation) {
      listener(this.cancellation);
      return ignore;
    }
    const listeners = (this.listeners ??= new Set());
    listeners.add(listener);
    return () => listeners.delete(listener);
  }

  /** It reads the clock too, because a busy event loop makes the deadline's timer late. */
  throwIfCancelled(): void {
    if (this.remaining <= 0) this.cancelAtDeadline();
    if (this.cancellation) throw this.cancellation.error;
  }

  /** Waits until `start` calls back, which it must not do at once. What it returns is called when the wait ends. */
  wait<Value = void>(start: (done: (value: Value) => void) => Stop): Promise<Value> {
    return new Promise((resolve, reject) => {
      const stopWork = start((value) => {
        stopListening();
        stopWork();
        resolve(value);
      });
      const stopListening = this.onCancel(({ error }) => {
        stopWork();
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason can be any value
        reject(error);
      });
    });
  }

  sleep(wait: number): Promise<void> {
    return this.wait((done) => this.clock.after(wait, done));
  }

  /** Awaits work that can't be stopped. If the scope is cancelled first, the work's late rejection is ignored. */
  race<Value>(work: Value | PromiseLike<Value>): Value | Promise<Value> {
    return isPromiseLike(work) ? this.raceOrDiscard(work, ignore) : work;
  }

  /** The same, for work whose late result holds something that must be freed. */
  raceOrDiscard<Value>(work: PromiseLike<Value>, discard: (late: Value) => void): Promise<Value> {
    return new Promise<Value>((resolve, reject) => {
      const stopListening = this.onCancel(({ error }) => {
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason can be any value
        reject(error);
      });
      work.then(
        (value) => {
          stopListening();
          if (this.cancellation) discard(value);
          else resolve(value);
        },
        (error: unknown) => {
          stopListening();
          // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- it passes on whatever was thrown
          reject(error);
        },
      );
    });
  }

  onClose(cleanUp: Stop): void {
    (this.cleanUps ??= []).push(cleanUp);
  }

  /** Removes the scope's timers, and its listeners on signals and on its parent. `cancel` still works afterwards. */
  close(): void {
    for (const cleanUp of this.cleanUps?.splice(0) ?? []) cleanUp();
  }

  private cancelAtDeadline(): void {
    const error = namedError('TimeoutError', `Deadline of ${this.deadline} ms exceeded`);
    this.cancel({ reason: 'deadline', error });
  }
}
