// Each row and example of docs/mongo.md, on a real server.
import os from 'node:os';
import { retryMongo } from '../../src';
import { afterTest } from '../support/cleanup';
import { rejection } from '../support/clock';
import { examplesIn, exampleWith, toJavaScript } from '../support/manual';
import { Mongod, REPLICA_SET, startMongoProxy } from '../support/mongo';
import { never } from '../support/scripted';

jest.setTimeout(180_000);

const PAGE = 'docs/mongo.md';
const DRIVERS = ['mongodb', 'mongodb-7'];
const LIBRARIES = [...DRIVERS, 'mongoose'];
/** Fail points affect only the clients of this name, and so not the one that counts documents. */
const APP_NAME = 'under-test';
/** For a client that is meant to find no server. A slow machine can make it find none by accident, too. */
const SHORT_SELECTION = { serverSelectionTimeoutMS: 1000 };

const NO_WRITES = { errorCode: 10107, errorLabels: ['NoWritesPerformed'] };
const WRITE_CONFLICT = { errorCode: 112 };
const OVERLOADED = {
  errorCode: 462,
  errorLabels: ['SystemOverloadedError', 'RetryableError', 'NoWritesPerformed'],
};

let server;
let proxy;

const stored = () => server.client.db('shop').collection('orders');
const count = (filter) => stored().countDocuments(filter);
const booksSold = async () => (await stored().findOne({ item: 'book' })).sold;

beforeAll(async () => {
  server = new Mongod();
  await server.create();
});

afterAll(() => server?.destroy());

beforeEach(async () => {
  await stored().deleteMany({});
  await stored().insertOne({ item: 'book', sold: 0 });
  proxy = await startMongoProxy(server.port);
});

async function failCommand(command, fault, times = 1) {
  const data = { failCommands: [command], appName: APP_NAME, ...fault };
  await server.command({ configureFailPoint: 'failCommand', mode: { times }, data });
  afterTest(() => server.command({ configureFailPoint: 'failCommand', mode: 'off' }));
}

/**
 * A client that isn't connected yet. `orders` is a collection or a Mongoose model, whose methods are much the same.
 * The driver's own retries are off unless a test asks for them, so that each fault reaches `retryMongo`.
 */
function createClient(library, { port = proxy.port, bufferTimeoutMS, ...overrides } = {}) {
  const url = `mongodb://127.0.0.1:${port}/shop`;
  const options = {
    appName: APP_NAME,
    retryReads: false,
    retryWrites: false,
    minHeartbeatFrequencyMS: 20,
    ...overrides,
  };
  if (library.startsWith('mongoose')) {
    const { Mongoose } = jest.requireActual(library);
    const mongoose = new Mongoose({ autoCreate: false, autoIndex: false });
    afterTest(() => mongoose.disconnect());
    const schema = new mongoose.Schema({ item: String, sold: Number }, { bufferTimeoutMS });
    return {
      driver: mongoose.mongo,
      mongo: mongoose.connection,
      orders: mongoose.model('Order', schema),
      connect: () => mongoose.connect(url, options),
    };
  }
  const driver = jest.requireActual(library);
  // Driver 7 loads `os` with import(), which fails under jest. The server would then refuse its handshake.
  const adapters = library === 'mongodb-7' ? { runtimeAdapters: { os } } : {};
  const mongo = new driver.MongoClient(url, { ...options, ...adapters });
  afterTest(() => mongo.close());
  return { driver, mongo, orders: mongo.db().collection('orders'), connect: () => mongo.connect() };
}

async function connectClient(library, options) {
  const client = createClient(library, options);
  await retryMongo(client.connect, { idempotent: true, retries: 20, delay: 0 });
  return client;
}

/** Makes a call, and tells how it ended: with `'succeeded'`, or the reason why it gave up. */
async function run(operation, options) {
  const call = { attempts: 0, ending: 'succeeded', value: undefined, error: undefined };
  const attempt = () => {
    call.attempts += 1;
    return operation();
  };
  const onGiveUp = ({ reason }) => (call.ending = reason);
  try {
    call.value = await retryMongo(attempt, { delay: 0, onGiveUp, ...options });
  } catch (error) {
    call.error = error;
  }
  return call;
}

