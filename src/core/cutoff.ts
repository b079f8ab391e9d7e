import { onAbort, onOnline } from './listen.js';
import { after, now, type Stop } from './time.js';

export type CutReason = 'aborted' | 'deadline';

/** As much of an `AbortSignal` as axios asks for. */
export interface Signal extends Partial<Pick<EventTarget, 'addEventListener' | 'removeEventListener'>> {
  readonly aborted: boolean;
  readonly reason?: unknown;
}

export const ignore = (): void => undefined;

/** React Native has no DOMException, so the platform's two error names go on a plain Error. */
export const namedError = (name: 'AbortError' | 'TimeoutError', message: string): Error =>
  Object.assign(new Error(message), { name });

/** Ends whatever a call is waiting for, at its deadline or on its caller's signal. */
export class Cutoff {
  /** Set once the call is cut. */
  reason: CutReason | undefined;
  /** What the call was cut with: the signal's reason, or a `TimeoutError`. */
  error: unknown;
  /** While set, it is handed each cut, to carry out when the attempt can bear it. */
  postpone: ((cut: () => void) => void) | undefined;
  /** What `close` undoes. */
  readonly stops: Stop[] = [];
  readonly #deadline: number;
  #interrupt: (() => void) | undefined;
  #controller: AbortController | undefined;

  constructor(
    deadline: number,
    signal?: Signal,
    readonly started = now(),
  ) {
    this.#deadline = deadline;
    if (signal) this.stops.push(this.follow(signal));
    if (deadline < Infinity) this.stops.push(after(this.remaining, this.cut.bind(this, 'deadline')));
  }

  get elapsed(): number {
    return now() - this.started;
  }

  get remaining(): number {
    return this.#deadline - this.elapsed;
  }

  /** Cuts the call if `signal` aborts. */
  follow(signal: Signal): Stop {
    const abort = () => {
      this.cut('aborted', signal.reason);
    };
    if (signal.aborted) abort();
    return onAbort(signal, abort);
  }

  cut(reason: CutReason, error?: unknown): void {
    const cut = () => {
      if (this.reason) return;
      this.reason = reason;
      this.error =
        error ??
        (reason === 'aborted'
          ? namedError('AbortError', 'The call was aborted')
          : namedError('TimeoutError', `Deadline of ${this.#deadline} ms exceeded`));
      this.#interrupt?.();
      this.#controller?.abort(this.error);
    };
    if (this.postpone) this.postpone(cut);
    else cut();
  }

  /** Whether the call is cut. It reads the clock, because a busy event loop makes the deadline's timer late. */
  isOver(): boolean {
    if (this.remaining <= 0) this.cut('deadline');
    return !!this.reason;
  }

  /** A controller for the attempt that is starting. A cut aborts it. */
  fork(): AbortController {
    return (this.#controller = new AbortController());
  }

  /** Waits for `start` to call back, which it must not do at once. Waits may nest, but not overlap. */
  wait<Value = void>(start: (done: (value: Value | PromiseLike<Value>) => void) => Stop): Promise<Value> {
    return new Promise((resolve, reject) => {
      const outer = this.#interrupt;
      const stop = start((value) => {
        // Left in place, it would keep the value alive through the next wait.
        this.#interrupt = outer;
        stop();
        resolve(value);
      });
      this.#interrupt = () => {
        stop();
        // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- a signal's reason can be any value
        reject(this.error);
        outer?.();
      };
      if (this.reason) this.#interrupt();
    });
  }

  /** Awaits work that can't be stopped. If the call is cut first, the work's late rejection is ignored. */
  race<Value>(work: Value | PromiseLike<Value>): Promise<Value> {
    const promise = Promise.resolve(work);
    if (!this.stops.length && !this.reason) return promise;
    return this.wait((done) => {
      promise.then(done, () => {
        done(promise);
      });
      return ignore;
    });
  }

  /** Waits for a time, or with `untilOnline` for the browser to come back online if that is sooner. */
  sleep(wait: number, untilOnline?: boolean): Promise<void> {
    return this.wait((done) => {
      const stopTimer = after(wait, done);
      if (!untilOnline) return stopTimer;
      const stopListening = onOnline(globalThis, done);
      return () => {
        stopTimer();
        stopListening();
      };
    });
  }

  close(): void {
    for (const stop of this.stops) stop();
  }
}
