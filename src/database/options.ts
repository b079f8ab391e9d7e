import { defaults, flag, readOptions, type Rules } from '../core/options.js';
import type { CommonOptions, RetryEvent } from '../core/types.js';
import { functionRules, type FunctionOptions, type FunctionPolicy } from '../function/task.js';

/** The options of `retryMongo`, and most of those of `retryPostgres`. */
export interface DatabaseOptions<Result = unknown>
  extends CommonOptions<RetryEvent<Result>, Result>, FunctionOptions {
  /**
   * Declares that applying the work twice is harmless, so that it is retried when its outcome is unknown.
   * @default false
   */
  idempotent?: boolean | undefined;
}

export interface DatabasePolicy extends FunctionPolicy {
  idempotent?: boolean;
  isolation?: string;
}

export const readDatabaseOptions = (options: unknown, more?: Rules): DatabasePolicy =>
  readOptions<DatabasePolicy>(defaults, options, {
    ...functionRules,
    idempotent: flag,
    ...more,
  });