const insertPen = (orders, options) => orders.insertOne({ item: 'pen' }, options);
const sellBook = (orders, options) => orders.updateOne({ item: 'book' }, { $inc: { sold: 1 } }, options);

/** A transaction with no retries of its own. */
async function inPlainTransaction(mongo, work) {
  const session = await mongo.startSession();
  try {
    session.startTransaction();
    await work(session);
    await session.commitTransaction();
  } finally {
    await session.endSession();
  }
}

/** Starts a transaction that has written to the book, so that any other gets a write conflict until it ends. */
async function lockBook() {
  const session = server.client.startSession();
  afterTest(() => session.endSession());
  session.startTransaction();
  await sellBook(stored(), { session });
  return () => session.commitTransaction();
}

const AsyncFunction = (async () => {}).constructor;

/** Runs an example of the page, with short waits. It resolves with the value of the expression `result`. */
function runExample(marker, { driver, mongo, orders }, { onRetry, result = '' } = {}) {
  const scope = {
    mongo,
    orders,
    retryMongo: (fn, options) => retryMongo(fn, { ...options, delay: 50, maxDelay: 200, onRetry }),
    require: () => driver,
    exports: {},
  };
  const code = `${toJavaScript(exampleWith(PAGE, marker), 'commonjs')}\nreturn ${result};`;
  return new AsyncFunction(...Object.keys(scope), code)(...Object.values(scope));
}

