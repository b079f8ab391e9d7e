import { execFileSync } from 'node:child_process';
import { chownSync, writeFileSync } from 'node:fs';
import net from 'node:net';
import pg from 'pg';
import { retryPostgres } from '../../src';
import { afterTest, cleanUp } from '../support/cleanup';
import { LONG_TIMEOUT, passTimeout, rejection, sleep, until, useTickingClock } from '../support/clock';
import { accepts, findProgram, scratchFolder, startProgram } from '../support/programs';
import { freePort, listen } from '../support/server';

const MAX_CONNECTIONS = 30;
const folder = scratchFolder();
// PostgreSQL refuses to run as root.
const owner = process.getuid() === 0 ? { uid: 65_534, gid: 65_534, cwd: folder.path } : {};
let port, stopServer;

const settings = (more) => ({ host: '127.0.0.1', port, user: 'tester', database: 'postgres', ...more });

async function connect() {
  const client = new pg.Client(settings()).on('error', () => {});
  await client.connect();
  return client;
}

async function query(statement) {
  const client = await connect();
  return (await client.query(statement).finally(() => client.end())).rows;
}

async function startServer() {
  const flags = [
    'fsync=off',
    'deadlock_timeout=50ms',
    `max_connections=${MAX_CONNECTIONS}`,
    'unix_socket_directories=',
  ];
  const parameters = [
    '-D',
    folder.path,
    '-h',
    '127.0.0.1',
    '-p',
    port,
    ...flags.flatMap((flag) => ['-c', flag]),
  ];
  stopServer = startProgram(findProgram('postgres', 'postgresql'), parameters, owner);
  await until(() => query('SELECT 1').catch(() => false), 'PostgreSQL');
}

/** A pool that must end the test with no client checked out. It has no `error` listener of its own. */
function createPool(more) {
  const pool = new pg.Pool(settings({ max: 20, ...more }));
  afterTest(async () => {
    await until(() => pool.idleCount === pool.totalCount, 'every client to be given back');
    await pool.end();
  });
  return pool;
}

const orders = async () => (await query('SELECT * FROM orders')).length;
const insert = (client) => client.query('INSERT INTO orders DEFAULT VALUES');

/** Hooks that record the code of each failure that is retried. */
function recordRetries(options) {
  const codes = [];
  return {
    codes,
    options: {
      delay: 20,
      retries: 50,
      maxDelay: 200,
      onRetry: ({ error }) => codes.push(error.code),
      ...options,
    },
  };
}

/** A proxy to the server. `onAnswer(answer, client)` passes each answer on, or doesn't. */
async function startProxy(onAnswer) {
  const proxy = net.createServer((client) => {
    const server = net.connect(port, '127.0.0.1');
    client
      .on('error', () => {})
      .on('close', () => server.destroy())
      .pipe(server);
    server.on('error', () => {}).on('data', (answer) => onAnswer(answer, client));
  });
  return listen(proxy);
}

async function losingOneCommitAnswer() {
  let drops = 1;
  return (
    await startProxy((answer, client) =>
      answer.includes('COMMIT') && drops-- ? client.destroy() : client.write(answer),
    )
  ).port;
}

const warmUp = (pool) => Promise.all(Array.from({ length: 8 }, () => pool.query('SELECT pg_sleep(0.05)')));

beforeAll(async () => {
  if (owner.uid) chownSync(folder.path, owner.uid, owner.gid);
  execFileSync(
    findProgram('initdb', 'postgresql'),
    ['-D', folder.path, '-U', 'tester', '-A', 'trust', '--no-sync', '--no-locale'],
    owner,
  );
  port = await freePort();
  await cleanUp();
  await startServer();
});

afterAll(async () => {
  await stopServer?.('SIGQUIT');
  folder.remove();
});

beforeEach(() =>
  query(`DROP TABLE IF EXISTS accounts, orders;
    CREATE TABLE orders (id serial PRIMARY KEY);
    CREATE TABLE accounts AS SELECT id, 1000 AS balance FROM generate_series(0, 1) id`),
);

test('20 concurrent transfers commit once each, through serialization failures and a deadlock', async () => {
  const pool = createPool();
  const { codes, options } = recordRetries({ isolation: 'serializable' });
  let holding = 0;
  const transfer =
    (from, amount, deadlocks) =>
    async (client, { attempt }) => {
      const move = (id, change) =>
        client.query('UPDATE accounts SET balance = balance + $2 WHERE id = $1', [id, change]);
      await insert(client);
      await move(from, -amount);
      // The first two each hold one account until the other has its own.
      if (deadlocks && attempt === 1) {
        holding += 1;
        await until(() => holding === 2);
      }
      await move(1 - from, amount);
    };
  const start = (index) => retryPostgres(pool, transfer(index % 2, index + 1, index < 2), options);
  const first = [start(0), start(1)];
  await until(() => holding === 2);
  await Promise.all([...first, ...Array.from({ length: 18 }, (_, index) => start(index + 2))]);

  expect(new Set(codes)).toEqual(new Set(['40001', '40P01']));
  expect(await orders()).toBe(20);
  expect(await query('SELECT balance FROM accounts ORDER BY id')).toEqual([
    { balance: 1010 },
    { balance: 990 },
  ]);
}, 60_000);

