import type { CommonOptions, NetworkOptions, RetryEvent } from '../core/types.js';

/** What the retried function is given. */
export interface AttemptContext {
  /** The attempt's number, from 1. */
  readonly attempt: number;
  /** Aborts when the attempt should stop: on the caller's signal, at the deadline or at the timeout. */
  readonly signal: AbortSignal;
}

/** The options of the entry points that retry a function. */
export interface FunctionOptions {
  /**
   * Ends the call at once, with the signal's reason.
   * @default none
   */
  signal?: AbortSignal | undefined;
  /**
   * The milliseconds allowed for each attempt. One that takes longer fails with a `TimeoutError`, which is transient.
   * @default none
   */
  timeout?: number | undefined;
}

/** The options of `retry`. */
export interface RetryOptions<Result = unknown>
  extends CommonOptions<RetryEvent<Result>, Result>, NetworkOptions<RetryEvent<Result>>, FunctionOptions {}