describe.each(LIBRARIES)('through %s', (library) => {
  describe('an error labelled TransientTransactionError', () => {
    const INSISTENT = { idempotent: true, shouldRetry: () => true };

    test.each([{}, { idempotent: true }, INSISTENT])('ends a whole transaction, with %p', async (options) => {
      const { mongo, orders } = await connectClient(library);
      await lockBook();
      const buyBoth = async (session) => {
        await insertPen(orders, { session });
        await sellBook(orders, { session });
      };
      const call = await run(() => inPlainTransaction(mongo, buyBoth), options);
      expect(call).toMatchObject({ ending: 'not-retryable', attempts: 1 });
      expect(call.error.codeName).toBe('WriteConflict');
      expect(await count({ item: 'pen' })).toBe(0);
    });

    test.each([
      { name: 'a write conflict', fault: WRITE_CONFLICT, write: insertPen },
      { name: 'a closed connection', fault: { closeConnection: true }, write: insertPen },
      {
        name: 'a closed connection, which a bulk write wraps',
        fault: { closeConnection: true },
        write: (orders, options) => orders.insertMany([{ item: 'pen' }], options),
      },
    ])('is left to withTransaction, when one statement meets $name', async ({ fault, write }) => {
      const { mongo, orders } = await connectClient(library);
      const session = await mongo.startSession();
      afterTest(() => session.endSession());
      await failCommand('insert', fault);
      const onRetry = jest.fn();
      const transaction = jest.fn(async () => {
        await sellBook(orders, { session });
        await retryMongo(() => write(orders, { session }), { idempotent: true, onRetry });
      });
      await session.withTransaction(transaction);
      expect(onRetry).not.toHaveBeenCalled();
      expect(transaction).toHaveBeenCalledTimes(2);
      expect(await count({ item: 'pen' })).toBe(1);
      expect(await booksSold()).toBe(1);
    });

    test("isn't retried as the cause of the program's own error", async () => {
      const { mongo, orders } = await connectClient(library);
      await failCommand('insert', { closeConnection: true });
      const checkOut = () =>
        inPlainTransaction(mongo, (session) => insertPen(orders, { session })).catch((cause) => {
          throw new Error('The checkout failed', { cause });
        });
      expect(await run(checkOut, INSISTENT)).toMatchObject({ ending: 'not-retryable', attempts: 1 });
      expect(await count({ item: 'pen' })).toBe(0);
    });
  });

  describe('a server that performed no writes', () => {
    const insertThenUpdate = (orders) =>
      orders.bulkWrite([
        { insertOne: { document: { item: 'pen' } } },
        { updateOne: { filter: { item: 'book' }, update: { $inc: { sold: 1 } } } },
      ]);

    test('gets the write again', async () => {
      const { orders } = await connectClient(library);
      await failCommand('insert', NO_WRITES, 2);
      expect(await run(() => insertPen(orders))).toMatchObject({ ending: 'succeeded', attempts: 3 });
      expect(await count({ item: 'pen' })).toBe(1);
    });

    test('gets a bulk write again if it refused the first batch', async () => {
      const { orders } = await connectClient(library);
      await failCommand('insert', NO_WRITES);
      expect(await run(() => insertThenUpdate(orders))).toMatchObject({ ending: 'succeeded', attempts: 2 });
      expect(await count({ item: 'pen' })).toBe(1);
      expect(await booksSold()).toBe(1);
    });

    test("doesn't get a bulk write again if it refused the second batch", async () => {
      const { orders } = await connectClient(library);
      await failCommand('update', NO_WRITES);
      expect(await run(() => insertThenUpdate(orders))).toMatchObject({ ending: 'not-idempotent' });
      expect(await count({ item: 'pen' })).toBe(1);
      expect(await booksSold()).toBe(0);
    });

    test("doesn't get a write again if it refused only the driver's second try", async () => {
      const { orders } = await connectClient(library, { retryWrites: true });
      proxy.loseReplyTo('update', () => failCommand('update', NO_WRITES));
      expect(await run(() => sellBook(orders))).toMatchObject({ ending: 'not-idempotent' });
      expect(await booksSold()).toBe(1);
    });

    test("doesn't get a transaction again if it was too overloaded for the second try at a commit", async () => {
      const { mongo, orders } = await connectClient(library);
      proxy.loseReplyTo('commitTransaction', () => failCommand('commitTransaction', OVERLOADED, 100));
      const call = await run(() => inPlainTransaction(mongo, (session) => sellBook(orders, { session })));
      expect(call).toMatchObject({ ending: 'not-idempotent', error: { code: 462 } });
      expect(await booksSold()).toBe(1);
    });
  });

  describe('no server', () => {
    const TOPOLOGIES = [{}, { replicaSet: REPLICA_SET }, { directConnection: true }];

    test.each([
      { topology: {}, idempotent: false, ending: 'succeeded' },
      { topology: { replicaSet: REPLICA_SET }, idempotent: false, ending: 'succeeded' },
      { topology: { directConnection: true }, idempotent: false, ending: 'not-idempotent' },
      { topology: { directConnection: true }, idempotent: true, ending: 'succeeded' },
    ])('at start-up, with $topology and idempotent: $idempotent: $ending', async (row) => {
      const { connect } = createClient(library, { ...SHORT_SELECTION, ...row.topology });
      await proxy.close();
      const onRetry = ({ attempt }) => attempt === 1 && proxy.open();
      const call = await run(connect, { idempotent: row.idempotent, retries: 20, onRetry });
      expect(call.ending).toBe(row.ending);
    });

    test.each(TOPOLOGIES)(
      "isn't retried when it hides a write that was applied, with %j",
      async (topology) => {
        const { orders } = await connectClient(library, {
          ...SHORT_SELECTION,
          ...topology,
          retryWrites: true,
        });
        // The driver makes no second try if its monitor notices the outage first, so that connection stays open.
        proxy.loseReplyTo('update', () => proxy.limitNewConnections(0));
        const call = await run(() => sellBook(orders));
        expect(call).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
        expect(call.error.name).toBe('MongoServerSelectionError');
        expect(await booksSold()).toBe(1);
      },
    );
  });

  describe('a failure that leaves the outcome unknown', () => {
    describe.each([
      { name: 'a lost reply', applied: 1, cause: () => proxy.loseReplyTo('update') },
      {
        name: 'a closed connection',
        applied: 0,
        cause: () => failCommand('update', { closeConnection: true }),
      },
      { name: 'a retryable code', applied: 0, cause: () => failCommand('update', { errorCode: 11602 }) },
      {
        name: 'a retryable label',
        applied: 0,
        cause: () => failCommand('update', { errorCode: 8, errorLabels: ['RetryableWriteError'] }),
      },
      { name: 'an overloaded server', applied: 0, cause: () => failCommand('update', OVERLOADED) },
      {
        name: 'a write concern error',
        applied: 1,
        cause: () => failCommand('update', { writeConcernError: { code: 89, errmsg: 'Network timeout' } }),
      },
    ])('such as $name', ({ applied, cause }) => {
      test("isn't retried by default", async () => {
        const { orders } = await connectClient(library);
        await cause();
        expect(await run(() => sellBook(orders))).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
        expect(await booksSold()).toBe(applied);
      });

      test('is retried with idempotent: true', async () => {
        const { orders } = await connectClient(library);
        await cause();
        const upsert = () => orders.updateOne({ item: 'pen' }, { $set: { sold: 1 } }, { upsert: true });
        expect(await run(upsert, { idempotent: true })).toMatchObject({ ending: 'succeeded', attempts: 2 });
        expect(await count({ item: 'pen' })).toBe(1);
      });
    });

    describe('such as a socket timeout', () => {
      async function connectAndWithholdReply() {
        const { orders } = await connectClient(library, { socketTimeoutMS: 1000 });
        proxy.loseReplyTo('update', never);
        return orders;
      }

      test("isn't retried by default", async () => {
        const orders = await connectAndWithholdReply();
        const call = await run(() => sellBook(orders));
        expect(call).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
        expect(call.error.name).toBe('MongoNetworkTimeoutError');
      });

      test('is retried with idempotent: true', async () => {
        const orders = await connectAndWithholdReply();
        const setSold = () => orders.updateOne({ item: 'book' }, { $set: { sold: 5 } });
        const call = await run(setSold, { idempotent: true, retries: 20 });
        expect(call.ending).toBe('succeeded');
        expect(call.attempts).toBeGreaterThan(1);
        expect(await booksSold()).toBe(5);
      });
    });

    test("such as a lost reply, after which the driver's second try can't connect, isn't retried", async () => {
      // Driver 6 leaves the selection timer of a second try running. At the default 30 s, it would outlast the tests.
      const options = { retryWrites: true, serverMonitoringMode: 'poll', serverSelectionTimeoutMS: 10_000 };
      const { orders } = await connectClient(library, options);
      // A polling monitor needs one connection to find the server again. The second try's own is then reset.
      proxy.loseReplyTo('update', () => proxy.limitNewConnections(1));
      const call = await run(() => sellBook(orders));
      expect(call).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
      expect(call.error.message).toContain('ECONNRESET');
      expect(await booksSold()).toBe(1);
    });

    test("such as a commit with no reply, isn't retried", async () => {
      const { mongo, orders } = await connectClient(library);
      proxy.loseReplyTo('commitTransaction', () => proxy.loseReplyTo('commitTransaction'));
      const call = await run(() => inPlainTransaction(mongo, (session) => sellBook(orders, { session })));
      expect(call).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
      expect(call.error.errorLabels).toContain('UnknownTransactionCommitResult');
      expect(await booksSold()).toBe(1);
    });
  });

  test("anything else, such as a duplicate key, isn't retried", async () => {
    const { orders } = await connectClient(library);
    const { _id } = await orders.findOne({ item: 'book' });
    const call = await run(() => orders.insertOne({ _id }), { idempotent: true });
    expect(call).toMatchObject({ ending: 'not-retryable', attempts: 1, error: { code: 11000 } });
    expect(await count({})).toBe(1);
  });
});

