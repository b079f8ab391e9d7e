import { ignore, type Cutoff } from '../core/cutoff.js';
import { codeOf } from '../core/errors.js';
import { sharedListener } from '../core/listen.js';
import { assertFunction, badValue, field, isFunction, type Rule } from '../core/options.js';
import type { Outcome, Report } from '../core/report.js';
import { runOperation, type AttemptContext } from '../function/task.js';
import { readDatabaseOptions, type DatabaseOptions } from './options.js';
import { isTransient } from './postgres-errors.js';
import { Transaction, type PostgresClient } from './transaction.js';

/** `NoInfer`, for compilers before TypeScript 5.4. */
type Uninferred<Type> = [Type][Type extends unknown ? 0 : never];

type Isolation = 'serializable' | 'repeatable read' | 'read committed' | 'read uncommitted';

/** The options of `retryPostgres`. */
export interface PostgresOptions<Result = unknown> extends DatabaseOptions<Result> {
  /**
   * The transaction's isolation level.
   * @default the server's
   */
  isolation?: Isolation | Uppercase<Isolation> | undefined;
}

/** What `retryPostgres` needs of a pool: that of `pg`, or one like it. */
export interface PostgresPool<Client extends PostgresClient> {
  connect(): PromiseLike<Client>;
  /** `pg` declares this form last, and TypeScript pairs overloads from the end when it infers `Client`. */
  connect(callback: never): unknown;
  on?(event: 'error', listener: () => void): unknown;
  removeListener?(event: 'error', listener: () => void): unknown;
}

const isolation: Rule = [
  (value) =>
    typeof value === 'string' &&
    /^\s*(serializable|repeatable\s+read|read\s+(un)?committed)\s*$/i.test(value),
  "'serializable', 'repeatable read', 'read committed' or 'read uncommitted'",
];

const onPoolError = sharedListener<PostgresPool<PostgresClient>>(
  (pool, listener) => pool.on?.('error', listener),
  (pool, listener) => pool.removeListener?.('error', listener),
);

/**
 * Runs `work` in a transaction on a fresh client, and runs it again, whole, after a transient failure. If the
 * connection is lost during COMMIT, it does so only with `idempotent: true`.
 * @example
 * await retryPostgres(pool, (client) => transfer(client, from, to, amount), { isolation: 'serializable' });
 */
export async function retryPostgres<Client extends PostgresClient, Result>(
  pool: PostgresPool<Client>,
  work: (client: Uninferred<Client>, context: AttemptContext) => Result | PromiseLike<Result>,
  options?: PostgresOptions<Result>,
): Promise<Result> {
  if (!isFunction(field(pool, 'connect'))) throw badValue('pool', 'a connection pool', pool);
  assertFunction('work', work);
  const policy = readDatabaseOptions(options, { isolation });
  const begin = policy.isolation ? `BEGIN ISOLATION LEVEL ${policy.isolation.trim().toUpperCase()}` : 'BEGIN';
  let transaction: Transaction<Client> | undefined;

  const run = async (context: AttemptContext, cutoff: Cutoff) => {
    transaction = undefined;
    const client = await pool.connect();
    if (!isFunction(field(client, 'release')))
      throw badValue('pool', 'a connection pool, not a client', pool);
    if (context.signal.aborted) {
      client.release();
      throw context.signal.reason;
    }
    transaction = new Transaction(client, cutoff);
    return transaction.run(begin, (guarded) => work(guarded, context), context.signal);
  };
  const judge = (outcome: Outcome): Report => {
    const unsafe = !!transaction?.mayHaveCommitted && !policy.idempotent;
    if (!('error' in outcome)) return { outcome, verdict: 'success', unsafe };
    // The callback may have thrown an error of its own in place of the one that broke the connection.
    const transient = isTransient(outcome.error) || isTransient(transaction?.broken);
    return { outcome, verdict: transient ? 'transient' : 'permanent', unsafe, code: codeOf(outcome.error) };
  };

  // A restart breaks the pool's idle clients too, and an `error` event that nobody hears ends the process.
  const stopListening = onPoolError(pool, ignore.bind(undefined));
  try {
    // The loop resolves with what an attempt resolved with.
    return (await runOperation({ run, judge, ownSignal: true }, policy)) as Result;
  } finally {
    stopListening();
  }
}
