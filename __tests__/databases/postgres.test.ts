// The decisions of retryPostgres, on a scripted pool. integration/postgres.test.ts uses a real server.
import { EventEmitter } from 'node:events';
import { retryPostgres } from '../../src';
import { advance, fail, finish, rejection, sleep, useFakeClock } from '../support/clock';
import { errorWith, never } from '../support/scripted';

beforeEach(useFakeClock);

/** `faults` maps a statement, or `connect`, to what happens the first time: an error, or a function of the client. */
function setUp(faults = {}, internals = {}) {
  const log = [];
  const clients = [];
  const play = async (step, client) => {
    log.push(step);
    const fault = faults[step];
    delete faults[step];
    if (fault && typeof fault !== 'function') throw fault;
    return (await fault?.(client)) ?? { command: step };
  };
  const connect = async () => {
    await play('connect');
    const client = Object.assign(new EventEmitter(), internals, {
      query: (statement) => play(statement, client),
      release: (destroy) => log.push(destroy ? 'destroy' : 'release'),
    });
    return clients[clients.push(client) - 1];
  };
  const pool = Object.assign(new EventEmitter(), { connect });
  const work = (client) => client.query('work').then(() => 'done');
  return {
    pool,
    clients,
    run: (options, callback = work) => retryPostgres(pool, callback, options),
    history: () => log.join(' '),
  };
}

const code = (value) => errorWith({ code: value });
const CLEAN = 'connect BEGIN work COMMIT release';

test('a transaction that succeeds leaves no listener', async () => {
  const { run, history, pool, clients } = setUp();
  expect(await run()).toBe('done');
  expect(history()).toBe(CLEAN);
  expect(pool.listenerCount('error')).toBe(0);
  expect(clients[0].listenerCount('error')).toBe(0);
});

test.each([
  ['serializable', 'SERIALIZABLE'],
  [' Repeatable Read ', 'REPEATABLE READ'],
  ['READ COMMITTED', 'READ COMMITTED'],
  ['read uncommitted', 'READ UNCOMMITTED'],
])('the isolation %j goes into BEGIN', async (isolation, level) => {
  const { run, history } = setUp();
  await run({ isolation });
  expect(history()).toContain(`BEGIN ISOLATION LEVEL ${level} work`);
});

test.each(['serializable; DROP TABLE a', 'not serializable', ['serializable']])(
  'the isolation %j is rejected',
  async (isolation) => {
    await expect(setUp().run({ isolation })).rejects.toThrow("isolation must be 'serializable', ");
  },
);

test('a client in place of a pool is rejected', async () => {
  await expect(retryPostgres({ connect: async () => {} }, jest.fn())).rejects.toThrow(
    'pool must be a connection pool, not a client',
  );
});

test.each([code('40001'), code('40P01'), code('55P03'), errorWith({ cause: code('40001') })])(
  'a conflict is rolled back and rerun: case %#',
  async (error) => {
    const { run, history } = setUp({ work: error });
    await finish(run());
    expect(history()).toBe(`connect BEGIN work ROLLBACK release ${CLEAN}`);
  },
);

test.each([
  ...['53300', '57P03', '08001', '08004', 'ECONNREFUSED'].map(code),
  errorWith({ code: 'ENOENT', syscall: 'connect' }),
  new Error('timeout exceeded when trying to connect'),
  new Error('timeout expired'),
])('a failure to connect is retried: case %#', async (error) => {
  const { run, history } = setUp({ connect: error });
  await finish(run());
  expect(history()).toBe(`connect ${CLEAN}`);
});