describe('Mongoose 6, which gives an operation the error that later versions keep for connect(),', () => {
  test.each([{}, { replicaSet: REPLICA_SET }, { directConnection: true }])(
    'applies an $inc once if the primary dies after it, with %j',
    async (topology) => {
      const { orders } = await connectClient('mongoose-6', {
        ...SHORT_SELECTION,
        ...topology,
        retryWrites: true,
      });
      proxy.loseReplyTo('update', () => proxy.limitNewConnections(0));
      const onRetry = () => proxy.limitNewConnections(Infinity);
      const call = await run(() => sellBook(orders), { onRetry });
      expect(call.error?.name).toBe('MongooseServerSelectionError');
      expect(call).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
      expect(await booksSold()).toBe(1);
    },
  );

  test.each([{}, { replicaSet: REPLICA_SET }])(
    'has connect() retried at start-up, with %j',
    async (topology) => {
      const { connect } = createClient('mongoose-6', { ...SHORT_SELECTION, ...topology });
      await proxy.close();
      const onRetry = ({ attempt }) => attempt === 1 && proxy.open();
      expect((await run(connect, { retries: 20, onRetry })).ending).toBe('succeeded');
    },
  );
});

describe('Mongoose documents and buffering', () => {
  /** Loads the book. The transaction that it returns saves a change to it, and then meets one write conflict. */
  async function prepareSale() {
    const { mongo, orders } = await connectClient('mongoose');
    const book = await orders.findOne({ item: 'book' });
    book.sold = 5;
    await failCommand('insert', WRITE_CONFLICT);
    const sale = async (session) => {
      await book.save({ session });
      await insertPen(orders, { session });
    };
    return { mongo, sale };
  }

  test.each([false, true])(
    'a transaction that saves a loaded document rejects after a write conflict, with idempotent: %s',
    async (idempotent) => {
      const { mongo, sale } = await prepareSale();
      const call = await run(() => inPlainTransaction(mongo, sale), { idempotent });
      expect(call).toMatchObject({ ending: 'not-retryable', attempts: 1, error: { code: 112 } });
      expect(await booksSold()).toBe(0);
      expect(await count({ item: 'pen' })).toBe(0);
    },
  );

  test('connection.transaction() reruns that transaction with the save', async () => {
    const { mongo, sale } = await prepareSale();
    await mongo.transaction(sale);
    expect(await booksSold()).toBe(5);
    expect(await count({ item: 'pen' })).toBe(1);
  });

  test('withTransaction reruns it without the save, as the page warns', async () => {
    const { mongo, sale } = await prepareSale();
    await mongo.getClient().withSession((session) => session.withTransaction(sale));
    expect(await booksSold()).toBe(0);
    expect(await count({ item: 'pen' })).toBe(1);
  });

  test('a save() that the server refused keeps its changes for the retry', async () => {
    const { orders } = await connectClient('mongoose');
    const book = await orders.findOne({ item: 'book' });
    book.sold = 5;
    await failCommand('update', NO_WRITES);
    expect(await run(() => book.save())).toMatchObject({ ending: 'succeeded', attempts: 2 });
    expect(await booksSold()).toBe(5);
  });

  test.each([
    { name: 'create()', prepare: (Order) => () => Order.create({ item: 'pen', sold: 1 }) },
    { name: 'insertMany()', prepare: (Order) => () => Order.insertMany([{ item: 'pen', sold: 1 }]) },
    { name: 'updateOne()', prepare: (Order) => () => sellBook(Order) },
    {
      name: 'save() of a new document',
      prepare(Order) {
        const pen = new Order({ item: 'pen', sold: 1 });
        return () => pen.save();
      },
    },
    {
      name: 'save() of a changed document',
      prepare(Order, storedBook) {
        const book = Order.hydrate(storedBook).$inc('sold', 1);
        return () => book.save();
      },
    },
  ])('"buffering timed out" is retried, and $name is applied once', async ({ prepare }) => {
    const { orders, connect } = createClient('mongoose', { bufferTimeoutMS: 50 });
    const storedBook = await stored().findOne({}, { projection: { _id: 1, sold: 1 } });
    const write = prepare(orders, { _id: String(storedBook._id), sold: storedBook.sold });
    const onRetry = jest.fn(connect);
    expect(await run(write, { onRetry })).toMatchObject({ ending: 'succeeded', attempts: 2 });
    expect(onRetry.mock.calls[0][0].error.message).toContain('buffering timed out');
    expect(await count({ sold: 1 })).toBe(1);
    expect(await count({ sold: { $gt: 1 } })).toBe(0);
  });
});

