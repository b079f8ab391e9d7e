import { after, SECOND } from '../../core/time.js';
import { isFunction, noop } from '../../core/values.js';

/** The parts that we use of a `pg` connection. */
interface Connection {
  constructor: new () => Connection;
  stream?: { remoteAddress?: string; remotePort?: number; destroy(): void };
  connect?(portOrPath: number | string, host?: string): void;
  cancel?(processId: number, secretKey: number): void;
  on(event: string, listener: (message: unknown) => void): void;
  removeListener(event: string, listener: (message: unknown) => void): void;
}

/** The parts that we use of a `pg` client. They aren't its public API, and another driver's client may have none. */
interface PgInternals {
  connection?: Partial<Connection>;
  readyForQuery?: boolean;
  host?: string;
  port?: number;
  processID?: number;
  secretKey?: number;
}

const isConnection = (connection: Partial<Connection>): connection is Connection =>
  isFunction(connection.on) && isFunction(connection.removeListener);

/** The connection of a `pg` client, if it is as we expect. */
export function connectionOf(client: object): Connection | undefined {
  const { connection }: PgInternals = client;
  return connection && isConnection(connection) ? connection : undefined;
}

const CANCEL_TIMEOUT = SECOND;

/**
 * Sends the protocol's cancel request for the statement that a client is running. The server doesn't notice a
 * closed connection until the statement ends, and would hold the transaction's locks until then. `done` is called
 * when the client may be closed: PgBouncer drops a cancel request whose client has already gone.
 */
export function cancelQuery(client: object, done: () => void): void {
  const { readyForQuery, host, port, processID, secretKey }: PgInternals = client;
  const connection = connectionOf(client);
  const isRunning = connection?.connect && connection.stream && readyForQuery === false;
  const target =
    isRunning && (connection.stream?.remotePort ?? (host?.startsWith('/') && `${host}/.s.PGSQL.${port}`));
  if (!target) {
    done();
    return;
  }

  const canceller = new connection.constructor();
  let finish = () => {
    finish = noop;
    stopTimer();
    canceller.stream?.destroy();
    done();
  };
  const onEnd = () => {
    finish();
  };
  const stopTimer = after(CANCEL_TIMEOUT, onEnd);
  // The server closes the connection when it has dealt with the request.
  canceller.on('end', onEnd);
  canceller.on('error', onEnd);
  canceller.on('connect', () => {
    if (processID !== undefined && secretKey !== undefined) canceller.cancel?.(processID, secretKey);
  });
  canceller.connect?.(target, connection.stream?.remoteAddress);
}
