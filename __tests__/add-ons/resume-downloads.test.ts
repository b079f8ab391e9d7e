// integration/downloads.test.ts has real file servers.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomBytes } from 'node:crypto';
import { getEventListeners, once } from 'node:events';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { gzipSync } from 'node:zlib';
import axios from 'axios';
import fc from 'fast-check';
import { attachRetry, failover, refreshAuth, resumeDownloads, wrapFetch } from '../../src';
import { RunningHash } from '../../src/add-ons/resume-downloads/hash';
import { stubGlobal } from '../support/cleanup';
import { axiosClient, fetchClient } from '../support/clients';
import {
  letClientRead,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  sleep,
  until,
  useTickingClock,
} from '../support/clock';
import { partly, startHttp2Server, whole } from '../support/http2';
import { reply, reset, stall, startServer } from '../support/server';

const FILE = randomBytes(1000);
const OTHER = Buffer.concat([FILE.subarray(0, 99), Buffer.from([FILE[99] ^ 1]), FILE.subarray(100)]);
const STRONG = { etag: '"v1"' };
const WEAK = { etag: 'W/"v1"' };

/**
 * A step that serves a file, or the range that is asked for. It drops the connection after `dropAfter` bytes, or
 * falls silent after `stallAfter` bytes and calls `onStall`. `from` and `to` make it send another range.
 */
const file =
  (
    headers,
    { dropAfter, stallAfter, onStall, content = FILE, ranges = true, from, to = content.length } = {},
  ) =>
  async (response, request) => {
    const asked = ranges ? /^bytes=(\d+)-/.exec(request.headers.range)?.[1] : undefined;
    const start = from ?? Number(asked ?? 0);
    const range = asked && { 'content-range': `bytes ${start}-${to - 1}/${content.length}` };
    const all = Object.entries({ 'content-length': to - start, ...range, ...headers });
    response.writeHead(asked ? 206 : 200, Object.fromEntries(all.filter(([, value]) => value !== undefined)));
    const part = content.subarray(start, to).subarray(0, dropAfter ?? stallAfter);
    if ((dropAfter ?? stallAfter) === undefined) {
      response.end(part);
      return;
    }
    await new Promise((resolve) => response.write(part, resolve));
    await letClientRead();
    if (dropAfter === undefined) onStall?.();
    else response.socket?.destroy();
  };

const streaming = (adapter) => (options) => axiosClient(options, { adapter, responseType: 'stream' });

/** What a reader gets before the stream ends or fails. */
async function readAll(body) {
  const chunks = [];
  try {
    for await (const chunk of body) chunks.push(chunk);
    return { bytes: Buffer.concat(chunks) };
  } catch (error) {
    return { bytes: Buffer.concat(chunks), error };
  }
}