describe.each(DRIVERS)('the page, with %s', (driver) => {
  test('its first example connects to a server that comes up late, and reads', async () => {
    const client = createClient(driver, SHORT_SELECTION);
    await proxy.close();
    const onRetry = ({ attempt }) => attempt === 1 && proxy.open();
    const order = await runExample('findOne', client, { onRetry, result: 'order' });
    expect(order.item).toBe('book');
  });

  test('its upsert inserts one document, though the first reply is lost', async () => {
    const client = await connectClient(driver);
    proxy.loseReplyTo('update');
    const onRetry = jest.fn();
    await runExample('upsert', client, { onRetry });
    expect(onRetry).toHaveBeenCalledTimes(1);
    expect(await count({ item: 'pen' })).toBe(1);
  });

  test("the driver doesn't recover from a failed automatic connection", async () => {
    const { orders } = createClient(driver, SHORT_SELECTION);
    await proxy.close();
    await rejection(orders.findOne({}));
    await proxy.open();
    await expect(orders.findOne({})).rejects.toHaveProperty('name', 'MongoTopologyClosedError');
  });
});

test('the page has no other example', () => {
  expect(examplesIn(PAGE)).toHaveLength(2);
});

/** Starts a call, and waits until it has failed once. It resolves with `{ result }`, a promise of the call's end. */
async function untilFirstRetry(startCall) {
  let onRetry;
  const retried = new Promise((resolve) => (onRetry = () => resolve('retried')));
  const result = startCall(onRetry);
  const firstEvent = await Promise.race([retried, result]);
  expect(firstEvent).toBe('retried');
  return { result };
}

