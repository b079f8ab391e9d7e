import { ignore, type Cutoff } from '../core/cutoff.js';
import { someCause, isNetworkFailure, text } from '../core/errors.js';
import { onAbort } from '../core/listen.js';
import { field } from '../core/options.js';
import { after } from '../core/time.js';
import type { AttemptContext } from '../function/task.js';

/** What `retryPostgres` needs of a client: that of `pg`, or one like it. */
export interface PostgresClient {
  query(text: string): PromiseLike<unknown>;
  release(destroy?: boolean): void;
  on?(event: 'error', listener: (error: Error) => void): unknown;
  removeListener?(event: 'error', listener: (error: Error) => void): unknown;
}

/** How long an abort or the deadline waits for the answer to a COMMIT, which can't be taken back. */
const COMMIT_GRACE = 1000;

const LOST_CODE = /^(08000|08003|08006|08007|40003|57P01|57P02)$/;
/** node-postgres gives these no code. */
const LOST_MESSAGE =
  /^(Connection terminated|Query read timeout|timeout expired|timeout exceeded when|Client has encountered a connection error)/;

/** Whether the connection failed, so that the fate of the statement under way is unknown. */
export const isConnectionLost = (error: unknown): boolean =>
  isNetworkFailure(error) ||
  someCause(
    error,
    (cause) => LOST_CODE.test(text(cause, 'code')) || LOST_MESSAGE.test(text(cause, 'message')),
  );

/** One attempt: a client from the pool, BEGIN, the callback and COMMIT. */
export class Transaction<Client extends PostgresClient> {
  /** COMMIT has been sent, and the server has not refused it. */
  mayHaveCommitted = false;
  /** What the client reported when its connection broke. */
  broken: Error | undefined;
  #open = true;

  async run(
    client: Client,
    begin: string,
    work: (client: Client, context: AttemptContext) => unknown,
    context: AttemptContext,
    cutoff: Cutoff,
  ): Promise<unknown> {
    const { signal } = context;
    if (signal.aborted) {
      client.release();
      throw signal.reason;
    }
    const onError = (error: Error) => (this.broken ??= error);
    client.on?.('error', onError);
    let released = false;
    const release = (destroy: boolean) => {
      this.#open = false;
      if (released) return;
      released = true;
      // A client that is destroyed keeps our listener, since it may report the end of its connection later.
      if (!destroy) client.removeListener?.('error', onError);
      client.release(destroy || undefined);
    };
    // A ROLLBACK would queue behind a query that is stuck. Closing the connection rolls back, whatever it is doing.
    const stopWatching = onAbort(signal, release.bind(undefined, true));

    try {
      await client.query(begin);
      const result = await work(this.#guard(client), context);
      this.#open = false;
      if (cutoff.isOver() || released) throw signal.reason;
      if (this.broken) throw this.broken;
      await this.#commit(client, cutoff);
      release(!!this.broken);
      return result;
    } catch (error) {
      this.#open = false;
      const usable = !released && !this.broken && !isConnectionLost(error);
      release(!(usable && (await client.query('ROLLBACK').then(() => true, ignore))));
      throw error;
    } finally {
      stopWatching();
    }
  }

  async #commit(client: Client, cutoff: Cutoff): Promise<void> {
    let postponed: (() => void) | undefined;
    let stopTimer = ignore;
    cutoff.postpone = (cut) => {
      if (postponed) return;
      postponed = cut;
      cutoff.stops.push((stopTimer = after(COMMIT_GRACE, cut)));
    };
    this.mayHaveCommitted = true;
    try {
      if (field(await client.query('COMMIT'), 'command') !== 'ROLLBACK') return;
      this.mayHaveCommitted = false;
      throw new Error('The transaction was rolled back: a statement in it failed, and the callback went on');
    } catch (error) {
      if (text(error, 'code') && !isConnectionLost(error)) this.mayHaveCommitted = false;
      stopTimer();
      postponed?.();
      throw error;
    } finally {
      cutoff.postpone = undefined;
    }
  }

  /** The client for the callback. A query that it leaves behind would run outside the transaction, and commit. */
  #guard(client: Client): Client {
    const query = (...parameters: [string]) =>
      this.#open ? client.query(...parameters) : Promise.reject(new Error('The transaction has ended'));
    return new Proxy(client, {
      get: (target, name) => (name === 'query' ? query : name === 'release' ? ignore : field(target, name)),
    });
  }
}