describe.each([
  ["axios's http adapter", streaming('http')],
  ["axios's fetch adapter", streaming('fetch')],
  ['wrapFetch', fetchClient],
])('through %s', (name, connect) => {
  async function open(steps, { stallTimeout, use = [], ...options } = {}, request = {}) {
    const server = await startServer(steps);
    const more = typeof use === 'function' ? use(server.url) : use;
    const send = connect({ delay: 0, ...options, use: [resumeDownloads({ stallTimeout }), ...more] });
    const { body } = await send(server.url, request);
    return { ...server, body, ranges: () => server.requests.map(({ headers }) => headers.range) };
  }
  const download = async (...given) => {
    const opened = await open(...given);
    return { ...opened, ...(await readAll(opened.body)) };
  };

  test('under a strong ETag only the rest is fetched, and new bytes restore the retries', async () => {
    const { bytes, requests, ranges } = await download(
      [
        file(STRONG, { dropAfter: 300 }),
        503,
        file(STRONG, { dropAfter: 300 }),
        reset,
        file(STRONG, { dropAfter: 300 }),
        file(STRONG),
      ],
      { retries: 2 },
    );
    expect(bytes).toEqual(FILE);
    expect(ranges()).toEqual([undefined, ...[150, 150, 375, 375, 563].map((start) => `bytes=${start}-`)]);
    expect(requests[1].headers['if-range']).toBe('"v1"');
  });

  test.each([
    ['ignores the range', [file(STRONG, { ranges: false })]],
    ['starts early', [file(STRONG, { from: 100 })]],
    ['sends less than it was asked for', [file(STRONG, { to: 500 }), file(STRONG)]],
    ['does not know the total', [file({ ...STRONG, 'content-range': 'Bytes 150-999/*' })]],
  ])('a server that %s still gives the file', async (_, steps) => {
    expect(await download([file(STRONG, { dropAfter: 300 }), ...steps])).toMatchObject({ bytes: FILE });
  });

  test.each([
    { name: 'a weak ETag', headers: WEAK, content: FILE },
    {
      name: 'only a date',
      headers: { 'last-modified': 'Wed, 21 Oct 2015 07:28:00 GMT', 'content-length': undefined },
      content: FILE,
    },
    { name: 'only a length', headers: {}, content: FILE },
    { name: 'a content coding', headers: { ...STRONG, 'content-encoding': 'gzip' }, content: gzipSync(FILE) },
  ])('with $name it is fetched again, without a range', async ({ headers, content }) => {
    const steps = [{ dropAfter: 300 }, { dropAfter: 200 }, { dropAfter: 700 }, {}].map((more) =>
      file(headers, { content, ...more }),
    );
    const { bytes, error, ranges } = await download(steps);
    expect(error).toBeUndefined();
    expect(bytes).toEqual(FILE);
    expect(ranges()).toEqual(Array(4).fill(undefined));
  });

  test('a range that the caller asked for goes on from each interruption', async () => {
    const { bytes, ranges } = await download(
      [file(STRONG, { dropAfter: 500 })],
      {},
      { headers: { range: 'bytes=100-' } },
    );
    expect(bytes).toEqual(FILE.subarray(100));
    expect(ranges()).toEqual(['bytes=100-', 'bytes=350-999', 'bytes=725-999']);
  });

  test.each([
    { name: 'another ETag on a 200', headers: STRONG, second: file({ etag: '"v2"' }, { ranges: false }) },
    { name: 'another ETag on a 206', headers: STRONG, second: file({ etag: '"v2"' }) },
    { name: 'no ETag on a 206', headers: STRONG, second: file({}) },
    {
      name: 'another total',
      headers: STRONG,
      second: file(STRONG, { content: Buffer.concat([FILE, FILE]) }),
    },
    {
      name: 'another length on a 200',
      headers: STRONG,
      second: file(STRONG, { content: FILE.subarray(1), ranges: false }),
    },
    {
      name: 'other bytes in the overlap',
      headers: STRONG,
      second: file(STRONG, { content: randomBytes(1000) }),
    },
    {
      name: 'other bytes in a whole file',
      headers: STRONG,
      second: file(STRONG, { content: randomBytes(1000), ranges: false }),
    },
    { name: 'a 416', headers: STRONG, second: reply(416, { 'content-range': 'bytes */300' }) },
    {
      name: 'a length that is not that of its range',
      headers: STRONG,
      second: file({ ...STRONG, 'content-range': 'bytes 150-599/1000' }),
    },
    { name: 'a later start', headers: STRONG, second: file(STRONG, { from: 301 }) },
    { name: 'no Content-Range', headers: STRONG, second: file({ ...STRONG, 'content-range': undefined }) },
    { name: 'a content coding', headers: STRONG, second: file({ ...STRONG, 'content-encoding': 'unknown' }) },
    { name: 'one other bit under a weak ETag', headers: WEAK, second: file(WEAK, { content: OTHER }) },
    {
      name: 'another length under a weak ETag',
      headers: WEAK,
      second: file(WEAK, { content: FILE.subarray(0, 450) }),
    },
    {
      name: 'a file that is now too short',
      headers: WEAK,
      second: file({ ...WEAK, 'content-length': undefined }, { content: FILE.subarray(0, 299) }),
    },
  ])('$name is an error, and never a mix of two files', async ({ headers, second }) => {
    const { bytes, error, requests } = await download([file(headers, { dropAfter: 300 }), second], {
      shouldRetry: () => true,
    });
    expect(error.code).toBe('ERR_DOWNLOAD_CHANGED');
    expect(bytes).toEqual(FILE.subarray(0, 300));
    expect(requests).toHaveLength(2);
  });

  test.each([
    {
      name: 'interruptions that bring nothing new',
      step: file(WEAK, { dropAfter: 300 }),
      options: {},
      attempts: 4,
      reason: 'retries-exhausted',
    },
    { name: '503s', step: 503, options: {}, attempts: 4, reason: 'retries-exhausted' },
    { name: 'a 404', step: 404, options: {}, attempts: 2, reason: 'not-retryable' },
    {
      name: 'a 204',
      step: (response) => response.writeHead(204).end(),
      options: {},
      attempts: 2,
      reason: 'not-retryable',
    },
    {
      name: 'an interruption, with no retries',
      step: 200,
      options: { retries: 0 },
      attempts: 1,
      reason: 'retries-exhausted',
    },
    {
      name: 'an interruption, with endless retries and a deadline',
      step: passTimeout,
      options: { retries: Infinity, deadline: LONG_TIMEOUT },
      attempts: 2,
      reason: 'deadline',
    },
  ])('it gives up after $name, and the reader gets an error', async ({ step, options, attempts, reason }) => {
    useTickingClock();
    const onGiveUp = jest.fn();
    const { bytes, error, requests } = await download([file(WEAK, { dropAfter: 300 }), step], {
      onGiveUp,
      ...options,
    });
    expect(error.message).toEqual(expect.any(String));
    expect(bytes).toHaveLength(300);
    expect(requests).toHaveLength(attempts);
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason }]]);
  });

  test('a redirect to another path is another file, whatever its ETag, and one with another query is not', async () => {
    const via = (location) => reply(302, { location });
    const steps = (second) => [
      via('/v1?signed=1'),
      file(STRONG, { dropAfter: 300 }),
      via(second),
      file(STRONG),
    ];
    expect((await download(steps('/v1?signed=2'))).bytes).toEqual(FILE);
    expect((await download(steps('/v2'))).error.code).toBe('ERR_DOWNLOAD_CHANGED');
  });

  test.each([
    ['strong', STRONG],
    ['weak', WEAK],
  ])(
    'under a %s ETag, a response that ends cleanly before the known length is an interruption',
    async (_, headers) => {
      const short = (to) => file({ ...headers, 'content-length': undefined }, { ranges: false, to });
      expect(
        await download([file(headers, { dropAfter: 300 }), short(700), short(700), file(headers)]),
      ).toEqual(expect.objectContaining({ bytes: FILE }));
    },
  );

  test('a file of unknown length is complete only when a range brings nothing new', async () => {
    const chunked = { ...STRONG, 'content-length': undefined };
    const part = (from, to) => file({ ...STRONG, 'content-range': `bytes ${from}-${to - 1}/*` }, { to });
    const steps = [file(chunked, { dropAfter: 300 }), part(150, 600), part(450, 1000), part(800, 1000)];
    const { bytes, error, ranges } = await download(steps);
    expect(error).toBeUndefined();
    expect(ranges().at(-1)).toBe('bytes=800-');
    expect(bytes).toEqual(FILE);
  });

  test('the overlap is at most 1 kB', async () => {
    const content = randomBytes(9000);
    const { bytes, ranges } = await download([
      file(STRONG, { content, dropAfter: 5000 }),
      file(STRONG, { content }),
    ]);
    expect(ranges()[1]).toBe('bytes=3976-');
    expect(bytes.equals(content)).toBe(true);
  });

  test('a part that runs past its own range is an error, and brings no byte from beyond it', async () => {
    const overlong = (response) =>
      response
        .writeHead(206, { ...STRONG, 'content-range': 'bytes 150-599/1000' })
        .write(FILE.subarray(150, 600), () => letClientRead().then(() => response.end('more')));
    const { bytes, error } = await download([file(STRONG, { dropAfter: 300 }), overlong]);
    expect(error.code).toBe('ERR_DOWNLOAD_CHANGED');
    expect(bytes).toEqual(FILE.subarray(0, 600));
  });

  test("a mirror's part that doesn't agree is a failed attempt, and the first server gets its retry", async () => {
    const mirror = await startServer([file({ etag: '"other"' })]);
    const { bytes } = await download([file(STRONG, { dropAfter: 300 }), 503, file(STRONG)], {
      use: (url) => [failover([url, mirror.url])],
    });
    expect(mirror.requests).toHaveLength(1);
    expect(bytes).toEqual(FILE);
  });

  test('a server that stays silent ends it with a timeout, and not a cancel', async () => {
    useTickingClock();
    const { error } = await download([file(STRONG, { dropAfter: 300 }), passTimeout], {
      stallTimeout: LONG_TIMEOUT,
      retries: 1,
    });
    expect(axios.isCancel(error)).toBe(false);
    expect(error.message).toMatch(/timeout/i);
  });

  test("a resumed request has the token of whoever made the call, and not the reader's", async () => {
    const user = new AsyncLocalStorage();
    const use = (url) => [refreshAuth({ token: () => user.getStore(), refresh() {}, origins: [url] })];
    const { body, requests } = await user.run('caller', () =>
      open([file(STRONG, { dropAfter: 600 })], { use }),
    );
    await user.run('reader', () => buffer(body));
    expect(requests.map(({ headers }) => headers.authorization)).toEqual(Array(3).fill('Bearer caller'));
  });

  test('it is not resumed as another account', async () => {
    let user = 'ada';
    const use = (url) => [refreshAuth({ account: () => user, refresh() {}, origins: [url] })];
    const { body, requests } = await open([file(STRONG, { dropAfter: 300 })], { use });
    user = 'bob';
    expect((await readAll(body)).error.code).toBe('ERR_ACCOUNT_CHANGED');
    expect(requests).toHaveLength(1);
  });

  test('with failover it goes on where it began, and moves when that brings nothing new', async () => {
    const backup = await startServer([file(STRONG, { dropAfter: 300 }), file(STRONG, { dropAfter: 0 })]);
    const { bytes, ranges } = await download([503, file(STRONG)], {
      use: (url) => [failover([url, backup.url])],
    });
    expect(bytes).toEqual(FILE);
    expect(ranges()).toEqual([undefined, 'bytes=150-']);
    expect(backup.requests).toHaveLength(2);
  });

  test('an abort reaches a stream whose reader has paused', async () => {
    const controller = new AbortController();
    const { body } = await open([file(STRONG, { stallAfter: 300 })], {}, { signal: controller.signal });
    const reader = body.getReader?.();
    await (reader?.read() ?? once(body, 'readable'));
    const failed = rejection(reader?.closed ?? finished(body));
    controller.abort();
    expect((await failed).name).toMatch(/^(Abort|Canceled)Error$/);
  });

  test('an interruption before the first byte, or after the last, is no trouble', async () => {
    const early = await download([file(STRONG, { dropAfter: 0 }), file(STRONG)]);
    const late = await download([
      file(STRONG, { dropAfter: 300 }),
      file({ ...STRONG, 'content-length': undefined }, { dropAfter: 850 }),
    ]);
    expect(early.bytes).toEqual(FILE);
    expect(early.ranges()).toEqual([undefined, undefined]);
    expect(late.bytes).toEqual(FILE);
    expect(late.error).toBeUndefined();
    expect(late.requests).toHaveLength(2);
  });

  test('silence is a stall, before the headers too, and the stalled connection is closed', async () => {
    useTickingClock();
    const onRetry = jest.fn();
    const steps = [file(STRONG, { stallAfter: 300, onStall: passTimeout }), passTimeout, file(STRONG)];
    const { bytes, requests } = await download(steps, { stallTimeout: LONG_TIMEOUT, onRetry });
    expect(bytes).toEqual(FILE);
    expect(onRetry.mock.calls).toMatchObject([
      [{ attempt: 1, code: 'TimeoutError' }],
      // Before the headers, a stall is a timeout of the attempt, for which axios has a code of its own.
      [{ attempt: 2, code: name.includes('axios') ? 'ECONNABORTED' : 'TimeoutError' }],
    ]);
    await until(() => requests.every(({ closed }) => closed));
  });

  test('a reader that pauses is no stall, resuming waits for it, and the deadline no longer applies', async () => {
    useTickingClock();
    const { body, requests } = await open([file(STRONG, { dropAfter: 300 }), file(STRONG)], {
      stallTimeout: LONG_TIMEOUT,
      deadline: 2 * LONG_TIMEOUT,
    });
    await until(() => requests[0].closed);
    await letClientRead();
    jest.advanceTimersByTime(3 * LONG_TIMEOUT);
    // A request that was sent by mistake needs time to arrive.
    await sleep(30);
    expect(requests).toHaveLength(1);
    expect(await buffer(body)).toEqual(FILE);
  });

  test('a resumed request has fresh credentials', async () => {
    let token = 'old';
    const use = (url) => [
      refreshAuth({ token: () => token, refresh: () => (token = 'new'), origins: [url] }),
    ];
    const { bytes, requests } = await download([file(STRONG, { dropAfter: 300 }), 401, file(STRONG)], {
      use,
    });
    expect(bytes).toEqual(FILE);
    expect(requests[2].headers).toMatchObject({ authorization: 'Bearer new', range: 'bytes=150-' });
  });

  describe.each([
    { name: 'the first response', steps: [file(STRONG, { stallAfter: 300 })], options: {}, retries: 0 },
    { name: 'the wait', steps: [file(STRONG, { dropAfter: 300 })], options: { delay: 60_000 }, retries: 1 },
    { name: 'a resumed request', steps: [file(STRONG, { dropAfter: 300 }), stall], options: {}, retries: 1 },
    {
      name: 'a resumed response',
      steps: [file(STRONG, { dropAfter: 300 }), file(STRONG, { stallAfter: 100 })],
      options: {},
      retries: 1,
    },
  ])('during $name', ({ steps, options, retries }) => {
    test.each(['an abort', 'closing the stream'])('%s ends it all', async (how) => {
      const controller = new AbortController();
      const onRetry = jest.fn();
      const { body, requests } = await open(steps, { ...options, onRetry }, { signal: controller.signal });
      const reader = body.getReader?.();
      const pull = async () => (await reader.read()).done || pull();
      const reading = Promise.allSettled([reader ? pull() : buffer(body)]);
      await until(() => requests.length === steps.length && onRetry.mock.calls.length === retries);
      await letClientRead();
      if (how === 'an abort') controller.abort();
      else await (reader?.cancel() ?? body.destroy());
      const [{ status }] = await reading;
      await until(() => requests.every(({ closed }) => closed));
      await sleep(30);
      expect(status).toBe(reader && how !== 'an abort' ? 'fulfilled' : 'rejected');
      expect(requests).toHaveLength(steps.length);
      // Node's fetch leaves a listener of its own, which is named "abort".
      expect(getEventListeners(controller.signal, 'abort').filter(({ name }) => name !== 'abort')).toEqual(
        [],
      );
    });
  });

  test.each([
    {
      name: 'an event stream',
      headers: { ...STRONG, 'content-type': 'Text/Event-Stream; charset=utf-8' },
      request: {},
    },
    { name: 'a response that may be a live feed', headers: { 'content-length': undefined }, request: {} },
    { name: 'the answer to a PUT', headers: STRONG, request: { method: 'PUT' } },
  ])('$name is left alone', async ({ headers, request }) => {
    const { error, requests } = await download([file(headers, { dropAfter: 300 })], {}, request);
    expect(error.message).toEqual(expect.any(String));
    expect(requests).toHaveLength(1);
  });

  test.each([
    [{}, undefined],
    [{ 'accept-ranges': 'bytes' }, 'bytes=150-'],
  ])(
    'across origins, where a coding may be hidden, a response with %j gets the range %s',
    async (headers, range) => {
      stubGlobal('location', { href: 'https://app.test/' });
      const { bytes, ranges } = await download([
        file({ ...STRONG, ...headers }, { dropAfter: 300 }),
        file(STRONG),
      ]);
      expect(bytes).toEqual(FILE);
      expect(ranges()[1]).toBe(range);
    },
  );

  test('a reader that stops holds the server back', async () => {
    let written = 0;
    const chunk = Buffer.alloc(2 ** 16);
    const flood = (response) => {
      const write = () => {
        written += chunk.length;
        response.write(chunk, (error) => error || write());
      };
      response.writeHead(200, STRONG).write(chunk, write);
    };
    const { body } = await open([flood]);
    const chunks = body[Symbol.asyncIterator]();
    await chunks.next();
    await until(async () => {
      const before = written;
      await sleep(100);
      await letClientRead();
      return written === before;
    }, 'the server to be held back');
    expect(written).toBeLessThan(50 * 2 ** 20);
    await chunks.return();
  });
});

