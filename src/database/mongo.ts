import { hasFailed, type AttemptResult, type Outcome } from '../core/attempt-result.js';
import { readCauses } from '../core/errors.js';
import { assertFunction } from '../core/options.js';
import { asRecord, asString } from '../core/values.js';
import { attemptFunction, runAttempts } from '../function/run.js';
import type { AttemptContext } from '../function/types.js';
import { readDatabaseOptions, type DatabaseOptions } from './options.js';

/** From the driver specifications for retryable reads and writes. */
const TRANSIENT_CODES: unknown[] = [6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436];

const OVERLOADED_CODE = 462;

/** The drivers and Mongoose set each error's `name` from a string literal, so a minifier leaves it alone. */
const TRANSIENT_NAMES = [
  // The connection failed.
  'MongoNetworkError',
  'MongoNetworkTimeoutError',
  'MongoPoolClearedError',
  'PoolClearedOnNetworkError',
  // No server or connection was available in time.
  'MongoServerSelectionError',
  'MongooseServerSelectionError',
  'MongoWaitQueueTimeoutError',
  // The driver's time limit, or ours.
  'MongoOperationTimeoutError',
  'TimeoutError',
];

const TRANSIENT_LABELS = [
  'UnknownTransactionCommitResult',
  'RetryableError',
  'RetryableWriteError',
  'NoWritesPerformed',
];

/** What we read from an error of the driver or of Mongoose. */
interface MongoError {
  readonly name: string;
  readonly message: string;
  readonly code: unknown;
  readonly codeName: string;
  readonly labels: readonly unknown[];
  /** If no server was found: what the client knew of the deployment, as the driver's `TopologyDescription`. */
  readonly topology: unknown;
  /** If a bulk write failed: how many documents it had written. */
  readonly bulkResult: unknown;
}

function readMongoError(error: unknown): MongoError {
  const { name, message, code, codeName, errorLabels, reason, result } = asRecord<string>(error);
  return {
    name: asString(name),
    message: asString(message),
    code,
    codeName: asString(codeName),
    labels: Array.isArray(errorLabels) ? errorLabels : [],
    topology: reason,
    bulkResult: result,
  };
}

/** An error and those that it wraps. A collection's bulk write keeps the error that stopped it in `errorResponse`. */
function readErrorChain(error: unknown): MongoError[] {
  return readCauses(error).flatMap(({ source }) => [
    readMongoError(source),
    readMongoError(asRecord<'errorResponse'>(source).errorResponse),
  ]);
}

/** Mongoose queues operations until it is connected, and drops any that waits too long. That error has no code. */
function isBufferTimeout({ name, message }: MongoError): boolean {
  return name === 'MongooseError' && message.includes('buffering timed out');
}

function isTransient(error: MongoError): boolean {
  return (
    TRANSIENT_LABELS.some((label) => error.labels.includes(label)) ||
    TRANSIENT_CODES.includes(error.code) ||
    TRANSIENT_NAMES.includes(error.name) ||
    isBufferTimeout(error)
  );
}

/** Whether the client has never found a server that takes writes. If a field is missing, the answer is no. */
function hasNeverFoundPrimary(topology: unknown): boolean {
  const { type, maxElectionId, maxSetVersion } = asRecord<string>(topology);
  // A client that is given only addresses leaves this type when it finds a server, and never returns to it.
  if (type === 'Unknown') return true;
  // A client of a replica set records these two from each primary, and keeps them after the primary is gone.
  if (type === 'ReplicaSetNoPrimary') return maxElectionId === null && maxSetVersion === null;
  // With `directConnection`, a server that was lost looks the same as one that was never found. `commonWireVersion`
  // would tell them apart, but driver 6 leaves it at 0.
  return false;
}

function isEmptyBulkResult(result: unknown): boolean {
  const { insertedCount, upsertedCount, modifiedCount, deletedCount } = asRecord<string>(result);
  return insertedCount === 0 && upsertedCount === 0 && modifiedCount === 0 && deletedCount === 0;
}

function wasNotApplied(error: MongoError): boolean {
  const { name, code, labels } = error;
  if (isBufferTimeout(error)) return true;

  // The driver retries by itself and throws its last error. So "no server" can hide a first try that was applied,
  // unless there has never been a server to send it to. Mongoose 6 gives its own name to that error, for any operation.
  if (/^Mongo(ose)?ServerSelectionError$/.test(name)) return hasNeverFoundPrimary(error.topology);

  // The driver tries a commit twice, and throws the second error whatever became of the first try. It labels most
  // such errors as an unknown result, but not that of an overloaded server.
  if (labels.includes('UnknownTransactionCommitResult')) return false;
  if (labels.includes('SystemOverloadedError') || code === OVERLOADED_CODE) return false;

  // For any other write, the driver throws an error with this label only if no earlier try failed without it.
  if (!labels.includes('NoWritesPerformed')) return false;
  // A bulk write is sent in batches, and the label is only about the last one.
  return name.endsWith('BulkWriteError') ? isEmptyBulkResult(error.bulkResult) : true;
}

function classify(outcome: Outcome, isIdempotent = false): AttemptResult {
  if (!hasFailed(outcome)) return { outcome, kind: 'success', isIdempotent };
  const error = readMongoError(outcome.error);
  const chain = readErrorChain(outcome.error);
  const code = error.codeName || error.name || undefined;

  // This label asks for the whole transaction to be run again, which we can't do safely. If `fn` is one statement,
  // its transaction is dead. If it is all of them, Mongoose has marked the documents that it saved as clean, so a
  // rerun would commit without them. No such retry is safe, so `shouldRetry` isn't asked.
  if (chain.some(({ labels }) => labels.includes('TransientTransactionError'))) {
    return { outcome, kind: 'permanent', isFinal: true, code };
  }

  const kind = chain.some(isTransient) ? 'transient' : 'permanent';
  return { outcome, kind, isIdempotent, wasNotApplied: wasNotApplied(error), code };
}

/**
 * Retries one MongoDB operation. By default it retries only an operation that certainly wasn't applied. It can't tell
 * a read from a write, so give every read `idempotent: true`.
 *
 * For a transaction, use the driver's `withTransaction` or Mongoose's `connection.transaction()`.
 * An error labelled `TransientTransactionError` is never retried here.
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