test.each(['SIGINT', 'SIGQUIT'])(
  'a restart by %s in mid-transaction is survived, with idle clients in the pool',
  async (signal) => {
    const pool = createPool();
    await Promise.all([1, 2, 3].map(() => pool.query('SELECT pg_sleep(0.05)')));
    const { codes, options } = recordRetries();
    let restart;
    const work = async (client, { attempt }) => {
      await insert(client);
      if (attempt > 1) return;
      await stopServer(signal);
      restart = until(() => codes.includes('ECONNREFUSED')).then(startServer);
      // Without this, COMMIT could leave before the client has noticed, and its outcome would be unknown.
      await client.query('SELECT 1');
    };
    await retryPostgres(pool, work, options);
    await restart;
    expect(codes).toContain('ECONNREFUSED');
    expect(await orders()).toBe(1);
    expect(pool.totalCount).toBe(1);
  },
);

test('a call survives a server that is out of connections', async () => {
  const others = [];
  for (let other; (other = await connect().catch(() => {}));) others.push(other);
  const codes = [];
  const onRetry = ({ error }) => {
    codes.push(error.code);
    return Promise.all(others.splice(0).map((other) => other.end()));
  };
  await retryPostgres(createPool(), insert, { onRetry });
  expect(codes[0]).toBe('53300');
  expect(await orders()).toBe(1);
});

test.each([
  [undefined, 1],
  [true, 2],
])(
  'a connection lost between COMMIT and its answer, with idempotent: %s, commits %i times',
  async (idempotent, commits) => {
    const pool = createPool({ port: await losingOneCommitAnswer() });
    const outcome = await retryPostgres(pool, (client) => insert(client).then(() => 'done'), {
      delay: 0,
      idempotent,
    }).catch((error) => error.code);
    expect(outcome).toBe(idempotent ? 'done' : 'ERR_COMMIT_UNKNOWN');
    expect(await orders()).toBe(commits);
  },
);

test.each([
  ['23505', 'INSERT INTO orders VALUES (7), (7)'],
  ['42601', 'SELEKT'],
])('the error %s is tried once, and its client is kept', async (code, statement) => {
  const pool = createPool();
  const work = jest.fn((client) => insert(client).then(() => client.query(statement)));
  expect((await rejection(retryPostgres(pool, work))).code).toBe(code);
  expect(work).toHaveBeenCalledTimes(1);
  expect(pool.idleCount).toBe(1);
  expect(await orders()).toBe(0);
});

test('a callback that swallows a failed statement does not pass for a success', async () => {
  const work = (client) => insert(client).then(() => client.query('SELEKT').catch(() => {}));
  await expect(retryPostgres(createPool(), work)).rejects.toThrow('was rolled back');
});

const sleepOnServer = (client) => client.query('SELECT pg_sleep(600)');
const isServerSleeping = async () =>
  (await query("SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'")).length > 0;

function timeoutSignal() {
  const controller = new AbortController();
  setTimeout(() => controller.abort(new DOMException('', 'TimeoutError')), LONG_TIMEOUT);
  return controller.signal;
}

describe.each([
  ['an abort', () => ({ signal: timeoutSignal() })],
  ['the deadline', () => ({ deadline: LONG_TIMEOUT })],
])('%s', (_, limit) => {
  test.each([
    { name: 'a statement', linger: sleepOnServer, hasBegun: isServerSleeping },
    { name: "the callback's own work", linger: () => sleep(LONG_TIMEOUT + 300), hasBegun: () => true },
  ])(
    'during $name rolls back and frees the locks, and nothing commits afterwards',
    async ({ linger, hasBegun }) => {
      useTickingClock();
      let callback;
      let isInserted = false;
      const work = (client) =>
        (callback = insert(client)
          .then(() => {
            isInserted = true;
            return linger(client);
          })
          .finally(() => insert(client)));
      const call = rejection(retryPostgres(createPool(), work, limit()));
      await until(() => isInserted && hasBegun());
      passTimeout();
      expect((await call).name).toBe('TimeoutError');
      await rejection(callback);
      await query("SET lock_timeout = '10s'; LOCK orders");
      expect(await orders()).toBe(0);
    },
  );
});

test("the lost answer to an inner call's COMMIT does not make the outer call repeat it", async () => {
  const inner = createPool({ port: await losingOneCommitAnswer() });
  const error = await rejection(
    retryPostgres(createPool(), () => retryPostgres(inner, insert), { delay: 0 }),
  );
  expect(error.code).toBe('ERR_COMMIT_UNKNOWN');
  expect(await orders()).toBe(1);
});