describe('with axios', () => {
  async function get(steps, config, before) {
    const { url, requests } = await startServer(steps);
    const api = axios.create({ responseType: 'stream', ...config });
    before?.(api);
    attachRetry(api, { delay: 0, use: [resumeDownloads()] });
    api.interceptors.request.use((config) => config);
    return { response: await api.get(url, { params: { id: 7 } }), requests };
  }
  const droppedOnce = [file(STRONG, { dropAfter: 300 }), file(STRONG)];
  const onResponse = (handler) => (api) => api.interceptors.response.use(handler);

  test('a resumed request is the same request, through the per-attempt interceptors', async () => {
    const prefix = (api) =>
      api.interceptors.request.use((config) => ({ ...config, url: `${config.url}/v1` }));
    const { response, requests } = await get(
      droppedOnce,
      { validateStatus: (status) => status === 200 },
      prefix,
    );
    expect(await buffer(response.data)).toEqual(FILE);
    expect(requests.map(({ url }) => url)).toEqual(['/v1?id=7', '/v1?id=7']);
    expect(response.status).toBe(200);
    expect(response.data.headers.etag).toBe('"v1"');
    expect(response.config.retryState.attempts).toBe(2);
  });

  test('an interceptor may deliver the stream itself', async () => {
    const unwrap = onResponse(({ data }) => data);
    const { response: stream } = await get(droppedOnce, {}, unwrap);
    expect(await buffer(stream)).toEqual(FILE);
  });

  test('a stream that an interceptor has replaced, or has begun to read, is left alone', async () => {
    const replacement = new PassThrough();
    const replace = onResponse((response) => ({ ...response, data: replacement }));
    expect((await get(droppedOnce, {}, replace)).response.data).toBe(replacement);
    const decode = onResponse((response) => {
      response.data.setEncoding('hex');
      return response;
    });
    const { response } = await get(droppedOnce, {}, decode);
    expect((await rejection(buffer(response.data))).message).toBe('aborted');
  });

  test.each([
    ['http', STRONG],
    ['fetch', STRONG],
    ['http', WEAK],
  ])('on the %s adapter, under %j, onDownloadProgress counts each byte once', async (adapter, headers) => {
    const events = [];
    const steps = [
      reply(503, {}, 'x'.repeat(2000)),
      file(headers, { dropAfter: 300 }),
      503,
      file(headers, { dropAfter: 600 }),
      file(headers),
    ];
    const { response } = await get(steps, { adapter, onDownloadProgress: (event) => events.push(event) });
    await buffer(response.data);
    await until(() => events.at(-1)?.progress === 1);
    let sum = 0;
    for (const { bytes, loaded, total } of events) {
      sum += bytes;
      expect(bytes).toBeGreaterThan(0);
      expect(loaded).toBe(sum);
      expect(total).toBe(1000);
    }
  });

  test('a download that fails under pipe raises no error event that nobody hears', async () => {
    const { response } = await get([file(STRONG, { dropAfter: 300 }), 404]);
    const output = response.data.pipe(new PassThrough()).resume();
    await until(() => response.data.closed);
    expect(response.data.errored.status).toBe(404);
    expect(output.writableEnded).toBe(false);
  });

  describe.each([
    ['its connection closes', (_, connection) => connection.close()],
    ['its stream ends early', (stream) => stream.destroy()],
  ])('over HTTP/2, a gzipped file arrives whole if %s', (_, fault) => {
    const text = Buffer.from(randomBytes(20_000).toString('hex'));
    const packed = gzipSync(text);
    const headers = { ...STRONG, 'content-encoding': 'gzip', 'content-length': packed.length };

    test.each([{}, { maxContentLength: 1e6, onDownloadProgress() {} }])('with %j', async (config) => {
      const { url, requests } = await startHttp2Server([
        partly(packed.subarray(0, -5000), headers, fault),
        whole(packed, headers),
      ]);
      // Now and then Node closes an HTTP/2 stream with no `end`, and its decoder waits. The stall timeout covers that.
      const send = axiosClient(
        { delay: 0, use: [resumeDownloads({ stallTimeout: 5000 })] },
        { httpVersion: 2, responseType: 'stream', ...config },
      );
      expect((await buffer((await send(url)).body)).equals(text)).toBe(true);
      expect(requests.map(({ headers }) => headers.range)).toEqual([undefined, undefined]);
    });
  });

  test('maxContentLength holds for the whole, however it is interrupted', async () => {
    const { response } = await get([file(STRONG, { dropAfter: 600 }), file(STRONG)], {
      maxContentLength: 999,
    });
    expect((await rejection(buffer(response.data))).message).toBe('maxContentLength size of 999 exceeded');
  });
});

