import { createReadStream } from 'node:fs';
import { PassThrough, Readable } from 'node:stream';
import { rateLimit, wrapFetch } from '../../src';
import {
  advance,
  fail,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  sleep,
  until,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { collectGarbage } from '../support/gc';
import { endless, freePort, reply, reset, stall, startServer } from '../support/server';

async function setUp(steps, options) {
  const reasons = [];
  const onGiveUp = ({ reason }) => reasons.push(reason);
  return {
    ...(await startServer(steps)),
    reasons,
    send: wrapFetch(fetch, { delay: 0, onGiveUp, ...options }),
  };
}

const put = (body) => ({ method: 'PUT', body, duplex: 'half' });
const webStream = (content = 'payload') => new Blob([content]).stream();
const formWith = (value) => {
  const form = new FormData();
  form.append('name', value);
  return form;
};

test.each([
  ['a string', (url) => url],
  ['a URL', (url) => new URL(url)],
  ['a Request', (url) => new Request(url)],
])('%s is retried through a reset and a 503', async (_, input) => {
  const { send, url, reasons } = await setUp([reset, 503, 200]);
  const response = await send(input(url));
  expect(await response.text()).toBe('answer 3');
  expect(response.url).toBe(`${url}/`);
  expect(reasons).toEqual([]);
  expect(Object.keys(response)).toEqual([]);
});

test('the last response resolves, and the last network failure rejects', async () => {
  const { send, url, reasons } = await setUp([503, 502, reset], { retries: 1 });
  expect(await (await send(url)).text()).toBe('answer 2');
  expect((await rejection(send(url))).message).toBe('fetch failed');
  expect(reasons).toEqual(['retries-exhausted', 'retries-exhausted']);
});

test.each([
  { name: 'a string', make: () => 'payload' },
  {
    name: 'a typed array',
    make: () => new TextEncoder().encode('..payload').subarray(2),
    mutate: (body) => body.fill(0),
  },
  {
    name: 'an ArrayBuffer',
    make: () => new TextEncoder().encode('payload').buffer,
    mutate: (body) => new Uint8Array(body).fill(0),
  },
  { name: 'a Blob', make: () => new Blob(['payload']) },
  {
    name: 'URLSearchParams',
    make: () => new URLSearchParams('name=payload'),
    mutate: (body) => body.delete('name'),
  },
  { name: 'FormData', make: () => formWith('payload'), mutate: (body) => body.delete('name') },
])('$name is resent as it was given, in an init or a Request', async ({ make, mutate }) => {
  const { send, url, bodies } = await setUp([503, 200, 503, 503, 200]);
  const body = make();
  const call = send(url, put(body));
  mutate?.(body);
  await call;
  await send(new Request(url, put(make())));
  expect(bodies()).toEqual(Array(5).fill(expect.stringMatching(/(^|\n|=)payload/)));
});

test.each([
  ['a web stream', webStream],
  ['a Node stream', () => Readable.from(['payload'])],
  [
    'an async generator',
    async function* () {
      yield 'payload';
    },
  ],
])('%s is sent once, unless body() makes it', async (_, make) => {
  const { send, url, bodies, reasons } = await setUp([503, 503, 200]);
  expect((await send(url, put(make()))).status).toBe(503);
  expect((await send(url, { method: 'PUT', retry: { body: async () => make() } })).status).toBe(200);
  expect(bodies()).toEqual(Array(3).fill('payload'));
  expect(reasons).toEqual(['body-not-replayable']);
});

test.each([
  { name: 'a status', fetch: async () => new Response('', { status: 503 }), closed: [true, false] },
  {
    name: 'a network failure',
    fetch: () => Promise.reject(new TypeError('fetch failed')),
    closed: [true, true],
  },
])('after $name, the streams that body() made and nothing reads are closed', async ({ fetch, closed }) => {
  const made = [];
  const body = () => made[made.push(new PassThrough()) - 1];
  await wrapFetch(fetch)('/', { method: 'PUT', retry: { body, delay: 0, retries: 1 } }).catch(stall);
  expect(made.map(({ destroyed }) => destroyed)).toEqual(closed);
});

test("body() is sent in place of the request's own stream, which is closed unread", async () => {
  const { url, send, bodies } = await setUp([503, 200]);
  const cancel = jest.fn();
  const nodeStream = Readable.from(['unused']);
  for (const unused of [new ReadableStream({ cancel }), nodeStream])
    await send(url, { ...put(unused), retry: { body: webStream } });
  expect(bodies()).toEqual(['payload', 'payload', 'payload']);
  expect(cancel).toHaveBeenCalledTimes(1);
  expect(nodeStream).toMatchObject({ destroyed: true, readableDidRead: false });
});

test('a body() that opens a missing file rejects with ENOENT, though the call has to queue', async () => {
  const { url, send, bodies } = await setUp([200], { use: [rateLimit({ limit: 1, per: 30 })] });
  const open = () => createReadStream('no-such-file');
  await send(url);
  const error = await rejection(send(url, { ...put(open()), retry: { body: open } }));
  expect((error.cause ?? error).code).toBe('ENOENT');
  expect(bodies()).toEqual(['']);
});

test('a body() that returns the same stream again, or returns after the deadline, sends nothing more', async () => {
  const { send, url, requests } = await setUp([503]);
  const same = Readable.from(['payload']);
  await expect(send(url, { method: 'PUT', retry: { body: () => same } })).rejects.toThrow('sent already');
  await rejection(
    send(url, { method: 'PUT', retry: { body: () => sleep(30).then(() => 'late'), deadline: 5 } }),
  );
  await sleep(100);
  expect(requests).toHaveLength(1);
});

describe('a Request', () => {
  const TEN_MB = 10 * 1024 * 1024;

  test.each([
    [TEN_MB, 2],
    [TEN_MB + 1, 1],
  ])('with a body of %i bytes is sent whole %i times', async (size, attempts) => {
    const { send, url, bodies } = await setUp([503, 200]);
    await send(new Request(url, put(webStream('x'.repeat(size)))));
    expect(bodies().map(({ length }) => length)).toEqual(Array(attempts).fill(size));
  });

  test('keeps its length, type, referrer and headers, through a collection and later edits', async () => {
    const { send, url, requests } = await setUp([503, 503, 200], { onRetry: collectGarbage });
    const request = new Request(url, {
      ...put('payload'),
      headers: { version: '1' },
      referrer: `${url}/page`,
      referrerPolicy: 'origin',
    });
    const call = send(request);
    request.headers.set('version', '2');
    await call;
    expect(requests[0].headers).toMatchObject({ version: '1', 'content-length': '7', referer: `${url}/` });
    expect(requests[2]).toMatchObject({ headers: requests[0].headers, body: 'payload' });
  });

  test('gives way to a body in the init', async () => {
    const { send, url, bodies } = await setUp([503, 200]);
    await send(new Request(url, put('old')), { body: '' });
    expect(bodies()).toEqual(['', '']);
  });

  test('can serve as the init', async () => {
    const { send, url, requests } = await setUp([200]);
    await send(`${url}/new`, new Request(url, { method: 'POST', body: 'payload', headers: { token: 't' } }));
    expect(requests).toMatchObject([
      { method: 'POST', url: '/new', body: 'payload', headers: { token: 't' } },
    ]);
  });

  test.each([
    ['never ends', () => {}],
    ['fails', (controller) => controller.error(new Error())],
  ])('whose stream %s is not resent, and does not hang', async (_, start) => {
    useFakeClock();
    const fetch = jest.fn(() => Promise.reject(new TypeError('fetch failed')));
    await fail(wrapFetch(fetch)(new Request('https://api.test', put(new ReadableStream({ start })))));
    expect(fetch).toHaveBeenCalledTimes(1);
    expect(jest.getTimerCount()).toBe(0);
  });

  test('is no longer read once the call has ended', async () => {
    const cancel = jest.fn();
    const fetch = async (request) => {
      request.body.cancel();
      return new Response();
    };
    await wrapFetch(fetch)(new Request('https://api.test', put(new ReadableStream({ cancel }))));
    await until(() => cancel.mock.calls.length);
  });
});

describe('a POST', () => {
  const post = (init) => ({ method: 'post', body: '{}', ...init });

  test.each([
    { name: 'a reset', step: reset, init: {}, attempts: 1 },
    { name: 'a 503', step: 503, init: {}, attempts: 1 },
    { name: 'a 429', step: 429, init: {}, attempts: 2 },
    { name: 'a 503, with a key', step: 503, init: { headers: [['Idempotency-Key', 'k']] }, attempts: 2 },
    {
      name: 'a 503, with a key that no-cors strips',
      step: 503,
      init: { mode: 'no-cors', retry: { idempotencyKey: true } },
      attempts: 1,
    },
    { name: 'a 503, declared idempotent', step: 503, init: { retry: { idempotent: true } }, attempts: 2 },
  ])('after $name is sent as often as is safe', async ({ step, init, attempts }) => {
    for (const call of [
      (send, url) => send(url, post(init)),
      (send, url) => send(new Request(url, post(init)), { retry: init.retry }),
    ]) {
      const { send, url, requests } = await setUp([step, 201]);
      await call(send, url).catch(stall);
      expect(requests).toHaveLength(attempts);
    }
  });

  test('is not repeated for a 429 behind a redirect', async () => {
    const { send, url, requests } = await setUp([reply(303, { location: '/receipt' }), 429]);
    await send(url, post());
    expect(requests.map(({ method }) => method)).toEqual(['POST', 'GET']);
  });

  test.each([
    [undefined, 'not-idempotent'],
    ['follow', 'not-idempotent'],
    ['manual', 'retries-exhausted'],
  ])('that never connected, with redirect: %s, ends with %s', async (redirect, reason) => {
    const { send, reasons } = await setUp([]);
    const url = `http://127.0.0.1:${await freePort()}`;
    await rejection(send(url, post({ redirect })));
    await rejection(send(new Request(url, post({ redirect }))));
    expect(reasons).toEqual([reason, reason]);
  });

  test.each([undefined, { token: 't' }, { 'idempotency-key': '' }, new Headers({ token: 't' })])(
    'gets one key, beside the headers %p',
    async (headers) => {
      const { send, url, requests } = await setUp([503, 409, 201], { idempotencyKey: () => 'k' });
      const before = [...new Headers(headers)];
      await send(url, post({ headers }));
      expect(requests).toMatchObject(
        Array(3).fill({ headers: { ...Object.fromEntries(before), 'idempotency-key': 'k' } }),
      );
      expect([...new Headers(headers)]).toEqual(before);
    },
  );
});

test.each([
  { name: 'a malformed URL', input: 'http://[' },
  { name: 'a GET with a body', init: { body: 'x' } },
])('$name is permanent', async ({ input, init = {} }) => {
  const { send, url, reasons } = await setUp([200]);
  await rejection(send(input ?? url, init));
  expect(reasons).toEqual(['not-retryable']);
});

test('an abort by the fetch underneath is not retried', async () => {
  const fetch = jest.fn(() => Promise.reject(new DOMException('', 'AbortError')));
  await rejection(wrapFetch(fetch)('/'));
  expect(fetch).toHaveBeenCalledTimes(1);
});

test('the fetch underneath gets what it was given, without retry', async () => {
  const response = { ok: true, status: 200, json: () => 1, clone() {} };
  const fetch = jest.fn(async () => response);
  expect(await wrapFetch(fetch)('/a', { headers: { a: '1' }, next: { tags: [] }, retry: 2 })).toBe(response);
  await wrapFetch(fetch)('/b');
  expect(fetch.mock.calls).toStrictEqual([
    ['/a', { headers: { a: '1' }, next: { tags: [] } }],
    ['/b', {}],
  ]);
  expect(response.json()).toBe(1);
  expect(fetch.mock.contexts[0]).toBeUndefined();
});

test.each([
  ['the init', (url, signal) => [url, { signal }]],
  ['the Request', (url, signal) => [new Request(url, { signal })]],
])('the signal of %s ends a wait', async (_, parameters) => {
  const controller = new AbortController();
  const { send, url } = await setUp([503], {
    delay: 60_000,
    onRetry: () => void setTimeout(() => controller.abort('stop')),
  });
  expect(await rejection(send(...parameters(url, controller.signal)))).toBe('stop');
});

test("a null signal in the init switches off the Request's", async () => {
  const { send, url } = await setUp([200]);
  expect((await send(new Request(url, { signal: AbortSignal.abort() }), { signal: null })).status).toBe(200);
});

test('a discarded response is closed, with any clone that a hook made of it', async () => {
  const { send, url, requests } = await setUp([endless(503), endless(503), 200], {
    onRetry: ({ attempt, result }) => attempt > 1 && result.clone(),
  });
  await send(url);
  await until(() => requests[0].closed && requests[1].closed);
});

test('every hook can read the body, and the caller still can', async () => {
  const read = [];
  const hook = async ({ result }) => void read.push(await sleep(5).then(() => result.text()));
  const shouldRetryResult = async (response) => !!read.push(await response.clone().text());
  const { send, url } = await setUp([503, 200], {
    retries: 1,
    shouldRetry: hook,
    onRetry: hook,
    onGiveUp: hook,
    shouldRetryResult,
  });
  const response = await send(url);
  await collectGarbage();
  expect(read).toEqual(['answer 1', 'answer 1', 'answer 2', 'answer 2']);
  expect(await response.text()).toBe('answer 2');
  expect(response.bodyUsed).toBe(true);
});

test('the log line names the request without its secrets', async () => {
  const onRetry = jest.fn();
  const { send, url } = await setUp([reset, 200], { onRetry });
  await send(`${url}/a?key=secret`);
  expect(onRetry.mock.calls[0][0].message).toBe(`GET ${url}/a: attempt 1 got ECONNRESET; retrying in 0 ms`);
});

test.each([
  ['rebuilds the Response', (response) => new Response(response.body, response)],
  [
    'rebuilds it and copies its URL',
    (response) => Object.defineProperty(new Response(null, response), 'url', { value: response.url }),
  ],
  ['lacks redirected', ({ status, headers, url }) => ({ status, headers, url })],
])('a 429 through a fetch that %s does not prove that a POST was not applied', async (_, rebuild) => {
  const { url, requests } = await startServer([reply(303, { location: '/' }), 429]);
  await wrapFetch((...request) => fetch(...request).then(rebuild), { delay: 0 })(url, { method: 'POST' });
  expect(requests.map(({ method }) => method)).toEqual(['POST', 'GET']);
});

test('a wrapper that copies both url and redirected lets a POST be repeated after a 429', async () => {
  const rebuild = (response) =>
    Object.defineProperties(new Response(null, response), {
      url: { value: response.url },
      redirected: { value: response.redirected },
    });
  const { url } = await startServer([429, 201]);
  expect(
    (await wrapFetch((...request) => fetch(...request).then(rebuild), { delay: 0 })(url, { method: 'POST' }))
      .status,
  ).toBe(201);
});

test('a form with a part that can be read only once is sent once', async () => {
  const source = Readable.from([Buffer.from('payload')]);
  const { send, url, bodies, reasons } = await setUp([503, 200]);
  await send(url, put(formWith(Object.assign(new File(['payload'], 'a.txt'), { stream: () => source }))));
  expect(bodies()).toEqual([expect.stringContaining('payload')]);
  expect(reasons).toEqual(['body-not-replayable']);
});

describe('timeout', () => {
  test('is for each attempt, and ends with the headers', async () => {
    useTickingClock();
    let endBody;
    const slowBody = (response) => {
      response.write('a');
      endBody = () => response.end('b');
    };
    const { send, url, requests } = await setUp([passTimeout, slowBody], { timeout: LONG_TIMEOUT });
    const reading = (await send(url)).text();
    passTimeout();
    endBody();
    expect(await reading).toBe('ab');
    expect(requests[0].closed).toBe(true);
  });

  test('is an unknown outcome for a POST, holds for a fetch that ignores its signal, and frees a late response', async () => {
    useFakeClock();
    const late = new Response('late');
    const onGiveUp = jest.fn();
    const error = await fail(
      wrapFetch(() => sleep(500).then(() => late), { onGiveUp })('/', {
        method: 'POST',
        retry: { timeout: 100 },
      }),
    );
    expect(error.name).toBe('TimeoutError');
    expect(performance.now()).toBe(100);
    expect(onGiveUp.mock.calls[0][0].reason).toBe('not-idempotent');
    await advance(500);
    expect(late.bodyUsed).toBe(true);
  });
});

test('idempotent can read the body, and events have the response', async () => {
  const onRetry = jest.fn();
  const { send, url, requests } = await setUp([503], {
    retries: 1,
    onRetry,
    idempotent: ({ body }) => body === 'query',
  });
  for (const body of ['query', 'mutation']) await send(url, { method: 'POST', body, retry: null });
  expect(requests).toHaveLength(3);
  expect(onRetry.mock.calls[0][0]).toMatchObject({ status: 503, response: { status: 503 } });
});

test.each([
  { name: 'a navigation', settings: { mode: 'navigate' }, sizes: [0, 0] },
  {
    name: "a media element's range",
    settings: { mode: 'no-cors', headers: new Headers({ range: 'bytes=0-' }) },
    sizes: [0, 0],
  },
  { name: 'any other', settings: { mode: 'cors' }, sizes: [0, 4] },
])('a Request gets no init that it does not need: $name', async ({ settings, sizes }) => {
  const fetch = jest.fn(async () => new Response(null, { status: 503 }));
  await wrapFetch(fetch, { delay: 0, retries: 1 })({
    url: '/',
    method: 'GET',
    body: null,
    headers: new Headers(),
    ...settings,
  });
  expect(fetch.mock.calls.map(([, init]) => Object.keys(init).length)).toEqual(sizes);
});

test('a Request that has to queue keeps the headers that it had', async () => {
  const { send, url, requests } = await setUp([200], { use: [rateLimit({ limit: 1, per: 10 })] });
  const request = new Request(url);
  await Promise.all(
    ['1', '2', '3'].map((page) => {
      request.headers.set('page', page);
      return send(request);
    }),
  );
  expect(requests.map(({ headers }) => headers.page).sort()).toEqual(['1', '2', '3']);
});

test('a 429 from another URL, through a fetch that follows redirects by itself, proves nothing', async () => {
  const { url, requests } = await startServer([reply(303, { location: '/receipt' }), 429]);
  const following = (input, init) =>
    fetch(input, { ...init, redirect: 'manual' }).then(({ headers }) => fetch(url + headers.get('location')));
  await wrapFetch(following, { delay: 0 })(url, { method: 'POST' });
  expect(requests).toHaveLength(2);
});