describe.each([
  ...['08000', '08003', '08006', '08007', '40003', '57P01', '57P02', 'ECONNRESET'].map(code),
  new Error('Connection terminated unexpectedly'),
  new Error('Query read timeout'),
  new Error('Client has encountered a connection error and is not queryable'),
])('a lost connection, case %#,', (error) => {
  test('is retried before COMMIT', async () => {
    const { run, history } = setUp({ work: error });
    await finish(run());
    expect(history()).toBe(`connect BEGIN work destroy ${CLEAN}`);
  });

  test('is retried during COMMIT only if the work is idempotent', async () => {
    const onGiveUp = jest.fn();
    expect(await fail(setUp({ COMMIT: error }).run({ onGiveUp }))).toMatchObject({
      code: 'ERR_COMMIT_UNKNOWN',
      cause: error,
    });
    expect(onGiveUp.mock.calls[0][0].reason).toBe('not-idempotent');
    expect(await finish(setUp({ COMMIT: error }).run({ idempotent: true }))).toBe('done');
  });
});

test.each([code('23505'), code('42601'), code('57014'), new Error('Terminated staff are not paid')])(
  'any other error is rolled back and thrown: case %#',
  async (error) => {
    const { run, history } = setUp({ work: error });
    expect(await fail(run())).toBe(error);
    expect(history()).toBe('connect BEGIN work ROLLBACK release');
  },
);

test.each([
  new TypeError('fetch failed', { cause: code('ECONNRESET') }),
  errorWith({ code: 'ECONNRESET', isAxiosError: true }),
  errorWith({ name: 'TimeoutError' }),
  new Error('Connection terminated unexpectedly'),
  code('40001'),
])(
  "a failure of the callback's other work is not the transaction's, and is not retried: case %#",
  async (error) => {
    const { run, history } = setUp();
    expect(await fail(run({}, () => Promise.reject(error)))).toBe(error);
    expect(history()).toBe('connect BEGIN ROLLBACK release');
  },
);

test("a nested call's lost connection is not retried, even if our own broke too", async () => {
  const { run, history } = setUp({ work: (client) => void client.emit('error', code('57P01')) });
  await fail(run({}, (client) => client.query('work').then(() => Promise.reject(code('ECONNRESET')))));
  expect(history()).toBe('connect BEGIN work destroy');
});

test("a conflict that the callback wraps, or that only the connection reports, is the transaction's own", async () => {
  const wrap = (client) => client.query('work').catch((cause) => Promise.reject(new Error('orm', { cause })));
  expect(await finish(setUp({ work: code('40001') }).run({}, wrap))).toEqual({ command: 'work' });

  const copyCode = (client) => client.query('work').catch((error) => Promise.reject(code(error.code)));
  expect(await finish(setUp({ work: code('40001') }).run({}, copyCode))).toEqual({ command: 'work' });

  const connection = new EventEmitter();
  const cursor = (_, { attempt }) => {
    if (attempt > 1) return 'done';
    const error = code('40P01');
    connection.emit('errorMessage', error);
    throw error;
  };
  expect(await finish(setUp({}, { connection }).run({}, cursor))).toBe('done');
  expect(connection.listenerCount('errorMessage')).toBe(0);
});

test.each([
  'COMMIT',
  ' end ',
  'Abort',
  'rollback',
  'ROLLBACK WORK',
  'ROLLBACK AND CHAIN',
  "PREPARE  TRANSACTION 'a'",
  'INSERT INTO a VALUES (1);\ncommit; BEGIN',
  '/* done */ COMMIT',
  '/* a /* b */ c */ COMMIT',
  "-- it's over\nCOMMIT",
  "SELECT 'a\\'; COMMIT",
  'SELECT a$b$; COMMIT',
  'CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END; COMMIT',
  { text: 'COMMIT' },
])('the callback cannot end the transaction with %j, even if it swallows the error', async (statement) => {
  const { run, history } = setUp();
  const work = (client) => rejection(client.query(statement)).then(() => rejection(client.query('more')));
  const error = await fail(run({ shouldRetry: () => true }, work));
  expect(error.message).toBe('The callback of retryPostgres must not end the transaction; use a savepoint');
  expect(history()).toBe('connect BEGIN ROLLBACK release');
});

