import { hasFailed, settle } from '../../core/attempt-result.js';
import type { CancelScope } from '../../core/cancel-scope.js';
import { badValue } from '../../core/options.js';
import { asRecord, isFunction } from '../../core/values.js';
import type { PostgresClient, PostgresPool } from '../options.js';
import { isCommitRejected, isConnectionLost, isReadOnly, isTransient } from './errors.js';
import { Session } from './session.js';

export interface TransactionOptions<Client extends PostgresClient> {
  readonly pool: PostgresPool<Client>;
  readonly begin: string;
  readonly work: (client: Client) => unknown;
  /** An earlier attempt met a read-only server, so the pool's idle connections may all lead to it. */
  readonly suspectsStandby: boolean;
}

/** One attempt: a client, BEGIN, the callback and COMMIT. It ends by giving the client back. */
export class Transaction<Client extends PostgresClient> {
  /** COMMIT has been sent, and the server has not refused it. */
  mayHaveCommitted = false;
  hasCommitted = false;
  private session: Session<Client> | undefined;

  constructor(
    private readonly options: TransactionOptions<Client>,
    private readonly scope: CancelScope,
    private readonly callScope: CancelScope,
  ) {}

  get misuse(): Error | undefined {
    return this.session?.misuse;
  }

  async run(): Promise<unknown> {
    const session = await this.begin();
    try {
      const value = await this.options.work(session.forCallback());
      session.refuseQueries();
      this.throwIfCancelled();
      const fault = session.misuse ?? session.broken;
      if (fault) throw fault;
      await this.commit(session);
      this.hasCommitted = true;
      if (session.broken) session.destroy();
      else session.release();
      return value;
    } catch (error) {
      await this.rollBack(session, error);
      throw session.misuse ?? error;
    }
  }

  /** A ROLLBACK would queue behind a statement that is stuck, so this closes the connection. */
  abandon(): void {
    this.session?.destroy();
  }

  /** Only a failure of this transaction counts. That of other work, such as a nested call, may have been applied. */
  isTransient(error: unknown): boolean {
    const { session } = this;
    if (session && !session.owns(error)) return false;
    // After a break, a query's error may say only that the client can't be used, and the break says why.
    return isTransient(error) || isTransient(session?.broken);
  }

  /** Takes clients until one works. After a restart or a failover, all the idle ones may be useless. */
  private async begin(): Promise<Session<Client>> {
    const { pool, begin, suspectsStandby } = this.options;
    for (let idle = pool.idleCount ?? 0; ; idle -= 1) {
      const session = await this.connect();
      const mayBeStale = idle > 0;
      try {
        await session.query(begin);
        const isUseless = mayBeStale && suspectsStandby && (await isOnStandby(session));
        if (!isUseless) return session;
        session.destroy();
      } catch (error) {
        await this.rollBack(session, error);
        if (!mayBeStale || !isConnectionLost(session.broken ?? error)) throw error;
      }
    }
  }

  private async connect(): Promise<Session<Client>> {
    const { pool } = this.options;
    this.session = undefined;
    this.throwIfCancelled();
    const client = await pool.connect();
    if (!isFunction(asRecord<'release'>(client).release)) {
      throw badValue('pool', 'a connection pool, not a client', pool);
    }
    if (this.scope.cancellation) {
      client.release();
      throw this.scope.cancellation.error;
    }
    return (this.session = new Session(client));
  }

  private async commit(session: Session<Client>): Promise<void> {
    this.mayHaveCommitted = true;
    const outcome = await settle(() => session.query('COMMIT'));
    // The server answers a COMMIT after a failed statement with a quiet rollback.
    const wasRolledBack = asRecord<'command'>(outcome.value).command === 'ROLLBACK';
    if (wasRolledBack || isCommitRejected(outcome.error)) this.mayHaveCommitted = false;
    if (wasRolledBack)
      throw new Error('The transaction was rolled back: a statement failed, and the callback went on');
    if (hasFailed(outcome)) throw outcome.error;
  }

  private async rollBack(session: Session<Client>, error: unknown): Promise<void> {
    session.refuseQueries();
    const isUseless = session.owns(error) && (isConnectionLost(error) || isReadOnly(error));
    const isGone = session.isReleased || session.broken !== undefined || isUseless;
    if (isGone || hasFailed(await settle(() => session.query('ROLLBACK')))) session.destroy();
    else session.release();
  }

  private throwIfCancelled(): void {
    // Only the call's scope knows the deadline, whose timer may be late.
    this.callScope.throwIfCancelled();
    this.scope.throwIfCancelled();
  }
}

async function isOnStandby(session: Session<PostgresClient>): Promise<boolean> {
  const { rows } = asRecord<'rows'>(await session.query('SHOW transaction_read_only'));
  return asRecord<'transaction_read_only'>(asRecord<0>(rows)[0]).transaction_read_only === 'on';
}
