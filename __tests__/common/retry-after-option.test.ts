// The `retryAfter` option. How the server's own headers are read is in server-wait.test.ts.
import { rateLimit, retry, wrapFetch } from '../../src';
import { scriptedClients } from '../support/clients';
import { advance, finish, sleep, useFakeClock } from '../support/clock';
import { errorWith, flaky, limited, never } from '../support/scripted';

const URL = 'https://api.test/a';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  const failingOnce = (step, options) =>
    connect((_, number) => (number === 1 ? step : 200), { delay: 100, jitter: 0, ...options });

  test.each([
    {
      name: 'caps a wait over maxRetryAfter',
      step: limited(600),
      retryAfter: (event) => event.retryAfter / 1000,
      wait: 600,
    },
    { name: 'gives a wait of its own', step: 503, retryAfter: async () => 7000, wait: 7000 },
    { name: 'answers 0, which leaves the backoff', step: limited(5), retryAfter: () => 0, wait: 100 },
    { name: 'answers a time that has passed', step: limited(5), retryAfter: () => -1, wait: 100 },
    { name: 'answers undefined', step: limited(5), retryAfter: () => undefined, wait: 5000 },
    { name: 'answers NaN', step: limited(5), retryAfter: () => NaN, wait: 5000 },
    { name: 'throws', step: limited(5), retryAfter: () => null.wait, wait: 5000 },
  ])('one that $name', async ({ step, retryAfter, wait }) => {
    const { send, sent } = failingOnce(step, { retryAfter });
    await finish(send(URL));
    expect(sent.map(({ at }) => at)).toEqual([0, wait]);
  });

  test('maxRetryAfter sees its answer', async () => {
    const onGiveUp = jest.fn();
    await finish(failingOnce(503, { retryAfter: () => 61_000, onGiveUp }).send(URL));
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'retry-after-too-long', retryAfter: 61_000 }]]);
  });

  test("an answer that is a header's text is an error that says so", async () => {
    const { error } = await finish(failingOnce(503, { retryAfter: () => '5' }).send(URL));
    expect(error.message).toContain('retryAfter() must be milliseconds or undefined; got string');
  });

  test('the deadline ends one that never answers', async () => {
    const onGiveUp = jest.fn();
    await finish(failingOnce(503, { retryAfter: never, deadline: 1000, onGiveUp }).send(URL));
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'deadline', elapsed: 1000 }]]);
  });

  describe.each([
    { name: 'alone', addOns: () => [] },
    { name: 'with an add-on', addOns: () => [rateLimit()] },
  ])('$name', ({ addOns }) => {
    test('it and shouldRetry are asked once for each attempt that they are about', async () => {
      const steps = [503, 'ECONNRESET', 423, 202, 404];
      const retryAfter = jest.fn();
      const shouldRetry = jest.fn(({ status }) => (status === 423 ? true : undefined));
      const shouldRetryResult = ({ status }) => status === 202;
      const options = { retries: 9, use: addOns(), retryAfter, shouldRetry, shouldRetryResult };
      await finish(connect((_, number) => steps[number - 1], options).send(URL));
      expect(retryAfter.mock.calls.map(([{ status }]) => status)).toEqual([503, 423, 202]);
      expect(shouldRetry.mock.calls.map(([{ attempt }]) => attempt)).toEqual([1, 2, 3, 5]);
    });
  });

  test.each([
    { status: 429, secondCallAt: 3000 },
    { status: 400, secondCallAt: 3000 },
    { status: 503, secondCallAt: 10 },
  ])(
    'after its answer to a $status, rateLimit holds another call until $secondCallAt ms',
    async ({ status, secondCallAt }) => {
      const { send, sent } = failingOnce(status, {
        use: [rateLimit()],
        shouldRetry: () => true,
        retryAfter: () => 3000,
        retries: 0,
      });
      const first = send(URL, { retry: { retries: 1 } });
      await advance(10);
      await finish(Promise.all([first, send(`${URL}/other`)]));
      expect(sent[1].at).toBe(secondCallAt);
    },
  );
});

test.each(['json', 'text', 'bytes'])(
  "it may read a fetch response by %s(), and the caller's body stays whole",
  async (reader) => {
    const retryAfter = jest.fn(async ({ response }) => void (await response[reader]()));
    const send = wrapFetch(async () => new Response('{"wait":1}', { status: 429 }), {
      retries: 0,
      retryAfter,
    });
    const response = await send(URL);
    await expect(retryAfter.mock.results[0].value).resolves.toBeUndefined();
    expect(await response.json()).toEqual({ wait: 1 });
  },
);

test('under retry it is asked about an error that has no response', async () => {
  const retryAfter = ({ error }) => sleep(0).then(() => error.waitMs);
  await finish(retry(flaky(errorWith({ waitMs: 9000 })), { retryAfter, jitter: 0 }));
  expect(performance.now()).toBe(9000);
});
