import { ignore } from '../core/cutoff.js';

/** The parts that we use of a `pg` connection. */
interface Connection {
  constructor: new () => Connection;
  stream: { remoteAddress?: string; remotePort?: number; unref(): void };
  connect(portOrPath: number | string, host?: string): void;
  cancel(processId: number, secretKey: number): void;
  on(event: string, listener: () => void): void;
}

/** The parts that we use of a `pg` client. Another driver's has none of them. */
interface Internals {
  connection?: Connection;
  readyForQuery?: boolean;
  host: string;
  port: number;
  processID: number;
  secretKey: number;
}

/**
 * Sends the protocol's cancel request for the statement that a client is running. The server doesn't notice a
 * closed connection until the statement ends, and would hold the transaction's locks until then.
 */
export function cancelQuery(client: object): void {
  const { connection, readyForQuery, host, port, processID, secretKey } = client as Internals;
  if (!connection || readyForQuery !== false) return;
  const { remoteAddress, remotePort } = connection.stream;
  const target = remotePort ?? (host.startsWith('/') && `${host}/.s.PGSQL.${port}`);
  if (!target) return;
  const canceller = new connection.constructor();
  canceller.on('error', ignore);
  canceller.on('connect', () => {
    canceller.cancel(processID, secretKey);
  });
  canceller.connect(target, remoteAddress);
  canceller.stream.unref();
}
