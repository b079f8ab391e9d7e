// Whatever bare fetch does with a call, it does through wrapFetch.
import { circuitBreaker, rateLimit, wrapFetch } from '../../src';
import { stubGlobal } from '../support/cleanup';
import { fail, finish, rejection, until, useFakeClock } from '../support/clock';
import { withPollution } from '../support/pollution';
import { never } from '../support/scripted';
import { startServer } from '../support/server';

const answering = (...statuses) => jest.fn(async () => new Response('body', { status: statuses.shift() }));

describe('with no function', () => {
  test('it calls the global fetch of the moment, on each attempt', async () => {
    const first = answering(503);
    const second = answering(200);
    const send = wrapFetch({ delay: 0, onRetry: () => stubGlobal('fetch', second) });
    stubGlobal('fetch', first);
    expect((await send('https://api.test')).status).toBe(200);
    expect(first).toHaveBeenCalledTimes(1);
    expect(second).toHaveBeenCalledTimes(1);
  });

  test.each([
    ['itself', (send) => send],
    ['a wrapper of itself', (send) => (input, init) => send(input, { ...init })],
    [
      'an async wrapper of itself',
      (send) =>
        async (...request) =>
          send(...(await request)),
    ],
  ])('finding %s there is a TypeError that says what to do', async (_, install) => {
    stubGlobal('fetch', install(wrapFetch()));
    await expect(fetch('https://api.test')).rejects.toThrow(/pass the old one: wrapFetch\(fetch/);
  });

  test('a patch of the global may send another request through it', async () => {
    const send = wrapFetch();
    const real = answering(200, 200);
    stubGlobal('fetch', (url) =>
      Promise.all([url !== '/log' && send('/log'), real(url)]).then(([, answer]) => answer),
    );
    await send('/a');
    expect(real.mock.calls).toEqual([['/log'], ['/a']]);
  });
});

test('a function that it is given can be the global that it replaces', async () => {
  stubGlobal('fetch', answering(503, 200));
  stubGlobal('fetch', wrapFetch(fetch, { delay: 0 }));
  expect((await fetch('https://api.test')).status).toBe(200);
});

test('an init may be of a class with getters', async () => {
  const { url, requests } = await startServer([503, 200]);
  class Init {
    get method() {
      return 'PUT';
    }
    get body() {
      return 'payload';
    }
  }
  await wrapFetch({ delay: 0 })(url, new Init());
  expect(requests).toMatchObject(Array(2).fill({ method: 'PUT', body: 'payload' }));
});

describe('with a signal that has aborted', () => {
  const reason = new Error('gone');
  const signal = AbortSignal.abort(reason);

  test.each([
    ['an init', (url, init) => [url, init]],
    ['a Request', (url, init) => [new Request(url, init)]],
  ])('the body of %s is cancelled with the reason, and nothing is sent', async (_, parameters) => {
    const { url, requests } = await startServer([200]);
    const cancel = jest.fn();
    const onGiveUp = jest.fn();
    const init = { method: 'POST', duplex: 'half', body: new ReadableStream({ cancel }), signal };
    expect(await rejection(wrapFetch({ onGiveUp })(...parameters(url, init)))).toBe(reason);
    await until(() => cancel.mock.calls.length);
    expect(cancel.mock.calls).toEqual([[reason]]);
    expect(requests).toEqual([]);
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'aborted', attempt: 0 }]]);
  });

  test("fetch's own TypeError comes first", async () => {
    const error = await rejection(wrapFetch()('http://127.0.0.1', { body: 'on a GET', signal }));
    expect(error.name).toBe('TypeError');
  });

  test('a fetch that ignores it does not hold the call up', async () => {
    expect(await rejection(wrapFetch(never)('/', { signal }))).toBe(reason);
  });
});

test.each([
  ['ends in a queue', { use: [rateLimit({ limit: 1, per: 60_000 })], deadline: 20 }],
  ['is rejected by an open circuit', { use: [circuitBreaker({ failures: 1, after: 0 })], retries: 0 }],
])('the stream of a call that %s is closed', async (_, options) => {
  useFakeClock();
  const send = wrapFetch(answering(503), options);
  await finish(send('https://api.test'));
  const cancel = jest.fn();
  await fail(send('https://api.test', { method: 'POST', body: new ReadableStream({ cancel }) }));
  expect(cancel).toHaveBeenCalledTimes(1);
});

test('calls with a timeout derive one signal in all from a long-lived one, since each leaves a trace on it', async () => {
  const any = jest.spyOn(AbortSignal, 'any');
  const { signal } = new AbortController();
  const send = wrapFetch(answering(), { timeout: 5000 });
  for (let call = 0; call < 5; call += 1) await send('/', { signal });
  expect(any).toHaveBeenCalledTimes(1);
});

test.each([
  ['retry', false],
  ['retries', 0],
  ['extra', 1],
])('a polluted Object.prototype.%s is neither an option nor a part of the init', async (name, value) => {
  const fetch = answering(503, 200);
  await withPollution(name, value, () => wrapFetch(fetch, { delay: 0 })('/', { method: 'PUT' }));
  expect(fetch.mock.calls.map(([, init]) => Object.keys(init))).toEqual([['method'], ['method', 'signal']]);
});
