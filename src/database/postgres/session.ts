import { readCauses, readError } from '../../core/errors.js';
import { asRecord, asString, isFunction, isPromiseLike, noop } from '../../core/values.js';
import type { PostgresClient } from '../options.js';
import { cancelQuery, connectionOf } from './cancel-query.js';
import { isConflict } from './errors.js';
import { endsTransaction } from './statements.js';

/** A client that one attempt has taken from the pool. It knows which errors came from its own connection. */
export class Session<Client extends PostgresClient> {
  /** What the client reported when its connection broke. */
  broken: Error | undefined;
  /** Set if the callback tried to end the transaction itself. */
  misuse: Error | undefined;
  isReleased = false;
  private takesQueries = true;
  private readonly ownErrors = new Set<unknown>();
  /** The code of a conflict that the callback hasn't gone on from, as it can with a savepoint. */
  private unhandledCode: string | undefined;
  private readonly onBreak = (error: Error) => {
    this.broken ??= error;
    this.ownErrors.add(error);
  };
  private readonly onError = (error: unknown) => {
    this.ownErrors.add(error);
    if (isConflict(error)) this.unhandledCode = readError(error).code;
  };

  constructor(private readonly client: Client) {
    client.on?.('error', this.onBreak);
    // The errors of a cursor or a stream show only here.
    connectionOf(client)?.on('errorMessage', this.onError);
  }

  /** Whether an error, or one of its causes, came from this connection and not from other work of the callback. */
  owns(error: unknown): boolean {
    // An ORM may throw an error of its own that has only the conflict's code.
    if (isConflict(error) && readError(error).code === this.unhandledCode) return true;
    return readCauses(error).some(({ source }) => this.ownErrors.has(source));
  }

  /** Runs one of our own statements. */
  async query(text: string): Promise<unknown> {
    try {
      return await this.client.query(text);
    } catch (error) {
      this.onError(error);
      throw error;
    }
  }

  /** The client for the callback. It can't be released, and can't end the transaction. */
  forCallback(): Client {
    const query = (...parameters: unknown[]) => this.queryForCallback(parameters);
    return new Proxy(this.client, {
      get(client, name): unknown {
        if (name === 'query') return query;
        return name === 'release' ? noop : Reflect.get(client, name);
      },
    });
  }

  /** A query that the callback leaves behind would run outside the transaction, and commit. */
  refuseQueries(): void {
    this.takesQueries = false;
  }

  release(): void {
    if (!this.markReleased()) return;
    this.client.removeListener?.('error', this.onBreak);
    this.client.release();
  }

  /** Closes the connection, which rolls back. The client keeps our listener, since it may yet report an error. */
  destroy(): void {
    if (!this.markReleased()) return;
    const close = () => {
      this.client.release(true);
    };
    if (this.broken) close();
    else cancelQuery(this.client, close);
  }

  /** Tells whether the client was still ours. */
  private markReleased(): boolean {
    if (this.isReleased) return false;
    this.isReleased = true;
    this.takesQueries = false;
    connectionOf(this.client)?.removeListener('errorMessage', this.onError);
    return true;
  }

  private queryForCallback(parameters: unknown[]): unknown {
    const [query] = parameters;
    if (endsTransaction(asString(query) || asString(asRecord<'text'>(query).text))) {
      this.misuse ??= new Error(
        'The callback of retryPostgres must not end the transaction; use a savepoint',
      );
      this.takesQueries = false;
    }
    const callback = parameters[parameters.length - 1];
    if (!this.takesQueries) {
      const error = this.misuse ?? new Error('The transaction has ended');
      return isFunction(callback) ? callback(error) : Promise.reject(error);
    }
    this.unhandledCode = undefined;
    // The interface names only the first parameter.
    const running = this.client.query(...(parameters as [string]));
    if (!isPromiseLike(running)) return running;
    return running.then(undefined, (error: unknown) => {
      this.onError(error);
      throw error;
    });
  }
}
