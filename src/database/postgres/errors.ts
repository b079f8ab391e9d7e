import { readCauses, readError, type ErrorInfo } from '../../core/errors.js';
import { getProperty } from '../../core/values.js';
import { hasNetworkCode } from '../../node/errors.js';

/** A serialization failure, a deadlock, and a lock that wasn't available. The transaction was rolled back. */
const CONFLICT_CODES = ['40001', '40P01', '55P03'];
/** The server is full, is starting up, or turned the connection down. */
const NO_CONNECTION_CODES = ['53300', '57P03', '08001', '08004'];
/** The connection broke, or the server is shutting down. */
const LOST_CODES = ['08000', '08003', '08006', '08007', '40003', '57P01', '57P02'];
/** After a failover, an open connection may lead to what is now a standby. */
const READ_ONLY_CODE = '25006';

/** node-postgres gives these no code. */
const LOST_MESSAGES = [
  'Connection terminated',
  'Client has encountered a connection error',
  'Query read timeout',
  'timeout expired',
  'timeout exceeded when',
];

/** PgBouncer has one code for everything, a wrong password included. These are its messages that may pass. */
const POOLER_CODE = '08P01';
const POOLER_MESSAGES = [
  'no more connections allowed',
  'query_wait_timeout',
  'client_login_timeout',
  'server conn crashed',
  'server login has been failing',
  'pgbouncer cannot connect',
];

const isLost = (cause: ErrorInfo) =>
  hasNetworkCode(cause) ||
  // A server that is down leaves no Unix socket.
  getProperty(cause.source, 'syscall') === 'connect' ||
  LOST_CODES.includes(cause.code) ||
  LOST_MESSAGES.some((start) => cause.message.startsWith(start)) ||
  (cause.code === POOLER_CODE && POOLER_MESSAGES.some((start) => cause.message.startsWith(start)));

/** Whether the connection failed, so that the fate of the statement under way is unknown. */
export const isConnectionLost = (error: unknown): boolean => readCauses(error).some(isLost);

export const isConflict = (error: unknown): boolean => CONFLICT_CODES.includes(readError(error).code);

export const isReadOnly = (error: unknown): boolean =>
  readCauses(error).some(({ code }) => code === READ_ONLY_CODE);

export const isTransient = (error: unknown): boolean =>
  isConnectionLost(error) ||
  isReadOnly(error) ||
  readCauses(error).some(({ code }) => CONFLICT_CODES.includes(code) || NO_CONNECTION_CODES.includes(code));

/** Whether an answer to COMMIT proves a rollback: a conflict, or a deferred constraint or trigger. A pooler's error may not. */
export function isCommitRejected(error: unknown): boolean {
  const { code } = readError(error);
  const isServersOwn =
    getProperty(error, 'severity') === 'ERROR' && !code.startsWith('08') && !isConnectionLost(error);
  return isConflict(error) || /^23...$/.test(code) || isServersOwn;
}
