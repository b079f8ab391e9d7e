import { text } from '../core/errors.js';
import { assertFunction, field } from '../core/options.js';
import type { Outcome, Report } from '../core/report.js';
import { runOperation, type AttemptContext } from '../function/task.js';
import { readDatabaseOptions, type DatabaseOptions } from './options.js';

/** From the driver specifications for retryable reads and writes. */
const TRANSIENT_CODES: unknown[] = [6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436];
const TRANSIENT_NAME =
  /^(Mongo(Network|NetworkTimeout|ServerSelection|PoolCleared|WaitQueueTimeout|OperationTimeout)|PoolClearedOnNetwork|Timeout)Error$/;

function hasLabel(error: unknown, ...labels: string[]): boolean {
  const found = field(error, 'errorLabels');
  return Array.isArray(found) && labels.some((label) => found.includes(label));
}

/** A bulk write goes out in batches, and its error's labels speak of the last one alone. */
function appliedInPart(error: unknown): boolean {
  const result = field(error, 'result') ?? field(error, 'partialResult');
  return ['inserted', 'upserted', 'modified', 'deleted'].some((kind) => field(result, `${kind}Count`));
}

function wasNotApplied(error: unknown): boolean {
  if (hasLabel(error, 'UnknownTransactionCommitResult')) return false;
  if (hasLabel(error, 'TransientTransactionError')) return true;
  if (hasLabel(error, 'NoWritesPerformed', 'RetryableError')) return !appliedInPart(error);
  // The driver retries once by itself and throws the second error, so even "no server" can hide a first try that
  // was applied. Only a client that has never reached a server has certainly sent nothing.
  const topology = text(field(error, 'reason'), 'type') || 'Unknown';
  const neverConnected = topology === 'Unknown' || /\bTopology\._?connect\b/.test(text(error, 'stack'));
  return text(error, 'name') === 'MongoServerSelectionError' && neverConnected;
}

function isTransient(error: unknown): boolean {
  // A bulk write wraps the error that stopped it.
  const causes = [error, field(error, 'errorResponse'), field(error, 'cause')];
  return causes.some(
    (cause) =>
      hasLabel(
        cause,
        'TransientTransactionError',
        'UnknownTransactionCommitResult',
        'RetryableError',
        'RetryableWriteError',
        'NoWritesPerformed',
      ) ||
      TRANSIENT_CODES.includes(field(cause, 'code')) ||
      TRANSIENT_NAME.test(text(cause, 'name')),
  );
}

function judge(outcome: Outcome, idempotent = false): Report {
  const { error } = outcome;
  const unsafe = !idempotent && !wasNotApplied(error);
  if (!('error' in outcome)) return { outcome, verdict: 'success', unsafe };
  const code = text(error, 'codeName') || text(error, 'name') || undefined;
  return { outcome, verdict: isTransient(error) ? 'transient' : 'permanent', unsafe, code };
}

/**
 * Retries one MongoDB operation, or one whole transaction. What certainly did not apply is retried; what may
 * have applied only with `idempotent: true`, which every read deserves.
 * @example
 * const user = await retryMongo(() => users.findOne({ email }), { idempotent: true });
 */
export async function retryMongo<Result>(
  fn: (context: AttemptContext) => Result | PromiseLike<Result>,
  options?: DatabaseOptions<Result>,
): Promise<Result> {
  assertFunction('fn', fn);
  const policy = readDatabaseOptions(options);
  const operation = {
    run: (context: AttemptContext) => fn(context),
    judge: (outcome: Outcome) => judge(outcome, policy.idempotent),
  };
  // The loop resolves with what an attempt resolved with.
  return runOperation(operation, policy) as Promise<Result>;
}
