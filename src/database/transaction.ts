import { ignore, type Cutoff } from '../core/cutoff.js';
import { onAbort } from '../core/listen.js';
import { field } from '../core/options.js';
import { settle } from '../core/report.js';
import { after } from '../core/time.js';
import { cancelQuery } from './cancel-query.js';
import { isConnectionLost, refusedCommit } from './postgres-errors.js';

/** What `retryPostgres` needs of a client: that of `pg`, or one like it. */
export interface PostgresClient {
  query(text: string): PromiseLike<unknown>;
  release(destroy?: boolean): void;
  on?(event: 'error', listener: (error: Error) => void): unknown;
  removeListener?(event: 'error', listener: (error: Error) => void): unknown;
}

/** How long an abort or the deadline waits for the answer to a COMMIT, which can't be taken back. */
const COMMIT_GRACE = 1000;

/** One attempt on one client: BEGIN, the callback and COMMIT. It ends by releasing the client. */
export class Transaction<Client extends PostgresClient> {
  /** COMMIT has been sent, and the server has not refused it. */
  mayHaveCommitted = false;
  /** What the client reported when its connection broke. */
  broken: Error | undefined;
  readonly #client: Client;
  readonly #cutoff: Cutoff;
  #takesQueries = true;
  #released = false;
  readonly #onError = (error: Error) => (this.broken ??= error);

  constructor(client: Client, cutoff: Cutoff) {
    this.#client = client;
    this.#cutoff = cutoff;
    client.on?.('error', this.#onError);
  }

  async run(begin: string, work: (client: Client) => unknown, signal: AbortSignal): Promise<unknown> {
    // A ROLLBACK would queue behind a statement that is stuck, so an abort closes the connection.
    const stopWatching = onAbort(signal, this.#release.bind(this, true));
    try {
      await this.#client.query(begin);
      const result = await work(this.#guardedClient());
      this.#takesQueries = false;
      if (this.#cutoff.isOver() || signal.aborted) throw signal.reason;
      if (this.broken) throw this.broken;
      await this.#commit();
      this.#release(!!this.broken);
      return result;
    } catch (error) {
      this.#takesQueries = false;
      const lost = this.#released || !!this.broken || isConnectionLost(error);
      this.#release(lost || 'error' in (await settle(() => this.#client.query('ROLLBACK'))));
      throw error;
    } finally {
      stopWatching();
    }
  }

  async #commit(): Promise<void> {
    const cutoff = this.#cutoff;
    const cuts: (() => void)[] = [];
    cutoff.postpone = (cut) => {
      cuts.push(cut);
      cutoff.stops.push(after(COMMIT_GRACE, cut));
    };
    this.mayHaveCommitted = true;
    const { result, error } = await settle(() => this.#client.query('COMMIT'));
    cutoff.postpone = undefined;
    // A tick is time enough for the call to resolve with what it has committed.
    for (const cut of cuts) cutoff.stops.push(after(0, cut));

    // The server answers a COMMIT after a failed statement with a quiet rollback.
    const rolledBack = field(result, 'command') === 'ROLLBACK';
    if (rolledBack || refusedCommit(error)) this.mayHaveCommitted = false;
    if (rolledBack)
      throw new Error('The transaction was rolled back: a statement failed, and the callback went on');
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- it passes on the driver's error
    if (error) throw error;
  }

  #release(destroy: boolean): void {
    if (this.#released) return;
    this.#released = true;
    this.#takesQueries = false;
    // A client that is destroyed keeps our listener, since it may report the end of its connection later.
    if (!destroy) this.#client.removeListener?.('error', this.#onError);
    else if (!this.broken) cancelQuery(this.#client);
    this.#client.release(destroy || undefined);
  }

  /** The client for the callback. A query that it leaves behind would run outside the transaction, and commit. */
  #guardedClient(): Client {
    const query = (...parameters: [string, ...unknown[]]) => {
      // The interface names only the first parameter.
      if (this.#takesQueries) return this.#client.query(...(parameters as [string]));
      const error = new Error('The transaction has ended');
      const callback = parameters.at(-1);
      return typeof callback === 'function'
        ? (callback.call(undefined, error) as unknown)
        : Promise.reject(error);
    };
    return new Proxy(this.#client, {
      get: (client, name) => (name === 'query' ? query : name === 'release' ? ignore : field(client, name)),
    });
  }
}