test("wrapFetch's response keeps its URL, and its readers resume too", async () => {
  const content = Buffer.from(JSON.stringify({ text: 'x'.repeat(999) }));
  const { url } = await startServer([file(STRONG, { content, dropAfter: 300 }), file(STRONG, { content })]);
  const response = await wrapFetch(fetch, { delay: 0, use: [resumeDownloads()] })(url);
  expect(response.url).toBe(`${url}/`);
  expect(response.type).toBe('basic');
  expect((await response.json()).text).toHaveLength(999);
});

test.each([new TypeError('Error in input stream'), new DOMException('', 'AbortError')])(
  '%s, from a body, is an interruption',
  async (error) => {
    const { url } = await startServer([file(STRONG)]);
    const body = new ReadableStream({ pull: (controller) => controller.error(error) });
    const first = [new Response(body, { headers: STRONG })];
    const send = wrapFetch(async (...request) => first.pop() ?? fetch(...request), {
      delay: 0,
      use: [resumeDownloads()],
    });
    expect(await buffer((await send(url)).body)).toEqual(FILE);
  },
);

test('the hash depends on every byte, and not on how the bytes are split', () => {
  function hashOf(bytes, size) {
    const hash = new RunningHash();
    for (let start = 0; start < bytes.length; start += size) hash.add(bytes.subarray(start, start + size));
    return hash;
  }
  const size = fc.integer({ min: 1, max: 40 });
  const property = fc.property(
    fc.uint8Array({ minLength: 1, size: 'medium' }),
    size,
    size,
    fc.nat(),
    (bytes, one, other, place) => {
      const changed = bytes.slice();
      changed[place % bytes.length] ^= 128;
      expect(hashOf(bytes, one).equals(hashOf(bytes, other))).toBe(true);
      expect(hashOf(bytes, one).equals(hashOf(changed, other))).toBe(false);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});
