import { randomBytes } from 'node:crypto';
import http2 from 'node:http2';
import { gzipSync } from 'node:zlib';
import axios from 'axios';
import { attachRetry } from '../../src';
import { LONG_TIMEOUT, rejection } from '../support/clock';
import { partly, startHttp2Server, whole } from '../support/http2';
import { stopReason } from '../support/scripted';

async function setUp(steps, config) {
  const { url, requests } = await startHttp2Server(steps);
  const api = axios.create({ baseURL: url, httpVersion: 2, ...config });
  attachRetry(api, { delay: 0 });
  return { api, requests };
}

const BODY = '{"text":"all of it"}';
const LENGTH = { 'content-length': BODY.length };
const closeConnection = (_, connection) => connection.close();

describe.each([
  ['as JSON', {}],
  ['as bytes', { responseType: 'arraybuffer' }],
  ['by a transform that throws', { transformResponse: (text) => JSON.parse(text) }],
])('a body that is read %s', (_, config) => {
  test.each([
    { name: 'the connection closes', headers: LENGTH, fault: closeConnection },
    { name: 'the connection closes, with no length given', headers: {}, fault: closeConnection },
    { name: 'the server destroys the session', headers: {}, fault: (stream) => stream.session.destroy() },
    { name: 'the server destroys the stream', headers: LENGTH, fault: (stream) => stream.destroy() },
  ])('is retried when $name', async ({ headers, fault }) => {
    const { api } = await setUp([partly('{"text"', headers, fault), whole(BODY)], config);
    const { data } = await api.get('/');
    expect(Buffer.isBuffer(data) ? JSON.parse(data) : data).toEqual({ text: 'all of it' });
  });
});

describe.each([
  { name: 'a plain body', encode: Buffer.from, headers: {}, config: {} },
  { name: 'gzip', encode: gzipSync, headers: { 'content-encoding': 'gzip' }, config: {} },
  { name: 'onDownloadProgress', encode: Buffer.from, headers: {}, config: { onDownloadProgress() {} } },
  { name: 'maxRate', encode: Buffer.from, headers: {}, config: { maxRate: 1e9 } },
])('with $name, a body of many frames', ({ encode, headers, config }) => {
  const text = randomBytes(100_000).toString('hex');
  const bytes = encode(text);
  const half = bytes.subarray(0, bytes.length / 2);

  test.each([
    { name: 'an error', fault: (stream) => stream.destroy(new Error('Failed')) },
    { name: 'no error', fault: (stream) => stream.destroy() },
  ])('that is reset halfway with $name is retried', async ({ fault }) => {
    const steps = [
      partly(half, { 'content-length': bytes.length, ...headers }, fault),
      whole(bytes, headers),
    ];
    const { api, requests } = await setUp(steps, config);
    const { data } = await api.get('/');
    expect(data).toBe(text);
    expect(requests).toHaveLength(2);
  });

  test('that is whole is fetched once', async () => {
    const { api, requests } = await setUp([whole(bytes, headers)], config);
    await api.get('/');
    expect(requests).toHaveLength(1);
  });
});

test("the caller's onDownloadProgress hears of every byte, and is what the response's config has", async () => {
  const onDownloadProgress = jest.fn();
  const { api } = await setUp([whole(BODY)], { onDownloadProgress });
  const { config } = await api.get('/');
  expect(onDownloadProgress).toHaveBeenLastCalledWith(expect.objectContaining({ loaded: BODY.length }));
  expect(config.onDownloadProgress).toBe(onDownloadProgress);
});

test('the answer to a POST that is truncated is an error, as over HTTP/1.1', async () => {
  const { api } = await setUp([partly('{"text"', LENGTH, closeConnection)]);
  const error = await rejection(api.post('/'));
  expect(error.code).toBe('ERR_BAD_RESPONSE');
  expect(stopReason(error)).toBe('not-idempotent');
  expect(error.response.status).toBe(200);
});

test.each([
  {
    name: 'gzip that is longer than its text',
    step: whole(gzipSync('a'), { 'content-encoding': 'gzip' }),
    config: {},
  },
  { name: 'a text with a byte order mark', step: whole(Buffer.from('\uFEFFa')), config: {} },
  {
    name: 'a text in another encoding',
    step: whole(Buffer.from('abcdefgh', 'utf16le')),
    config: { responseEncoding: 'utf16le' },
  },
  { name: 'the answer to a HEAD', step: (stream) => stream.respond(LENGTH), config: { method: 'head' } },
  {
    name: 'a 304',
    step: (stream) => stream.respond({ ':status': 304, ...LENGTH }),
    config: { validateStatus: null },
  },
])('$name is whole', async ({ step, config }) => {
  const { api, requests } = await setUp([step]);
  await api.request({ url: '/', ...config });
  expect(requests).toHaveLength(1);
});

/**
 * Over HTTP/2, axios's timeout is Node's own timer on the stream, which no fake clock reaches. This gives a function
 * that shortens that timer to 1 ms for every stream of the client's first session, now and later.
 */
function spyOnFirstSession() {
  const streams = [];
  let isExpired = false;
  const shortenTimers = () => streams.forEach((stream) => stream.setTimeout(1));
  const { connect } = http2;
  jest.spyOn(http2, 'connect').mockImplementationOnce((...parameters) => {
    const session = connect(...parameters);
    const request = session.request.bind(session);
    session.request = (...parameters) => {
      const stream = request(...parameters);
      streams.push(stream);
      // axios sets its timer after this returns.
      if (isExpired) setImmediate(shortenTimers);
      return stream;
    };
    return session;
  });
  return () => {
    isExpired = true;
    shortenTimers();
  };
}

test.each([
  ['before the headers', (fault) => fault],
  ['in the body', (fault) => partly('{"text"', LENGTH, fault)],
])('after a session falls silent %s, the retry and later calls get a new connection', async (_, stepWith) => {
  const timeOutFirstSession = spyOnFirstSession();
  const fallSilent = (_, connection) => {
    connection.fallSilent();
    timeOutFirstSession();
  };
  const { api } = await setUp([stepWith(fallSilent), whole(BODY)], { timeout: LONG_TIMEOUT });
  expect((await api.get('/')).config.retryState.attempts).toBe(2);
  await api.get('/');
  expect((await api.get('/')).config.retryState.attempts).toBe(1);
});
