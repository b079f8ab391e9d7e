import { execFileSync } from 'node:child_process';
import { chownSync } from 'node:fs';
import net from 'node:net';
import pg from 'pg';
import { retryPostgres } from '../../src';
import { afterTest, cleanUp } from '../support/cleanup';
import { rejection, sleep, until } from '../support/clock';
import { findProgram, scratchFolder, startProgram } from '../support/programs';
import { freePort, listen } from '../support/server';

const MOST_CONNECTIONS = 30;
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
    `max_connections=${MOST_CONNECTIONS}`,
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
    expect(pool.idleCount).toBe(pool.totalCount);
    await pool.end();
  });
  return pool;
}

const orders = async () => (await query('SELECT * FROM orders')).length;
const insert = (client) => client.query('INSERT INTO orders DEFAULT VALUES');

/** Hooks that note the code of each failure that is retried. */
function noting(options) {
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
  const { codes, options } = noting({ isolation: 'serializable' });
  let holding = 0;
  const transfer =
    (from, amount, deadlocks) =>
    async (client, { attempt }) => {
      const move = (id, change) =>
        client.query('UPDATE accounts SET balance = balance + $2 WHERE id = $1', [id, change]);
      await insert(client);
      await move(from, -amount);
      // The first two each hold one account until the other has its own.
      if (deadlocks && attempt === 1) await ((holding += 1), until(() => holding === 2));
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
  'a restart by %s in mid-transaction is ridden out, with idle clients in the pool',
  async (signal) => {
    const pool = createPool();
    await Promise.all([1, 2, 3].map(() => pool.query('SELECT pg_sleep(0.05)')));
    let restart;
    const work = async (client, { attempt }) => {
      await insert(client);
      if (attempt > 1) return;
      await stopServer(signal);
      restart = sleep(200).then(startServer);
    };
    const { codes, options } = noting();
    await retryPostgres(pool, work, options);
    await restart;
    expect(codes).toContain('ECONNREFUSED');
    expect([await orders(), pool.totalCount]).toEqual([1, 1]);
  },
);

test('a server that is out of connections is ridden out', async () => {
  const hogs = [];
  for (let hog; (hog = await connect().catch(() => {}));) hogs.push(hog);
  const codes = [];
  const onRetry = ({ error }) => (
    codes.push(error.code),
    Promise.all(hogs.splice(0).map((hog) => hog.end()))
  );
  await retryPostgres(createPool(), insert, { onRetry });
  expect([codes[0], await orders()]).toEqual(['53300', 1]);
});

test.each([
  [undefined, 1],
  [true, 2],
])(
  'a connection cut between COMMIT and its answer, with idempotent: %s, commits %i times',
  async (idempotent, commits) => {
    let cuts = 1;
    const proxy = net.createServer((client) => {
      const server = net.connect(port, '127.0.0.1');
      client
        .on('error', () => {})
        .on('close', () => server.destroy())
        .pipe(server);
      server
        .on('error', () => {})
        .on('data', (answer) =>
          answer.includes('COMMIT') && cuts-- ? client.destroy() : client.write(answer),
        );
    });
    const pool = createPool({ port: (await listen(proxy)).port });
    const outcome = await retryPostgres(pool, (client) => insert(client).then(() => 'done'), {
      delay: 0,
      idempotent,
    }).catch((error) => error.message);
    expect([outcome, await orders()]).toEqual([
      idempotent ? 'done' : 'Connection terminated unexpectedly',
      commits,
    ]);
  },
);

test.each([
  ['23505', 'INSERT INTO orders VALUES (7), (7)'],
  ['42601', 'SELEKT'],
])('the error %s is tried once, and its client is kept', async (code, statement) => {
  const pool = createPool();
  const work = jest.fn((client) => insert(client).then(() => client.query(statement)));
  expect((await rejection(retryPostgres(pool, work))).code).toBe(code);
  expect([work.mock.calls.length, pool.idleCount, await orders()]).toEqual([1, 1, 0]);
});

test('a callback that swallows a failed statement does not pass for a success', async () => {
  const work = (client) => insert(client).then(() => client.query('SELEKT').catch(() => {}));
  await expect(retryPostgres(createPool(), work)).rejects.toThrow('was rolled back');
});

describe.each([
  ['an abort', () => ({ signal: AbortSignal.timeout(500) })],
  ['the deadline', () => ({ deadline: 500 })],
])('%s', (_, limit) => {
  test.each([
    ['a statement', (client) => client.query('SELECT pg_sleep(600)')],
    ["the callback's own work", () => sleep(800)],
  ])('during %s rolls back and frees the locks, and nothing commits afterwards', async (_, linger) => {
    let callback;
    const work = (client) =>
      (callback = insert(client)
        .then(() => linger(client))
        .finally(() => insert(client)));
    expect((await rejection(retryPostgres(createPool(), work, limit()))).name).toBe('TimeoutError');
    await rejection(callback);
    await query("SET lock_timeout = '10s'; LOCK orders");
    expect(await orders()).toBe(0);
  });
});
