// Real failures on real sockets. This file must not load nock, whose errors differ from the real ones.
import { createReadStream } from 'node:fs';
import http from 'node:http';
import http2 from 'node:http2';
import https from 'node:https';
import { gzipSync } from 'node:zlib';
import axios from 'axios';
import nodeFetch, { Request as NodeFetchRequest, Response as NodeFetchResponse } from 'node-fetch';
import selfsigned from 'selfsigned';
import { attachRetry } from '../../src';
import { letClientRead, LONG_TIMEOUT, passTimeout, rejection, useTickingClock } from '../support/clock';
import { errorWith } from '../support/scripted';
import { freePort, hangUp, listen, reply, reset, stall, startServer, truncate } from '../support/server';

/** Makes a call with one retry to spare, and tells why it stopped, or 'recovered'. */
async function outcomeOf(config, options) {
  const api = axios.create();
  let reason = 'recovered';
  attachRetry(api, { delay: 0, retries: 1, onGiveUp: (event) => (reason = event.reason), ...options });
  await api.request(config).catch(stall);
  return reason;
}

const nowhere = async () => `http://127.0.0.1:${await freePort()}`;
const resetInBody = (response) =>
  response
    .writeHead(200, { 'content-length': 100 })
    .write('part', () => letClientRead().then(() => reset(response)));
const truncateGzip = (response) =>
  response
    .writeHead(200, { 'content-encoding': 'gzip' })
    .write(gzipSync('abc').subarray(0, 12), () => hangUp(response));

describe.each(['http', 'fetch'])('on the %s adapter', (adapter) => {
  describe.each([
    { name: 'a reset', fault: reset },
    { name: 'a hang-up', fault: hangUp },
    { name: 'a timeout', fault: passTimeout, config: { timeout: LONG_TIMEOUT } },
    { name: 'a truncated body', fault: truncate },
    { name: 'a reset in the body', fault: resetInBody },
    { name: 'a truncated compressed body', fault: truncateGzip },
  ])('after $name', ({ fault, config = {} }) => {
    beforeEach(useTickingClock);

    test('a GET is retried', async () => {
      const { url } = await startServer([fault, 200]);
      expect(await outcomeOf({ url, adapter, ...config })).toBe('recovered');
    });

    test('a POST is not', async () => {
      const { url, requests } = await startServer([fault, 200]);
      expect(await outcomeOf({ url, adapter, method: 'post', ...config })).toBe('not-idempotent');
      expect(requests).toHaveLength(1);
    });
  });

  const strictJson = { responseType: 'json', transitional: { silentJSONParsing: false } };
  const throwing = () => {
    throw new Error('ours');
  };
  test.each([
    { name: 'a redirect loop', step: reply(302, { location: '/' }), config: {} },
    {
      name: 'a response that is too large',
      step: reply(200, {}, 'x'.repeat(99)),
      config: { maxContentLength: 9 },
    },
    {
      name: 'a body that is too large',
      step: 200,
      config: { method: 'put', data: 'x'.repeat(99), maxBodyLength: 9 },
    },
    { name: 'JSON that does not parse', step: 200, config: strictJson },
    { name: 'a transformResponse that throws', step: 200, config: { transformResponse: throwing } },
    { name: 'a transformRequest that throws', step: 200, config: { transformRequest: throwing } },
    { name: 'a malformed URL', step: 200, config: { url: 'http://[' } },
    { name: 'a relative URL', step: 200, config: { url: '/items' } },
    { name: 'an unknown scheme', step: 200, config: { url: 'gopher://127.0.0.1' } },
    { name: 'an unknown adapter', step: 200, config: { adapter: 'pigeon' } },
    { name: 'a bad header name', step: 200, config: { headers: { 'a b': 'c' } } },
  ])('$name is permanent', async ({ step, config }) => {
    const { url } = await startServer([step]);
    expect(await outcomeOf({ url, adapter, ...config })).toBe('not-retryable');
  });

  test('an error page that is not the JSON asked for is classified by its status', async () => {
    const { url } = await startServer([503, reply(200, {}, '{}')]);
    expect(await outcomeOf({ url, adapter, ...strictJson })).toBe('recovered');
  });

  test('a self-signed certificate is permanent', async () => {
    const pems = await selfsigned.generate([{ name: 'commonName', value: 'localhost' }], {
      keyType: 'ec',
      algorithm: 'sha256',
    });
    const { port } = await listen(https.createServer({ key: pems.private, cert: pems.cert }));
    expect(await outcomeOf({ url: `https://127.0.0.1:${port}`, adapter })).toBe('not-retryable');
  });

  test('https to a plain http port is permanent', async () => {
    const { port } = await startServer([200]);
    expect(await outcomeOf({ url: `https://127.0.0.1:${port}`, adapter })).toBe('not-retryable');
  });

  test.each([
    ['refuses', nowhere],
    ['answers 429', async () => (await startServer([429])).url],
  ])('a POST is not repeated when the target of its redirect %s', async (_, target) => {
    const { url, requests } = await startServer([reply(307, { location: await target() })]);
    expect(await outcomeOf({ url, adapter, method: 'post' })).toBe('not-idempotent');
    expect(requests).toHaveLength(1);
  });
});

