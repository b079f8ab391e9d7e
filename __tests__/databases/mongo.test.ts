// The official driver's own errors, from a stand-in server on loopback.
import { Mongoose } from 'mongoose';
import { retryMongo } from '../../src';
import { afterTest } from '../support/cleanup';
import { rejection } from '../support/clock';
import { startMongo } from '../support/mongo-stand-in';
import { never } from '../support/scripted';
import { freePort } from '../support/server';

/** Runs an operation, and tells why it stopped, or 'recovered'. */
async function verdict(operation, options) {
  let reason = 'recovered';
  await retryMongo(operation, { delay: 0, onGiveUp: (event) => (reason = event.reason), ...options }).catch(
    () => {},
  );
  return reason;
}

const refuse = (code, ...errorLabels) => ({ ok: 0, code, errmsg: 'refused', errorLabels });
const drop = (socket) => socket.destroy();

describe.each(['mongodb', 'mongodb-7'])('with the driver %s', (name) => {
  const { MongoClient } = jest.requireActual(name);

  function connect(port, options) {
    const client = new MongoClient(`mongodb://127.0.0.1:${port}`, {
      retryWrites: false,
      serverSelectionTimeoutMS: 5000,
      minHeartbeatFrequencyMS: 10,
      ...options,
    });
    afterTest(() => client.close());
    return { client, orders: client.db('shop').collection('orders') };
  }

  test.each([
    ['NoWritesPerformed', refuse(10107, 'NoWritesPerformed'), 'recovered', 'recovered'],
    ['RetryableError', refuse(462, 'RetryableError'), 'not-idempotent', 'recovered'],
    ['RetryableWriteError', refuse(1, 'RetryableWriteError'), 'not-idempotent', 'recovered'],
    ['a dropped connection', drop, 'not-idempotent', 'recovered'],
    [
      'a write concern error',
      { ok: 1, n: 1, writeConcernError: { code: 91, errmsg: 'shutdown' } },
      'not-idempotent',
      'recovered',
    ],
    [
      'a duplicate key',
      { ok: 1, n: 0, writeErrors: [{ index: 0, code: 11000 }] },
      'not-retryable',
      'not-retryable',
    ],
    ...[6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436].map((code) => [
      `code ${code}`,
      refuse(code),
      'not-idempotent',
      'recovered',
    ]),
  ])('an insert that meets %s', async (_, step, plain, idempotent) => {
    for (const [options, expected] of [
      [{}, plain],
      [{ idempotent: true }, idempotent],
    ]) {
      const { port, commands } = await startMongo([step]);
      const { orders } = connect(port);
      expect(await verdict(() => orders.insertOne({}), options)).toBe(expected);
      expect(commands).toHaveLength(expected === 'recovered' ? 2 : 1);
    }
  });

  test.each([{}, { directConnection: true }, { replicaSet: 'set' }])(
    'a client that has never reached a server is retried: %j',
    async (options) => {
      const port = await freePort();
      const { client } = connect(port, { serverSelectionTimeoutMS: 300, ...options });
      expect(await verdict(() => client.connect(), { retries: 1, onRetry: () => startMongo([], port) })).toBe(
        'recovered',
      );
    },
  );

  test.each([{}, { directConnection: true }])(
    "'no server' is not retried when it hides the driver's own first try: %j",
    async (options) => {
      const server = await startMongo([() => server.stop()]);
      const { orders } = connect(server.port, {
        retryWrites: true,
        serverSelectionTimeoutMS: 300,
        ...options,
      });
      const onGiveUp = jest.fn();
      await rejection(retryMongo(() => orders.insertOne({}), { onGiveUp }));
      expect(onGiveUp.mock.calls[0][0].message).toBe(
        'attempt 1 got MongoServerSelectionError; giving up: not-idempotent',
      );
      expect(server.commands).toEqual(['insert']);
    },
  );

  test.each([
    ['first', [refuse(10107, 'NoWritesPerformed')], 'recovered'],
    ['second', [undefined, refuse(10107, 'NoWritesPerformed')], 'not-idempotent'],
    ['first, by a dropped connection', [drop], 'not-idempotent'],
  ])('a bulk write that is stopped at its %s batch', async (_, steps, expected) => {
    const { orders } = connect((await startMongo(steps)).port);
    expect(await verdict(() => orders.insertMany([{}, {}, {}]))).toBe(expected);
  });

  test.each([
    ['a write conflict', [refuse(112, 'TransientTransactionError')], 'recovered'],
    ['a connection dropped before the commit', [drop], 'not-idempotent'],
    ['a connection dropped during the commit', [undefined, drop, drop, drop], 'not-idempotent'],
  ])('a whole transaction that meets %s', async (_, steps, expected) => {
    const { client, orders } = connect((await startMongo(steps)).port);
    const transaction = () =>
      client.withSession(async (session) => {
        session.startTransaction();
        await orders.insertOne({}, { session });
        await session.commitTransaction();
      });
    expect(await verdict(transaction)).toBe(expected);
  });

  test("a transaction whose COMMIT is lost, and whose second try is refused as overloaded, isn't run again", async () => {
    const overloaded = refuse(462, 'SystemOverloadedError', 'RetryableError', 'NoWritesPerformed');
    const { port, commands } = await startMongo([undefined, drop, ...Array(9).fill(overloaded)]);
    const { client, orders } = connect(port);
    const transaction = () =>
      client.withSession(async (session) => {
        session.startTransaction();
        await orders.insertOne({}, { session });
        await session.commitTransaction();
      });
    expect(await verdict(transaction)).toBe('not-idempotent');
    expect(commands.filter((name) => name === 'insert')).toHaveLength(1);
  });

  test("a write whose reply is lost is not repeated, though the driver's own retry could not connect", async () => {
    const server = await startMongo([(socket) => (server.resetNewConnections(), drop(socket))]);
    const { orders } = connect(server.port, {
      retryWrites: true,
      serverSelectionTimeoutMS: 1000,
      serverMonitoringMode: 'poll',
    });
    expect(await verdict(() => orders.updateOne({}, { $inc: { n: 1 } }))).toBe('not-idempotent');
    expect(server.commands).toEqual(['update']);
  });

  test.each([
    [undefined, ['insert']],
    [true, ['insert', 'insert']],
  ])(
    'one statement of a transaction whose reply is lost, with idempotent: %s, is sent as %j',
    async (idempotent, sent) => {
      const { port, commands } = await startMongo([drop]);
      const { client, orders } = connect(port);
      await client.withSession(
        (session) => (
          session.startTransaction(),
          verdict(() => orders.insertOne({}, { session }), { idempotent })
        ),
      );
      expect(commands).toEqual(sent);
    },
  );
});

