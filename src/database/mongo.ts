import { hasFailed, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import { assertFunction } from '../core/options.js';
import { asRecord, asString } from '../core/values.js';
import { attemptFunction, runAttempts } from '../function/run.js';
import type { AttemptContext } from '../function/types.js';
import { readDatabaseOptions, type DatabaseOptions } from './options.js';

/** From the driver specifications for retryable reads and writes. */
const TRANSIENT_CODES: unknown[] = [6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436];

/** The driver's name for it, and Mongoose's. */
const NO_SERVER_NAMES = ['MongoServerSelectionError', 'MongooseServerSelectionError'];

const OVERLOADED_CODE = 462;

const TRANSIENT_NAMES = [
  // The connection failed.
  'MongoNetworkError',
  'MongoNetworkTimeoutError',
  'MongoPoolClearedError',
  'PoolClearedOnNetworkError',
  // No server or connection was to be had in time.
  ...NO_SERVER_NAMES,
  'MongoWaitQueueTimeoutError',
  // The driver's time limit, or ours.
  'MongoOperationTimeoutError',
  'TimeoutError',
];

const TRANSIENT_LABELS = [
  'TransientTransactionError',
  'UnknownTransactionCommitResult',
  'RetryableError',
  'RetryableWriteError',
  'NoWritesPerformed',
];

/** What we read from the driver's errors. */
function readMongoError(error: unknown) {
  const { name, code, codeName, errorLabels, stack, reason, result, partialResult, errorResponse, cause } =
    asRecord<
      | ('name' | 'code' | 'codeName' | 'errorLabels' | 'stack' | 'reason')
      | ('result' | 'partialResult' | 'errorResponse' | 'cause')
    >(error);
  const labels: readonly unknown[] = Array.isArray(errorLabels) ? errorLabels : [];
  const counts = asRecord<`${'inserted' | 'upserted' | 'modified' | 'deleted'}Count`>(
    result ?? partialResult,
  );
  const topology = asString(asRecord<'type'>(reason).type) || 'Unknown';
  return {
    name: asString(name),
    code,
    codeName: asString(codeName),
    labels,
    /** A bulk write wraps the error that stopped it. */
    wrapped: [errorResponse, cause],
    /** A bulk write goes out in batches, and its error's labels speak of the last one alone. */
    isAppliedInPart: [
      counts.insertedCount,
      counts.upsertedCount,
      counts.modifiedCount,
      counts.deletedCount,
    ].some(Boolean),
    // A client that was told its topology doesn't start as "Unknown". Then only the stack shows that it was connecting.
    isBeforeFirstContact: topology === 'Unknown' || /\b(Topology\._?connect|openUri)\b/.test(asString(stack)),
  };
}

type MongoError = ReturnType<typeof readMongoError>;

/**
 * The driver retries by itself and throws its last error, so even "no server" or `RetryableError` can hide a first
 * try that was applied. It throws `NoWritesPerformed` only if no earlier try had another error.
 */
function wasNotApplied({ name, code, labels, isAppliedInPart, isBeforeFirstContact }: MongoError): boolean {
  if (labels.includes('UnknownTransactionCommitResult')) return false;
  // The driver's second try at a commit throws its own error, whatever became of the first.
  if (labels.includes('SystemOverloadedError') || code === OVERLOADED_CODE) return false;
  // From the server, which gives a code, this label means that the transaction was aborted. The driver also puts it
  // on a lost connection. The transaction then lives on, and `fn` may be just one of its statements.
  if (labels.includes('TransientTransactionError')) return typeof code === 'number';
  if (labels.includes('NoWritesPerformed')) return !isAppliedInPart;
  return NO_SERVER_NAMES.includes(name) && isBeforeFirstContact;
}

const isTransient = (error: MongoError): boolean =>
  [error, ...error.wrapped.map(readMongoError)].some(
    ({ labels, code, name }) =>
      TRANSIENT_LABELS.some((label) => labels.includes(label)) ||
      TRANSIENT_CODES.includes(code) ||
      TRANSIENT_NAMES.includes(name),
  );

function classify(outcome: Outcome, idempotent = false): AttemptResult {
  if (!hasFailed(outcome)) return { outcome, kind: 'success', isIdempotent: idempotent };
  const error = readMongoError(outcome.error);
  return {
    outcome,
    kind: isTransient(error) ? 'transient' : 'permanent',
    isIdempotent: idempotent,
    wasNotApplied: wasNotApplied(error),
    code: error.codeName || error.name || undefined,
  };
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
  const result = await runAttempts(policy, (call) =>
    attemptFunction(call, fn, (outcome) => classify(outcome, policy.idempotent)),
  );
  // The loop resolves with what an attempt resolved with.
  return result as Result;
}
