import { hasNetworkCode, someCause, text } from '../core/errors.js';
import { field } from '../core/options.js';

/** The transaction was rolled back and can be run again, or the server took no connection. */
const TRANSIENT_CODE = /^(40001|40P01|55P03|53300|57P03|08001|08004)$/;
const LOST_CODE = /^(08000|08003|08006|08007|40003|57P01|57P02)$/;
/** node-postgres gives these no code. */
const LOST_MESSAGE =
  /^(Connection terminated|Query read timeout|timeout expired|timeout exceeded when|Client has encountered a connection error)/;

/** Whether the connection failed, so that the fate of the statement under way is unknown. */
export const isConnectionLost = (error: unknown): boolean =>
  // An HTTP request that the callback made has a connection of its own.
  text(error, 'name') !== 'TypeError' &&
  !field(error, 'isAxiosError') &&
  someCause(
    error,
    (cause) =>
      hasNetworkCode(cause) ||
      // A server that is down leaves no Unix socket.
      text(cause, 'syscall') === 'connect' ||
      LOST_CODE.test(text(cause, 'code')) ||
      LOST_MESSAGE.test(text(cause, 'message')),
  );

export const isTransient = (error: unknown): boolean =>
  isConnectionLost(error) ||
  text(error, 'name') === 'TimeoutError' ||
  someCause(error, (cause) => TRANSIENT_CODE.test(text(cause, 'code')));

/** Whether an answer to COMMIT proves a rollback: a conflict, or a deferred constraint. A pooler's error may not. */
export const refusedCommit = (error: unknown): boolean =>
  /^(40001|40P01|55P03|23...)$/.test(text(error, 'code'));