// An outage is slow to stage, so each is shared by all the libraries, with their own retries on and no proxy.
test.each([
  { name: 'a step-down', begin: () => server.stepDown(), end: () => server.stepUp() },
  { name: 'a restart', begin: () => server.stop(), end: () => server.start() },
])('reads and upserts outlast $name, which the driver and a plain write do not', async ({ begin, end }) => {
  const settings = { ...SHORT_SELECTION, port: server.port, retryReads: true, retryWrites: true };
  const clients = await Promise.all(LIBRARIES.map((library) => connectClient(library, settings)));
  const readOptions = { idempotent: true, retries: Infinity, deadline: 170_000, delay: 50, maxDelay: 200 };

  async function callDuringOutage(client) {
    const findBook = async () => client.orders.findOne({ item: 'book' });
    return {
      bareReadError: await rejection(findBook()),
      plainWrite: await run(() => sellBook(client.orders)),
      read: await untilFirstRetry((onRetry) => retryMongo(findBook, { ...readOptions, onRetry })),
      upsert: await untilFirstRetry((onRetry) => runExample('upsert', client, { onRetry })),
    };
  }

  await begin();
  const calls = await Promise.all(clients.map(callDuringOutage)).finally(end);

  for (const { bareReadError, plainWrite, read, upsert } of calls) {
    const book = await read.result;
    await upsert.result;
    expect(book.item).toBe('book');
    expect(bareReadError.name).toBe('MongoServerSelectionError');
    expect(plainWrite).toMatchObject({ ending: 'not-idempotent', attempts: 1 });
  }
  expect(await count({ item: 'pen' })).toBe(LIBRARIES.length);
  expect(await booksSold()).toBe(0);
});
