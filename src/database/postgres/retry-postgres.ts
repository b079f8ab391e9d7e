import { hasFailed, settle, stopWith, type AttemptResult, type Outcome } from '../../core/attempt-result.js';
import type { Call } from '../../core/call.js';
import { CancelScope, settleWithin } from '../../core/cancel-scope.js';
import { addCause, codeOf } from '../../core/errors.js';
import { sharedListener } from '../../core/listen.js';
import { assertFunction, badValue, type Rule } from '../../core/options.js';
import { SECOND } from '../../core/time.js';
import { asRecord, isFunction } from '../../core/values.js';
import { runAttempts } from '../../function/run.js';
import type { AttemptContext } from '../../function/types.js';
import {
  readDatabaseOptions,
  type DatabasePolicy,
  type PostgresClient,
  type PostgresOptions,
  type PostgresPool,
} from '../options.js';
import { isReadOnly } from './errors.js';
import { Transaction } from './transaction.js';

/** `NoInfer`, for compilers before TypeScript 5.4. */
type Uninferred<Type> = [Type][Type extends unknown ? 0 : never];

/** How long an abort or the deadline waits for the answer to a COMMIT, which can't be taken back. */
const COMMIT_TIMEOUT = SECOND;

const isolation: Rule = {
  accepts: (value) =>
    typeof value === 'string' &&
    /^\s*(serializable|repeatable\s+read|read\s+(un)?committed)\s*$/i.test(value),
  expected: "'serializable', 'repeatable read', 'read committed' or 'read uncommitted'",
};

const onPoolError = sharedListener<PostgresPool<PostgresClient>>((pool, listener) => {
  pool.on?.('error', listener);
  return () => pool.removeListener?.('error', listener);
});

/** Runs a transaction until it ends, times out or is cancelled, and classifies it. */
async function attempt<Client extends PostgresClient>(
  transaction: Transaction<Client>,
  scope: CancelScope,
  { idempotent = false }: DatabasePolicy,
): Promise<AttemptResult> {
  const running = transaction.run();
  const outcome = await settle(() => scope.race(running));
  scope.close();
  const { cancellation } = scope;
  const isCallOver = cancellation !== undefined && cancellation.reason !== 'timeout';
  const lateCommit = isCallOver && transaction.mayHaveCommitted && (await awaitCommit(running));
  if (lateCommit) return { outcome: lateCommit, kind: 'success', isFinal: true };
  if (cancellation) transaction.abandon();
  if (isCallOver) throw cancellation.error;

  const safety = { isIdempotent: idempotent, wasNotApplied: !transaction.mayHaveCommitted };
  if (!hasFailed(outcome)) return { outcome, kind: 'success', ...safety };
  return {
    outcome,
    kind: cancellation || transaction.isTransient(outcome.error) ? 'transient' : 'permanent',
    ...safety,
    next: transaction.misuse && stopWith('not-retryable'),
    code: codeOf(outcome.error),
  };
}

const unknownOutcome = (cause: unknown): Error =>
  Object.assign(
    addCause(new Error('COMMIT got no answer, so the transaction may or may not have been applied'), cause),
    { code: 'ERR_COMMIT_UNKNOWN' },
  );

/** The outcome of a transaction, if it commits within `COMMIT_TIMEOUT`. */
async function awaitCommit(running: Promise<unknown>): Promise<Outcome | undefined> {
  const outcome = await settleWithin(new CancelScope(), COMMIT_TIMEOUT, () => running);
  return hasFailed(outcome) ? undefined : outcome;
}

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
  if (!isFunction(asRecord<'connect'>(pool).connect)) throw badValue('pool', 'a connection pool', pool);
  assertFunction('work', work);
  const policy = readDatabaseOptions(options, { isolation });
  const begin = policy.isolation ? `BEGIN ISOLATION LEVEL ${policy.isolation.trim().toUpperCase()}` : 'BEGIN';
  let suspectsStandby = false;
  /** Some attempt's COMMIT got no answer, and no later one has succeeded. */
  let isOutcomeUnknown = false;

  async function send(call: Call): Promise<AttemptResult> {
    const scope = call.scope.child(policy.timeout);
    const context = { attempt: call.attempts, signal: scope.signal };
    const options = { pool, begin, suspectsStandby, work: (client: Client) => work(client, context) };
    const transaction = new Transaction(options, scope, call.scope);
    const result = await attempt(transaction, scope, policy).finally(() => {
      isOutcomeUnknown = !transaction.hasCommitted && (isOutcomeUnknown || transaction.mayHaveCommitted);
    });
    suspectsStandby ||= isReadOnly(result.outcome.error);
    return result;
  }

  // A restart breaks the pool's idle clients too, and an `error` event that nobody hears ends the process.
  const stopListening = onPoolError(pool, () => undefined);
  try {
    // The loop resolves with what an attempt resolved with.
    return (await runAttempts(policy, send)) as Result;
  } catch (error) {
    // eslint-disable-next-line @typescript-eslint/no-unnecessary-condition -- `send` sets it
    throw isOutcomeUnknown ? unknownOutcome(error) : error;
  } finally {
    stopListening();
  }
}