test('nor does it if the outer connection drops too, and the callback throws an error of its own', async () => {
  const proxy = await startProxy((answer, client) => {
    if (!answer.includes('COMMIT')) client.write(answer);
    else for (const socket of proxy.sockets) socket.destroy();
  });
  const pool = createPool({ port: proxy.port });
  const work = () =>
    retryPostgres(pool, insert).catch(() => sleep(100).then(() => Promise.reject(new Error('ours'))));
  const error = await rejection(retryPostgres(pool, work, { delay: 0 }));
  expect(error.message).toBe('ours');
  expect(await orders()).toBe(1);
});

test('a deferred trigger that rejects the COMMIT is a known outcome', async () => {
  const work = (client) =>
    client.query(`
      CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
      CREATE CONSTRAINT TRIGGER refusal AFTER INSERT ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION refuse();
      INSERT INTO orders DEFAULT VALUES`);
  expect((await rejection(retryPostgres(createPool(), work))).code).toBe('P0001');
});

test.each(['COMMIT', 'ROLLBACK', 'SELECT 1; end'])(
  "a callback's own %s is rejected, and nothing commits",
  async (statement) => {
    const work = jest.fn((client) => insert(client).then(() => client.query(statement)));
    await expect(retryPostgres(createPool(), work)).rejects.toThrow('must not end the transaction');
    expect(work).toHaveBeenCalledTimes(1);
    expect(await orders()).toBe(0);
  },
);

test('savepoints work', async () => {
  await retryPostgres(createPool(), async (client) => {
    await insert(client);
    await client.query('SAVEPOINT before_second');
    await insert(client);
    await client.query('SELEKT').catch(() => client.query('ROLLBACK TO SAVEPOINT before_second'));
  });
  expect(await orders()).toBe(1);
});

test('a pool of eight connections that have died unnoticed is no trouble', async () => {
  const dead = new Set();
  const proxy = await startProxy((answer, client) =>
    dead.has(client) ? client.resetAndDestroy() : client.write(answer),
  );
  const pool = createPool({ port: proxy.port });
  await warmUp(pool);
  for (const socket of proxy.sockets) dead.add(socket);
  await retryPostgres(pool, insert, { retries: 0 });
  expect(dead.size).toBe(8);
  expect(await orders()).toBe(1);
});

test('when eight connections have become read-only, as after a failover, one retry gets a new one', async () => {
  const pool = createPool();
  const clients = await Promise.all(Array.from({ length: 8 }, () => pool.connect()));
  for (const client of clients)
    await client.query('SET default_transaction_read_only = on').then(() => client.release());
  const { codes, options } = recordRetries({ retries: 1 });
  await retryPostgres(pool, insert, options);
  expect(codes).toEqual(['25006']);
  expect(await orders()).toBe(1);
});

describe('through PgBouncer', () => {
  async function startPooler(settings) {
    const poolerPort = await freePort();
    writeFileSync(`${folder.path}/users.txt`, '"tester" ""\n');
    writeFileSync(
      `${folder.path}/pgbouncer.ini`,
      [
        '[databases]',
        `postgres = host=127.0.0.1 port=${port}`,
        '[pgbouncer]',
        'listen_addr = 127.0.0.1',
        `listen_port = ${poolerPort}`,
        'unix_socket_dir =',
        'auth_type = trust',
        `auth_file = ${folder.path}/users.txt`,
        'pool_mode = transaction',
        settings,
      ].join('\n'),
    );
    const stop = startProgram(findProgram('pgbouncer', 'pgbouncer'), [`${folder.path}/pgbouncer.ini`], owner);
    afterTest(() => stop('SIGKILL'));
    await until(() => accepts(poolerPort), 'PgBouncer');
    return poolerPort;
  }

  test('a call survives a pooler with no client slot left', async () => {
    const poolerPort = await startPooler('max_client_conn = 1');
    let other;
    // The connection that saw the port open may still hold the slot.
    await until(() =>
      (other = new pg.Client(settings({ port: poolerPort }))).connect().then(
        () => true,
        () => false,
      ),
    );
    const codes = [];
    const onRetry = ({ code }) => codes.push(code) === 1 && other.end();
    await retryPostgres(createPool({ port: poolerPort }), insert, { onRetry });
    expect(codes[0]).toBe('08P01');
    expect(await orders()).toBe(1);
  });

  test('an unknown database is permanent', async () => {
    const pool = createPool({ port: await startPooler(''), database: 'missing' });
    const { codes, options } = recordRetries();
    expect((await rejection(retryPostgres(pool, insert, options))).code).toBe('08P01');
    expect(codes).toEqual([]);
  });

  test('a statement that meets the deadline is cancelled, which frees its locks', async () => {
    const pool = createPool({ port: await startPooler('') });
    useTickingClock();
    const work = (client) => insert(client).then(() => sleepOnServer(client));
    const call = rejection(retryPostgres(pool, work, { deadline: LONG_TIMEOUT }));
    await until(isServerSleeping);
    passTimeout();
    await call;
    await query("SET lock_timeout = '10s'; LOCK orders");
    expect(await orders()).toBe(0);
  });
});