test.each([
  [{ adapter: 'http' }, 'retries-exhausted'],
  [{ adapter: axios.getAdapter('http') }, 'retries-exhausted'],
  [{ adapter: 'http', maxRedirects: 0 }, 'retries-exhausted'],
  [{ adapter: 'http', transport: http }, 'not-idempotent'],
  [{ adapter: 'fetch' }, 'not-idempotent'],
  [{ adapter: 'fetch', maxRedirects: 0 }, 'retries-exhausted'],
  [{ adapter: 'fetch', fetchOptions: { redirect: 'error' } }, 'retries-exhausted'],
])(
  'a POST whose connection is refused or that gets a 429 is repeated only if no redirect can hide: case %#',
  async (config, reason) => {
    expect(await outcomeOf({ url: await nowhere(), method: 'post', ...config })).toBe(reason);
    expect(await outcomeOf({ url: (await startServer([429])).url, method: 'post', ...config })).toBe(reason);
  },
);

test("a custom adapter's failure to connect proves nothing, since it may have tried elsewhere first", async () => {
  const wrapped = (config) => axios.getAdapter('http')(config);
  for (const adapter of [wrapped, [wrapped, 'http']]) {
    expect(await outcomeOf({ url: await nowhere(), method: 'post', adapter })).toBe('not-idempotent');
  }
});

test.each(['http', 'fetch'])(
  'a 429 through a custom adapter over the %s one counts as not applied only for the same request',
  async (name) => {
    const direct = (config) => axios.getAdapter(name)({ ...config, maxRedirects: name === 'fetch' ? 0 : 5 });
    const { url } = await startServer([429]);
    const reasons = [];
    for (const hop of [{}, { method: 'get' }, { url: `${url}/receipt` }]) {
      reasons.push(
        await outcomeOf({ url, method: 'post', adapter: (config) => direct({ ...config, ...hop }) }),
      );
    }
    expect(reasons).toEqual(['retries-exhausted', 'not-idempotent', 'not-idempotent']);
  },
);

test.each([
  [errorWith({ code: 'ECONNRESET' }), 'retries-exhausted'],
  [errorWith({}), 'not-retryable'],
  [undefined, 'not-retryable'],
])(
  "a custom adapter's bare error is transient only if it names a network failure: %p",
  async (error, reason) => {
    expect(await outcomeOf({ url: '/', adapter: () => Promise.reject(error) })).toBe(reason);
  },
);

test.each([{ code: 'ENOTFOUND' }, { code: 'EAI_AGAIN' }, { code: 'EAI_FAIL', syscall: 'getaddrinfo' }])(
  'a POST is repeated after the DNS failure %j',
  async (failure) => {
    const { port, requests } = await startServer([201]);
    const lookup = jest.fn(async () => ['127.0.0.1', 4]).mockRejectedValueOnce(errorWith(failure));
    const viaCallback = (host, _, done) => lookup().then((address) => done(null, ...address), done);
    expect(await outcomeOf({ url: `http://shop.test:${port}`, method: 'post', lookup: viaCallback })).toBe(
      'recovered',
    );
    expect(requests).toHaveLength(1);
  },
);

test('a POST is repeated when every address of its host refuses', async () => {
  const lookup = (host, _, done) => done(null, ['127.0.0.1', '127.0.0.2']);
  expect(await outcomeOf({ url: `http://shop.test:${await freePort()}`, method: 'post', lookup })).toBe(
    'retries-exhausted',
  );
});

test.each([
  ['REFUSED_STREAM', 'recovered'],
  ['INTERNAL_ERROR', 'not-idempotent'],
])('a POST whose HTTP/2 stream ends with %s is %s', async (code, reason) => {
  let streams = 0;
  const server = http2.createServer().on('stream', (stream) => {
    stream.on('error', stall);
    if ((streams += 1) === 1) stream.close(http2.constants[`NGHTTP2_${code}`]);
    else stream.respond({ ':status': 201 }, { endStream: true });
  });
  const { url } = await listen(server);
  expect(await outcomeOf({ url, method: 'post', httpVersion: 2, http2Options: { sessionTimeout: 50 } })).toBe(
    reason,
  );
});

test.each([
  { name: 'no signal', config: {} },
  { name: 'a signal', config: { signal: new AbortController().signal } },
  { name: 'a body', config: { method: 'put', data: 'order' } },
])("a request with $name is retried through node-fetch's fetch and Request in env", async ({ config }) => {
  const { url, bodies } = await startServer([503, reset, 200]);
  const env = { fetch: nodeFetch, Request: NodeFetchRequest, Response: NodeFetchResponse };
  expect(await outcomeOf({ url, adapter: 'fetch', env, ...config }, { retries: 2 })).toBe('recovered');
  expect(bodies()).toEqual(Array(3).fill(config.data ?? ''));
});

test('a file that cannot be opened is permanent, even with body()', async () => {
  const { url } = await startServer([200]);
  const body = () => createReadStream(`${__dirname}/no-such-file`);
  expect(await outcomeOf({ url, method: 'put', retry: { body } })).toBe('not-retryable');
});

test('the last timeout is delivered as axios made it', async () => {
  const api = axios.create({ timeout: 50 });
  attachRetry(api, { delay: 0, retries: 1 });
  const error = await rejection(api.get((await startServer([stall])).url));
  expect(error).toMatchObject({ code: 'ECONNABORTED', message: 'timeout of 50ms exceeded' });
});
