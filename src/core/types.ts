// The types that users meet at every entry point.

/** What `createBudget` returns, to pass as the `budget` option. Everything that is given the same one shares it. */
export interface Budget {
  /** The settings in force. */
  readonly settings: Readonly<Record<'capacity' | 'ratio' | 'maxWait', number>>;
}

/** Why a call ended without success. */
export type StopReason =
  | 'not-retryable'
  | 'not-idempotent'
  | 'body-not-replayable'
  | 'retries-exhausted'
  | 'retry-after-too-long'
  | 'deadline'
  | 'budget'
  | 'circuit-open'
  | 'superseded'
  | 'aborted';

/** The `code` of each error that this package makes. Any other error is your transport's own, or your function's. */
export type RetryErrorCode =
  | 'ERR_ACCOUNT_CHANGED'
  | 'ERR_CIRCUIT_OPEN'
  | 'ERR_COMMIT_UNKNOWN'
  | 'ERR_DOWNLOAD_CHANGED'
  | 'ERR_DOWNLOAD_CUT'
  | 'ERR_REQUEST_CHANGED'
  | 'ERR_SUPERSEDED';

/** What a call has done so far. It serialises to JSON and holds no response, socket or secret. */
export interface RetryState {
  /** Attempts started, the first included. */
  attempts: number;
  /** For each retry, the failure that caused it and the wait before it, in milliseconds. */
  history: { status?: number; code?: string; delay: number }[];
  /** Set once the call has ended without success. */
  stopReason?: StopReason;
}

/** What a hook is told about the attempt that just ended. */
export interface RetryEvent<Result = unknown, Failure = unknown, Response = unknown> {
  /** The attempt's number, from 1. It is 0 if the call ended before its first attempt. */
  readonly attempt: number;
  /** What the attempt threw, if it threw. */
  readonly error?: Failure;
  /** What the attempt returned, if it returned. */
  readonly result?: Result;
  /** The server's response, if there was one, whether the attempt threw or returned. */
  readonly response?: Response;
  /** That response's status. */
  readonly status?: number;
  /** A short name for a failure that no status explains, such as `ECONNRESET`. */
  readonly code?: string;
  /** The wait that the server asked for, in milliseconds, if it asked for one. */
  readonly retryAfter?: number;
  /** Milliseconds since the call began. */
  readonly elapsed: number;
}

/** What `onRetry` is told. */
export type OnRetryEvent<Event = RetryEvent> = Event & {
  /** The wait before the next attempt, in milliseconds. */
  readonly delay: number;
  /** One line fit for a log, with no query string, credentials or control characters. */
  readonly message: string;
};

/** What `onGiveUp` is told. */
export type OnGiveUpEvent<Event = RetryEvent> = Event & {
  /** Why the call ends. */
  readonly reason: StopReason;
  /** One line fit for a log, with no query string, credentials or control characters. */
  readonly message: string;
};

/** The options of every entry point. Times are milliseconds, and `undefined` means "not set". */
export interface CommonOptions<Event = RetryEvent, Result = unknown> {
  /**
   * Attempts after the first. `Infinity` is only for a call that has a deadline or a signal.
   * @default 3
   */
  retries?: number | undefined;
  /**
   * The first wait in milliseconds, or a function that replaces the whole schedule, `maxDelay` and `jitter` included.
   * If the function answers `undefined` or `NaN`, the default backoff applies. A negative answer means no wait.
   * @default 500
   * @example delay: ({ attempt }) => attempt * 1000
   */
  delay?: number | ((event: Event) => number | undefined) | undefined;
  /**
   * How much the wait grows with each retry; 1 is no growth.
   * @default 2
   */
  factor?: number | undefined;
  /**
   * The longest backoff, in milliseconds. A server can still ask for a longer wait.
   * @default 30_000, or `delay` if that is longer
   */
  maxDelay?: number | undefined;
  /**
   * A wait is uniform within this share either side of its nominal value; 0 to 1.
   * @default 0.5
   */
  jitter?: number | undefined;
  /**
   * The milliseconds allowed for the whole call: attempts, hooks and waits. For one call, 0 or less times out at once.
   * @default none
   */
  deadline?: number | undefined;
  /**
   * Overrides whether a failure is transient; `undefined` keeps our answer. It can't make a write safe to repeat.
   * @default none
   * @example shouldRetry: ({ attempt }) => (attempt > 1 && shuttingDown ? false : undefined)
   */
  shouldRetry?: ((event: Event) => boolean | undefined | PromiseLike<boolean | undefined>) | undefined;
  /**
   * `true` makes a success transient. When the retries run out, the last result resolves.
   * @default none
   * @example shouldRetryResult: (response) => response.status === 202
   */
  shouldRetryResult?:
    ((result: Result) => boolean | undefined | PromiseLike<boolean | undefined>) | undefined;
  /**
   * Gets one line for each retry, and one that says why a call gave up; `false` for none. What it throws is ignored.
   * @default none
   * @example log: (line) => logger.warn(line)
   */
  log?: ((line: string) => unknown) | false | undefined;
  /**
   * Awaited before each wait. If it throws, the call ends with its error.
   * @default none
   * @example onRetry: ({ attempt }) => showStatus(`Retrying (${attempt})`)
   */
  onRetry?: ((event: OnRetryEvent<Event>) => unknown) | undefined;
  /**
   * Called once for each call that ends without success. It is awaited, except after an abort or the deadline.
   * @default none
   * @example onGiveUp: ({ reason }) => metrics.count(`gave_up.${reason}`)
   */
  onGiveUp?: ((event: OnGiveUpEvent<Event>) => unknown) | undefined;
  /**
   * Holds retries back while their server is down; `false` for none.
   * @default none
   * @example budget: createBudget()
   */
  budget?: Budget | false | undefined;
}

/** The options of the entry points that can meet an HTTP response. */
export interface NetworkOptions<Event = RetryEvent> {
  /**
   * The statuses that are transient.
   * @default [408, 429, 500, 502, 503, 504, 520, 521, 522, 523, 524, 525, 529, 530]
   */
  statusCodes?: readonly number[] | undefined;
  /**
   * Gives the server's wait in milliseconds, in place of the one that we read, which is the event's `retryAfter`. It is
   * asked once for each transient attempt. `undefined`, `NaN` or a throw keeps ours. The backoff still applies.
   * @default none
   * @example retryAfter: ({ retryAfter = 0 }) => Math.min(retryAfter, 10_000)
   */
  retryAfter?: ((event: Event) => number | undefined | PromiseLike<number | undefined>) | undefined;
  /**
   * If the server asks to wait longer than this many milliseconds, the call fails at once.
   * @default 60_000
   */
  maxRetryAfter?: number | undefined;
  /**
   * How many milliseconds a call may pause, in all, for a browser that is offline. Pausing uses up no retries.
   * @default 0
   */
  waitForOnline?: number | undefined;
}
