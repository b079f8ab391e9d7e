import { flag, readOptions, type Rules } from '../core/options.js';
import { defaults, IDEMPOTENT_ADVICE } from '../core/policy.js';
import type { CommonOptions, RetryEvent } from '../core/types.js';
import { functionRules, type FunctionPolicy } from '../function/run.js';
import type { FunctionOptions } from '../function/types.js';

export interface DatabasePolicy extends FunctionPolicy {
  readonly idempotent?: boolean;
  readonly isolation?: string;
}

const databaseDefaults: DatabasePolicy = { ...defaults, advice: { 'not-idempotent': IDEMPOTENT_ADVICE } };

export const readDatabaseOptions = (options: unknown, ownRules?: Rules): DatabasePolicy =>
  readOptions<DatabasePolicy>(databaseDefaults, options, { ...functionRules, idempotent: flag, ...ownRules });

/** The options of `retryMongo`, and most of those of `retryPostgres`. */
export interface DatabaseOptions<Result = unknown>
  extends CommonOptions<RetryEvent<Result>, Result>, FunctionOptions {
  /**
   * Declares that applying the work twice is harmless, so that it is retried when its outcome is unknown.
   * @default false
   */
  idempotent?: boolean | undefined;
}

type Isolation = 'serializable' | 'repeatable read' | 'read committed' | 'read uncommitted';

/** The options of `retryPostgres`. */
export interface PostgresOptions<Result = unknown> extends DatabaseOptions<Result> {
  /**
   * The transaction's isolation level.
   * @default the server's
   */
  isolation?: Isolation | Uppercase<Isolation> | undefined;
}

/** What `retryPostgres` needs of a client: that of `pg`, or one like it. */
export interface PostgresClient {
  query(text: string): PromiseLike<unknown>;
  release(destroy?: boolean): void;
  on?(event: 'error', listener: (error: Error) => void): unknown;
  removeListener?(event: 'error', listener: (error: Error) => void): unknown;
}

/** What `retryPostgres` needs of a pool: that of `pg`, or one like it. */
export interface PostgresPool<Client extends PostgresClient> {
  readonly idleCount?: number;
  connect(): PromiseLike<Client>;
  /** `pg` declares this form last, and TypeScript pairs overloads from the end when it infers `Client`. */
  connect(callback: never): unknown;
  on?(event: 'error', listener: () => void): unknown;
  removeListener?(event: 'error', listener: () => void): unknown;
}