test.each([
  'SAVEPOINT a',
  'ROLLBACK TO SAVEPOINT a',
  'rollback transaction\nto a',
  'PREPARE plan AS SELECT 1',
  'SELECT CASE WHEN a THEN 1 END, commit FROM ends',
  'commits',
  "SELECT '; COMMIT', 'it''s; END'",
  "SELECT E'\\'; COMMIT'",
  'SELECT "a; commit"',
  'SELECT 1 /* /* */ ; COMMIT */',
  'SELECT 1 /* ; COMMIT',
  'SELECT 1 -- ; COMMIT',
  'SELECT 1 /* ;\nCOMMIT */',
  'DO $$ BEGIN PERFORM 1; END $$',
  'DO $body$ BEGIN PERFORM $$a$$; END $body$',
  'CREATE FUNCTION f() RETURNS int BEGIN ATOMIC SELECT 1; SELECT 2; END',
])('the callback may run %j', async (statement) => {
  expect(await setUp().run({}, (client) => client.query(statement))).toEqual({ command: statement });
});

test.each([
  ['no more connections allowed (max_client_conn)', 'done'],
  ['query_wait_timeout', 'done'],
  ['password authentication failed', '08P01'],
])("PgBouncer's %j ends with %s", async (message, expected) => {
  const { run } = setUp({ connect: errorWith({ code: '08P01', message }) });
  expect(await finish(run().catch((error) => error.code))).toBe(expected);
});

describe('with idle clients in the pool', () => {
  /** Eight idle clients meet each statement with `stale`. Any client after them is new, and works. */
  function stalePool(stale) {
    const released = [];
    const pool = {
      idleCount: 8,
      async connect() {
        const isStale = pool.idleCount > 0;
        if (isStale) pool.idleCount -= 1;
        return {
          query: async (text) => (isStale ? stale(text) : { command: text }),
          release: (destroy) => released.push(destroy ? 'destroy' : 'release'),
        };
      },
    };
    const run = (options) =>
      retryPostgres(pool, (client, { attempt }) => client.query('work').then(() => attempt), options);
    return { run, released };
  }
  const ALL_REPLACED = [...Array(8).fill('destroy'), 'release'];

  test('dead ones are skipped within one attempt', async () => {
    const { run, released } = stalePool(() => Promise.reject(code('ECONNRESET')));
    expect(await run({ retries: 0 })).toBe(1);
    expect(released).toEqual(ALL_REPLACED);
  });

  test('those that lead to a standby are skipped once one has rejected a write', async () => {
    const standby = (text) =>
      text === 'work' ? Promise.reject(code('25006')) : { rows: [{ transaction_read_only: 'on' }] };
    const { run, released } = stalePool(standby);
    expect(await finish(run({ retries: 1 }))).toBe(2);
    expect(released).toEqual(ALL_REPLACED);
  });

  test('any other failure of BEGIN ends the attempt', async () => {
    const { run, released } = stalePool((text) => (text === 'BEGIN' ? Promise.reject(code('0A000')) : {}));
    expect((await fail(run())).code).toBe('0A000');
    expect(released).toEqual(['release']);
  });
});

test.each(['40001', '23505'])('a COMMIT that the server rejects with %s is safe to rerun', async (value) => {
  expect(await finish(setUp({ COMMIT: code(value) }).run({ shouldRetry: () => true }))).toBe('done');
});

test("a pooler's error for a COMMIT proves nothing", async () => {
  const drop = (client) => {
    client.emit('error', code('ECONNRESET'));
    return Promise.reject(code('08P01'));
  };
  expect((await fail(setUp({ COMMIT: drop }).run())).cause.code).toBe('08P01');
});

test('a COMMIT that the server turns into a rollback is an error, and safe to rerun', async () => {
  const faults = () => ({ COMMIT: () => ({ command: 'ROLLBACK' }) });
  expect((await fail(setUp(faults()).run())).message).toMatch('was rolled back');
  expect(await finish(setUp(faults()).run({ shouldRetry: () => true }))).toBe('done');
});

