// What needs no server. integration/mongo.test.ts runs the rest on a real one.
import { buildSync } from 'esbuild';
import { MongooseError } from 'mongoose';
import { retryMongo } from '../../src';
import { never } from '../support/scripted';
import { freePort } from '../support/server';

const DRIVERS = ['mongodb', 'mongodb-7'];

/** Makes a call, and tells how it ended: with `'succeeded'`, or the reason why it gave up. */
async function endingOf(operation, options, retry = retryMongo) {
  let ending = 'succeeded';
  const onGiveUp = ({ reason }) => (ending = reason);
  await retry(operation, { delay: 0, onGiveUp, ...options }).catch(() => {});
  return ending;
}

const failOnce = (error) => jest.fn().mockRejectedValueOnce(error);

describe.each(DRIVERS)('an error of %s', (driver) => {
  const { MongoOperationTimeoutError, MongoServerError } = jest.requireActual(driver);
  const serverError = (reply) => new MongoServerError({ message: 'The command failed', ...reply });
  const RETRYABLE_CODES = [6, 7, 89, 91, 134, 189, 262, 9001, 10107, 11600, 11602, 13435, 13436];

  test.each([
    ...RETRYABLE_CODES.map((code) => ({ code })),
    { errorLabels: ['RetryableError'] },
    { errorLabels: ['RetryableWriteError'] },
    { errorLabels: ['UnknownTransactionCommitResult'] },
    { errorLabels: ['UnknownTransactionCommitResult', 'NoWritesPerformed'] },
    { errorLabels: ['SystemOverloadedError', 'NoWritesPerformed'] },
    { code: 462, errorLabels: ['NoWritesPerformed'] },
  ])('with %j is retried only with idempotent: true', async (reply) => {
    const error = serverError(reply);
    expect(await endingOf(failOnce(error))).toBe('not-idempotent');
    expect(await endingOf(failOnce(error), { idempotent: true })).toBe('succeeded');
  });

  test('for its own time limit is retried only with idempotent: true', async () => {
    const error = new MongoOperationTimeoutError('Timed out during socket read');
    expect(await endingOf(failOnce(error))).toBe('not-idempotent');
    expect(await endingOf(failOnce(error), { idempotent: true })).toBe('succeeded');
  });

  test('labelled TransientTransactionError is never retried, whatever else it says', async () => {
    const errorLabels = ['TransientTransactionError', 'NoWritesPerformed'];
    const operation = failOnce(serverError({ code: 10107, errorLabels }));
    const shouldRetry = jest.fn(() => true);
    expect(await endingOf(operation, { idempotent: true, shouldRetry })).toBe('not-retryable');
    expect(shouldRetry).not.toHaveBeenCalled();
  });
});

test("Mongoose's other errors aren't taken for a buffer timeout", async () => {
  const error = new MongooseError('Query was already executed');
  expect(await endingOf(failOnce(error), { idempotent: true })).toBe('not-retryable');
});

test("an operation that times out may have been applied, so it isn't retried by default", async () => {
  expect(await endingOf(never, { timeout: 5 })).toBe('not-idempotent');
});

test('a result is polled only with idempotent: true', async () => {
  const operation = ({ attempt }) => attempt;
  const shouldRetryResult = (attempt) => attempt < 2;
  expect(await endingOf(operation, { shouldRetryResult })).toBe('not-idempotent');
  expect(await retryMongo(operation, { idempotent: true, delay: 0, shouldRetryResult })).toBe(2);
});

test("a bug isn't retried", async () => {
  expect(await endingOf(() => null.length, { idempotent: true })).toBe('not-retryable');
});

describe('in a minified bundle, where functions and classes have lost their names', () => {
  const RETRY_ONCE = { retries: 1 };
  let bundled;

  beforeAll(() => {
    const contents = `
      export { retryMongo } from '../../src';
      export { Mongoose } from 'mongoose';
      export * as mongodb from 'mongodb';
      export * as 'mongodb-7' from 'mongodb-7';
    `;
    const settings = { bundle: true, minify: true, format: 'cjs', platform: 'node', write: false };
    const [bundle] = buildSync({ stdin: { contents, resolveDir: __dirname }, ...settings }).outputFiles;
    const module = { exports: {} };
    new Function('module', 'require', bundle.text)(module, jest.requireActual);
    bundled = module.exports;
  });

  /** Nothing listens there, so every attempt to connect fails, however long it may take. */
  const urlWithNoServer = async (query) =>
    `mongodb://127.0.0.1:${await freePort()}/shop?serverSelectionTimeoutMS=10&${query}`;

  describe.each(DRIVERS)('%s', (driver) => {
    test.each(['directConnection=false', 'replicaSet=test'])('retries connect() with %s', async (query) => {
      const { MongoClient } = bundled[driver];
      const mongo = new MongoClient(await urlWithNoServer(query));
      const ending = await endingOf(() => mongo.connect(), RETRY_ONCE, bundled.retryMongo);
      expect(MongoClient.name).not.toBe('MongoClient');
      expect(ending).toBe('retries-exhausted');
    });
  });

  test.each([
    ['directConnection=false', 'retries-exhausted'],
    ['replicaSet=test', 'retries-exhausted'],
    ['directConnection=true', 'not-idempotent'],
  ])("Mongoose's connect() with %s ends as %s", async (query, expected) => {
    const mongoose = new bundled.Mongoose();
    const url = await urlWithNoServer(query);
    const ending = await endingOf(() => mongoose.connect(url), RETRY_ONCE, bundled.retryMongo);
    expect(ending).toBe(expected);
  });

  test('Mongoose retries "buffering timed out"', async () => {
    const mongoose = new bundled.Mongoose({ autoCreate: false, autoIndex: false });
    const Order = mongoose.model('Order', new mongoose.Schema({}, { bufferTimeoutMS: 10 }));
    const ending = await endingOf(() => Order.create({}), RETRY_ONCE, bundled.retryMongo);
    expect(ending).toBe('retries-exhausted');
  });
});