describe('through Mongoose', () => {
  function setUp() {
    const mongoose = new Mongoose();
    afterTest(() => mongoose.disconnect());
    const connect = (port, options) =>
      mongoose.connect(`mongodb://127.0.0.1:${port}/shop`, { serverSelectionTimeoutMS: 300, ...options });
    return { mongoose, connect };
  }

  test.each([{}, { directConnection: true }, { replicaSet: 'set' }])(
    'connecting before the server is up is retried: %j',
    async (options) => {
      const [port, { connect }] = [await freePort(), setUp()];
      expect(
        await verdict(() => connect(port, options), { retries: 1, onRetry: () => startMongo([], port) }),
      ).toBe('recovered');
    },
  );

  test("'no server' is not retried when it hides a write that was sent", async () => {
    const server = await startMongo([() => server.stop()]);
    const { mongoose, connect } = setUp();
    await connect(server.port);
    const Order = mongoose.model('Order', new mongoose.Schema({}, { autoCreate: false, autoIndex: false }));
    expect([await verdict(() => Order.create({})), server.commands]).toEqual(['not-idempotent', ['insert']]);
  });
});

test('an unknown commit outranks any other label', async () => {
  const error = { errorLabels: ['UnknownTransactionCommitResult', 'NoWritesPerformed'] };
  expect(await verdict(() => Promise.reject(error))).toBe('not-idempotent');
  expect(await verdict(() => Promise.reject({ errorLabels: error.errorLabels.slice(0, 1) }))).toBe(
    'not-idempotent',
  );
});

test('a timeout and a result to poll are unknown outcomes, and a bug is permanent', async () => {
  expect(await verdict(never, { timeout: 5 })).toBe('not-idempotent');
  expect(await verdict(() => null, { shouldRetryResult: () => true })).toBe('not-idempotent');
  expect(await verdict(() => null.length, { idempotent: true })).toBe('not-retryable');
  expect(
    await retryMongo(({ attempt }) => attempt, {
      idempotent: true,
      delay: 0,
      shouldRetryResult: (n) => n < 2,
    }),
  ).toBe(2);
});
