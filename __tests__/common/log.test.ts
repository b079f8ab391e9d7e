import { failover, retry } from '../../src';
import { scriptedClients } from '../support/clients';
import { fail, finish, useFakeClock } from '../support/clock';
import { flaky, limited, never } from '../support/scripted';

const URL = 'https://api.test/a';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  async function linesFor(steps, options, request) {
    const lines = [];
    const answer = (_, number) => steps[Math.min(number, steps.length) - 1];
    const { send } = connect(answer, { jitter: 0, log: (line) => lines.push(line), ...options });
    await finish(send(`${URL}?secret=1`, request));
    return lines;
  }

  test("there is a line for each retry and one for giving up, whatever the request's own hooks", async () => {
    const retry = { retries: 2, onRetry() {}, onGiveUp() {} };
    expect(await linesFor([503, 'ECONNRESET', 429], {}, { retry })).toEqual([
      `GET ${URL}: attempt 1 got 503; retrying in 500 ms`,
      `GET ${URL}: attempt 2 got ECONNRESET; retrying in 1000 ms`,
      `GET ${URL}: attempt 3 got 429; giving up: retries-exhausted`,
    ]);
  });

  test.each([
    { name: 'a success', steps: [200] },
    { name: 'a first attempt that is not retryable', steps: [404] },
    { name: 'an abort', steps: [503], request: { signal: AbortSignal.abort() } },
    { name: 'a request with log: false', steps: [503], request: { retry: { log: false } } },
    {
      name: 'a retry that onRetry stops',
      steps: [503],
      options: { onRetry: () => Promise.reject(new Error()) },
    },
  ])('$name has no line', async ({ steps, options, request }) => {
    expect(await linesFor(steps, options, request)).toEqual([]);
  });

  test.each([
    { steps: [503, 404], ending: 'got 404; giving up: not-retryable' },
    {
      steps: [503],
      request: { method: 'POST' },
      ending: 'not-idempotent (if a repeat is harmless, set idempotent)',
    },
    { steps: [limited(600)], ending: 'retry-after-too-long (to wait that long, raise maxRetryAfter)' },
    { steps: [503], options: { deadline: 100 }, ending: 'got 503; giving up: deadline' },
    {
      steps: [202, 200],
      options: { shouldRetryResult: ({ status }) => status === 202 },
      ending: 'got 202; retrying in 500 ms',
    },
    {
      steps: [503],
      request: { method: 'PUT', body: new ReadableStream() },
      ending: 'body-not-replayable (give retry.body, to make a new body for each attempt)',
    },
    {
      steps: [503, 200],
      options: { use: [failover(['https://api.test', 'https://backup.test/v1'])] },
      ending: 'got 503; retrying at https://backup.test/v1',
    },
  ])('a line ends with: $ending', async ({ steps, options, request, ending }) => {
    const lines = await linesFor(steps, options, request);
    expect(lines.at(-1).slice(-ending.length)).toBe(ending);
  });

  test('a call whose deadline ends its first attempt is named too', async () => {
    const [line] = await linesFor([never()], { deadline: 100 });
    expect(line).toMatch(/^GET https:\/\/api.test\/a: attempt 1 got \w+; giving up: deadline$/);
  });

  test.each([
    { name: 'throws', log: () => null.warn() },
    { name: 'rejects', log: () => Promise.reject(new Error()) },
    { name: 'never ends', log: () => new Promise(() => {}) },
  ])('a logger that $name changes nothing', async ({ log }) => {
    const { send, sent } = connect(() => 503, { log });
    expect((await finish(send(URL))).status).toBe(503);
    expect(sent).toHaveLength(4);
  });
});

test("retry logs too, and an error's code stays text on one line", async () => {
  const log = jest.fn();
  await fail(retry(flaky({ code: 'A\nB' }, new Error()), { log, retries: 1, jitter: 0 }));
  expect(log.mock.calls).toEqual([
    ['attempt 1 got A_B; retrying in 500 ms'],
    ['attempt 2 got Error; giving up: retries-exhausted'],
  ]);
});