test('a client whose ROLLBACK fails is destroyed, and the first error is kept', async () => {
  const { run, history } = setUp({ work: code('23505'), ROLLBACK: new Error() });
  expect((await fail(run())).code).toBe('23505');
  expect(history()).toBe('connect BEGIN work ROLLBACK destroy');
});

const breakClient = (client) => void client.emit('error', code('57P01'));
test.each([['the callback goes on', breakClient]])(
  'a client that breaks while %s is destroyed without a COMMIT',
  async (_, work) => {
    const { run, history, clients } = setUp({ work });
    await finish(run());
    expect(history()).toBe(`connect BEGIN work destroy ${CLEAN}`);
    breakClient(clients[0]);
  },
);

test("an error of the callback's own is not retried, even if the client has broken", async () => {
  const own = new Error('ours');
  const { pool, clients, history } = setUp({});
  const work = () => {
    breakClient(clients[0]);
    return Promise.reject(own);
  };
  expect(await fail(retryPostgres(pool, work))).toBe(own);
  expect(history()).toBe('connect BEGIN destroy');
});

test("a conflict that the callback has gone on from doesn't make another's conflict its own", async () => {
  const conflict = () => errorWith({ code: '55P03' });
  const { pool } = setUp({ LOCK: conflict() });
  const work = jest.fn(async (client) => {
    await client.query('LOCK').catch(() => client.query('ROLLBACK TO before'));
    throw conflict();
  });
  await fail(retryPostgres(pool, work));
  expect(work).toHaveBeenCalledTimes(1);
});

test('an outcome that one attempt left unknown stays so, until another commits', async () => {
  const lost = errorWith({ code: 'ECONNRESET' });
  const work = jest.fn().mockResolvedValueOnce().mockRejectedValue(new Error('ours'));
  const { pool } = setUp({ COMMIT: lost });
  expect((await fail(retryPostgres(pool, work, { idempotent: true }))).code).toBe('ERR_COMMIT_UNKNOWN');
});

test('a client that breaks just after its COMMIT is destroyed, and the call succeeds', async () => {
  const { run, history } = setUp({ COMMIT: breakClient });
  expect(await run()).toBe('done');
  expect(history()).toBe('connect BEGIN work COMMIT destroy');
});

test("an idle client's error does not end the process while any call is under way", async () => {
  const { run, pool } = setUp({ work: () => sleep(50) });
  const slow = run();
  await finish(run());
  pool.emit('error', code('57P01'));
  expect(await finish(slow)).toBe('done');
});

test.each([
  [undefined, 1],
  [true, 4],
])('with idempotent: %s, polling commits %i times', async (idempotent, commits) => {
  const { run, history } = setUp();
  await finish(run({ idempotent, shouldRetryResult: () => true }));
  expect(history().match(/COMMIT/g)).toHaveLength(commits);
});

test('the callback cannot release the client, or use it afterwards', async () => {
  const { run, history } = setUp({}, { escapeLiteral: (value) => `'${value}'` });
  const client = await run({}, (client) => {
    client.release();
    return client;
  });
  await expect(client.query('late')).rejects.toThrow('The transaction has ended');
  const callback = jest.fn();
  client.query('late', [], callback);
  expect(callback.mock.calls).toMatchObject([[{ message: 'The transaction has ended' }]]);
  expect(history()).toBe('connect BEGIN COMMIT release');
  expect(client.escapeLiteral('a')).toBe("'a'");
});

test.each([
  ['ROLLBACK', () => Promise.reject(new Error())],
  ['COMMIT', () => {}],
])('a query that the callback leaves behind does not follow the %s', async (statement, end) => {
  const { run, history } = setUp({ [statement]: () => sleep(50) });
  const work = (client) => {
    sleep(10).then(() => rejection(client.query('stray')));
    return end();
  };
  await finish(run({}, work).catch(() => {}));
  expect(history()).toBe(`connect BEGIN ${statement} release`);
});

