import { gzipSync } from 'node:zlib';
import axios from 'axios';
import { attachRetry } from '../../src';
import { rejection } from '../support/clock';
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
    ['the connection closes', LENGTH, closeConnection],
    ['the connection closes, with no length given', {}, closeConnection],
    ['the server destroys the session', {}, (stream) => stream.session.destroy()],
    ['the server destroys the stream', LENGTH, (stream) => stream.destroy()],
  ])('is retried when %s', async (_, headers, fault) => {
    const { api } = await setUp([partly('{"text"', headers, fault), whole(BODY)], config);
    const { data } = await api.get('/');
    expect(Buffer.isBuffer(data) ? JSON.parse(data) : data).toEqual({ text: 'all of it' });
  });
});

test('the answer to a POST that is cut short is an error, as over HTTP/1.1', async () => {
  const { api } = await setUp([partly('{"text"', LENGTH, closeConnection)]);
  const error = await rejection(api.post('/'));
  expect({ code: error.code, reason: stopReason(error), status: error.response.status }).toEqual({
    code: 'ERR_BAD_RESPONSE',
    reason: 'not-idempotent',
    status: 200,
  });
});

test.each([
  ['gzip that is longer than its text', whole(gzipSync('a'), { 'content-encoding': 'gzip' }), {}],
  ['a text with a byte order mark', whole(Buffer.from('\uFEFFa')), {}],
  ['a text in another encoding', whole(Buffer.from('abcdefgh', 'utf16le')), { responseEncoding: 'utf16le' }],
  ['the answer to a HEAD', (stream) => stream.respond(LENGTH), { method: 'head' }],
  ['a 304', (stream) => stream.respond({ ':status': 304, ...LENGTH }), { validateStatus: null }],
])('%s is whole', async (_, step, config) => {
  const { api, requests } = await setUp([step]);
  await api.request({ url: '/', ...config });
  expect(requests).toHaveLength(1);
});

test.each([
  ['before the headers', (_, connection) => connection.fallSilent()],
  ['in the body', partly('{"text"', LENGTH, (_, connection) => connection.fallSilent())],
])('after a session falls silent %s, the retry and later calls get a new connection', async (_, step) => {
  const { api } = await setUp([step, whole(BODY)], { timeout: 300 });
  expect((await api.get('/')).config.retryState.attempts).toBe(2);
  await api.get('/');
  expect((await api.get('/')).config.retryState.attempts).toBe(1);
});

test('a 503 is retried on the same connection', async () => {
  const { api, requests } = await setUp([whole('', { ':status': 503 }), whole(BODY)]);
  await api.get('/');
  expect(requests.map(({ connection }) => connection)).toEqual([0, 0]);
});
