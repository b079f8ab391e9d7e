// Runs the code in docs/options.md, and the short examples of the pages about rules and errors.
import { readFileSync } from 'node:fs';
import { text as readText } from 'node:stream/consumers';
import axios from 'axios';
import { attachRetry } from '../../src';
import { fakeBrowser } from '../support/browser';
import { many } from '../support/clients';
import { advance, fail, finish, rejection, sleep, useFakeClock, useRandom } from '../support/clock';
import { examplesOf, exampleWith, runAsyncExample } from '../support/manual';
import { limited, never, scriptedAdapter, stopReason } from '../support/scripted';

const example = examplesOf('docs/options.md');

beforeEach(() => {
  useFakeClock();
  // This is the middle of the jitter's range.
  useRandom(() => 0.5);
});

/** An instance that isn't attached yet. */
function instance(steps) {
  const { adapter, ...log } = scriptedAdapter(steps);
  return { api: axios.create({ baseURL: 'https://api.test', adapter }), ...log };
}

function attachedInstance(steps) {
  const made = instance(steps);
  attachRetry(made.api);
  return made;
}

/** Runs an example that attaches, makes one call, and gives its waits and the lines on the console. */
async function callAfter(run, steps, request) {
  const { api, waits, sent } = instance(steps);
  const warnings = [];
  run({ api, console: { warn: (line) => warnings.push(line) } });
  await finish(Promise.allSettled([api.request({ url: '/a', ...request })]));
  return { waits: waits(), sent, warnings };
}

for (const [marker, steps, waits, request] of [
  ['retries: 5', [503], [500, 1000, 2000, 4000, 8000]],
  ['delay: (', [503], [1000, 2000, 3000]],
  ['factor:', [503], [500, 500, 500]],
  // Jitter spreads a wait at the cap from 500 to 1,000 ms.
  ['maxDelay:', [503], [500, 750, 750]],
  ['retryAfter: (', [limited(50), 200], [5250]],
  ['maxRetryAfter:', [limited(200), 200], [210_000]],
  ['timeout:', [never, 200], [10_501]],
  ['statusCodes:', [503, 502], [500]],
  ['shouldRetry:', [423, 503, 404], [500, 1000]],
  ['methods:', [503], [], { method: 'put' }],
])
  example(marker, async (run) => expect((await callAfter(run, steps, request)).waits).toEqual(waits));

example('jitter:', async (run) => {
  useRandom(() => 0.9);
  expect((await callAfter(run, [503])).waits).toEqual([500, 1000, 2000]);
});

example('deadline:', async (_, run) => {
  expect((await fail(run(attachedInstance([never])))).code).toBe('ETIMEDOUT');
  expect(performance.now()).toBe(3000);
});

example('{ signal }', async (_, run) => {
  const controller = new AbortController();
  const loadReport = jest.fn().mockRejectedValue(new Error('busy'));
  setTimeout(() => controller.abort('enough'), 100);
  expect(await fail(run({ loadReport, signal: controller.signal }))).toBe('enough');
  expect(loadReport).toHaveBeenCalledTimes(1);
});

example('waitForOnline:', async (run) => {
  setTimeout(fakeBrowser(false).goOnline, 40_000);
  const { sent } = await callAfter(run, [200], { method: 'post' });
  expect(sent.map(({ at }) => at)).toEqual([40_000]);
});

example('shouldRetryResult:', async (_, run) => {
  const { api, sent } = attachedInstance([202, 202, 200]);
  await finish(run({ api }));
  expect(sent).toHaveLength(3);
});

example('idempotent:', async (_, run) => {
  const { api, sent } = attachedInstance([503, 200, 503]);
  expect(stopReason(await fail(run({ api, text: 'book' })))).toBe('not-idempotent');
  expect(sent.map(({ url }) => url)).toEqual(['/search', '/search', '/cursor/next']);
});

example('idempotencyKey:', async (_, run) => {
  const { api, sent } = attachedInstance([503, 200]);
  await finish(run({ api }));
  const keys = sent.map(({ headers }) => headers['idempotency-key']);
  expect(keys).toEqual([expect.any(String), keys[0]]);
});

example('ordered:', async (run) => {
  const { api } = instance([503, 200]);
  run({ api });
  const older = rejection(api.put('/doc', 'v1'));
  await finish(sleep(100).then(() => api.put('/doc', 'v2')));
  expect((await finish(older)).code).toBe('ERR_SUPERSEDED');
});

example('body: open', async (_, run) => {
  jest.useRealTimers();
  const bodies = [];
  const { api } = instance([async ({ data }) => (bodies.push(await readText(data)) === 1 ? 503 : 200)]);
  attachRetry(api, { delay: 0 });
  await run({ api, path: __filename });
  expect(bodies).toEqual(Array(2).fill(readFileSync(__filename, 'utf8')));
});

example('log:', async (run) => {
  const { warnings } = await callAfter(run, [503, 200]);
  expect(warnings).toEqual(['GET https://api.test/a: attempt 1 got 503; retrying in 500 ms']);
});

example('onRetry(', async (run) => {
  const { warnings, sent } = await callAfter(run, [503, 'ECONNRESET', 200]);
  expect(warnings).toEqual([
    '/a: attempt 1 got 503, and we wait 500 ms',
    '/a: attempt 2 got ECONNRESET, and we wait 1000 ms',
  ]);
  expect(sent.map(({ headers }) => headers['x-attempt'])).toEqual([undefined, '2', '3']);
});

example('onGiveUp:', async (run) => {
  expect((await callAfter(run, [503])).warnings).toEqual(['retries-exhausted at attempt 4']);
});

example('budget:', async (run) => {
  const { api, sent } = instance([503]);
  run({ api });
  await finish(many(200, () => rejection(api.get('/'))));
  expect(sent.length).toBeLessThan(400);
});

example('use:', async (run) => {
  const { api } = instance([503]);
  run({ api });
  for (let call = 0; call < 5; call += 1) {
    await fail(api.post('/'));
    await advance(600);
  }
  expect((await fail(api.post('/'))).code).toBe('ERR_CIRCUIT_OPEN');
});

test('the example in docs/errors.md shows the code and the stop reason', async () => {
  const warn = jest.fn();
  const names = { ...attachedInstance([503]), axios, console: { warn } };
  await finish(runAsyncExample(exampleWith('docs/errors.md', 'stopReason'), names));
  expect(warn.mock.calls).toEqual([['ERR_BAD_RESPONSE', 'not-idempotent']]);
});

test('each line of the example in docs/rules.md is retried, or not, as it says', async () => {
  const attempts = [];
  for (const line of exampleWith('docs/rules.md', '/missing').trim().split('\n')) {
    const { api, sent } = attachedInstance([Number(/after a (\d+)/.exec(line)[1]), 200]);
    await finish(Promise.allSettled([runAsyncExample(line, { api })]));
    attempts.push(sent.length);
  }
  expect(attempts).toEqual([2, 1, 1]);
});