describe.each([
  [
    'an abort',
    () => {
      const controller = new AbortController();
      setTimeout(() => controller.abort(), 100);
      return { signal: controller.signal };
    },
  ],
  ['the deadline', () => ({ deadline: 100 })],
])('%s', (_, limit) => {
  test.each([
    ['connect', 'connect release'],
    ['work', 'connect BEGIN work destroy'],
  ])('during %s ends the call at once, and nothing commits afterwards', async (step, expected) => {
    const { run, history } = setUp({ [step]: () => sleep(500) });
    await fail(run(limit()));
    expect(performance.now()).toBe(100);
    await advance(1000);
    expect(history()).toBe(expected);
  });

  test('during COMMIT waits for the answer, and resolves', async () => {
    const { run, history } = setUp({ COMMIT: () => sleep(500) });
    expect(await finish(run(limit()))).toBe('done');
    expect(history()).toBe(CLEAN);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('during COMMIT waits no more than a second', async () => {
    const { run, history } = setUp({ COMMIT: never });
    await fail(run(limit()));
    expect(performance.now()).toBe(1100);
    expect(history()).toBe('connect BEGIN work COMMIT destroy');
  });

  test('during COMMIT lets no further attempt start', async () => {
    const { run, history } = setUp({ COMMIT: () => sleep(500) });
    await finish(
      run({ ...limit(), idempotent: true, delay: 0, shouldRetryResult: () => true }).catch(() => {}),
    );
    expect(history()).toBe(CLEAN);
  });
});

test('an attempt that times out is retried, unless it was committing', async () => {
  expect(await finish(setUp({ work: never }).run({ timeout: 100 }))).toBe('done');
  expect((await fail(setUp({ COMMIT: never }).run({ timeout: 100 }))).cause.name).toBe('TimeoutError');
});

test.each([
  {
    name: 'over TCP',
    stream: { remotePort: 5432, remoteAddress: '127.0.0.1' },
    host: 'db.test',
    readyForQuery: false,
    connections: [[5432, '127.0.0.1']],
  },
  {
    name: 'over a Unix socket',
    stream: {},
    host: '/run/postgresql',
    readyForQuery: false,
    connections: [['/run/postgresql/.s.PGSQL.7', undefined]],
  },
  {
    name: 'not through a stream that has no address',
    stream: {},
    host: 'db.test',
    readyForQuery: false,
    connections: [],
  },
  {
    name: 'not if none is running',
    stream: { remotePort: 5432 },
    host: 'db.test',
    readyForQuery: true,
    connections: [],
  },
])(
  'a statement that is interrupted is cancelled $name',
  async ({ stream, host, readyForQuery, connections }) => {
    const connect = jest.fn();
    const cancel = jest.fn();
    const destroy = jest.fn();
    class Connection extends EventEmitter {
      stream = { ...stream, destroy };
      cancel = cancel;
      connect(...target) {
        connect(...target);
        this.emit('connect');
        this.emit('error', new Error());
      }
    }
    const { run } = setUp(
      { work: never },
      { connection: new Connection(), readyForQuery, host, port: 7, processID: 1, secretKey: 2 },
    );
    await fail(run({ deadline: 100 }));
    expect(connect.mock.calls).toEqual(connections);
    expect(cancel.mock.calls).toEqual(connections.map(() => [1, 2]));
    expect(destroy).toHaveBeenCalledTimes(connections.length);
  },
);

test.each([
  { name: 'the server has taken the cancel request', answerTime: 40, closedAt: 140 },
  { name: 'a second has passed', answerTime: 5000, closedAt: 1100 },
])('a client whose statement is cancelled stays open until $name', async ({ answerTime, closedAt }) => {
  class Connection extends EventEmitter {
    stream = { remotePort: 5432, destroy() {} };
    connect() {
      setTimeout(() => this.emit('end'), answerTime);
    }
  }
  const { run, history } = setUp({ work: never }, { connection: new Connection(), readyForQuery: false });
  await fail(run({ deadline: 100 }));
  await advance(closedAt - 101);
  expect(history()).toBe('connect BEGIN work');
  await advance(5000);
  expect(history()).toBe('connect BEGIN work destroy');
});
