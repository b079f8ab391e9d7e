// The failures that no loopback server can produce: those of browsers, other runtimes and odd networks.
import axios from 'axios';
import { attachRetry, retry } from '../../src';
import { isTransientTransport } from '../../src/http/network-errors';
import { neverConnected } from '../../src/node/errors';
import { wasNotAppliedOnNode } from '../../src/node/not-applied';
import { stubGlobal } from '../support/cleanup';
import { fail, useFakeClock } from '../support/clock';
import { errorWith, flaky, stopReason } from '../support/scripted';

beforeEach(useFakeClock);

test.each([
  { responseURL: 'https://app.test/orders?a=1', page: undefined, reason: 'retries-exhausted' },
  {
    responseURL: 'https://app.test/orders?a=1',
    page: { location: { href: 'https://app.test/page' } },
    reason: 'retries-exhausted',
    url: '/orders#top',
  },
  {
    responseURL: 'https://app.test/v2/orders?a=1',
    page: { document: { baseURI: 'https://app.test/v2/' } },
    reason: 'retries-exhausted',
    url: 'orders',
  },
  { responseURL: 'https://app.test/orders/17', page: undefined, reason: 'not-idempotent' },
  { responseURL: '', page: undefined, reason: 'not-idempotent' },
  { responseURL: 'https://app.test/orders?a=1', page: undefined, reason: 'not-idempotent', url: '/orders' },
])(
  'a 401 from $responseURL through XMLHttpRequest, on the page $page, ends a POST with $reason',
  async ({ responseURL, page = {}, reason, url = 'https://APP.test:443/orders' }) => {
    for (const [name, value] of Object.entries(page)) stubGlobal(name, value);
    const adapter = async (config) => {
      throw new axios.AxiosError(
        '401',
        'ERR_BAD_REQUEST',
        config,
        { responseURL },
        { status: 401, headers: {}, config },
      );
    };
    const api = axios.create({ adapter, params: { a: 1 } });
    attachRetry(api, { statusCodes: [401] });
    expect(stopReason(await fail(api.post(url)))).toBe(reason);
  },
);

test.each([
  'fetch failed',
  'terminated',
  'Failed to fetch',
  'Load failed',
  'NetworkError when attempting to fetch resource.',
  'network error',
  'Network request failed',
  'The Internet connection appears to be offline.',
  'The network connection was lost.',
  'error sending request for url',
  'error reading a body from connection',
  'The socket connection was closed unexpectedly.',
  'Unable to connect. Is the computer able to access the url?',
])('the TypeError %j is a network failure', async (message) => {
  const fn = flaky(new TypeError(message), new TypeError(`x.${message} is not a function`));
  await fail(retry(fn));
  expect(fn).toHaveBeenCalledTimes(2);
});

test.each([
  ['CERT_HAS_EXPIRED', false],
  ['ERR_TLS_CERT_ALTNAME_INVALID', false],
  ['UNABLE_TO_VERIFY_LEAF_SIGNATURE', false],
  ['ERR_FR_MAX_BODY_LENGTH_EXCEEDED', false],
  ['ERR_TLS_HANDSHAKE_TIMEOUT', true],
  ['HPE_INVALID_CONSTANT', true],
  ['ENETUNREACH', true],
])('the cause %s is transient: %s', (code, transient) => {
  expect(isTransientTransport(errorWith({ cause: errorWith({ code }) }))).toBe(transient);
});

test('causes that form a cycle are classified all the same', () => {
  const error = errorWith({});
  error.cause = error;
  expect(isTransientTransport(error)).toBe(true);
  expect(neverConnected(error)).toBe(false);
});

const connect = { syscall: 'connect' };
test.each([
  [{ code: 'ETIMEDOUT', ...connect }, true],
  [{ code: 'ETIMEDOUT', syscall: 'read' }, false],
  [{ cause: { code: 'UND_ERR_CONNECT_TIMEOUT' } }, true],
  [{ code: 'ETIMEDOUT', cause: { errors: [connect, connect] } }, true],
  [{ code: 'ECONNREFUSED', cause: { errors: [connect, { syscall: 'read' }] } }, false],
  [{ cause: { errors: [] } }, false],
])('%j never connected: %s', (error, expected) => {
  expect(neverConnected(error)).toBe(expected);
});

test.each([
  { fields: { destroyed: true, socket: null, res: null }, expected: true },
  { fields: { destroyed: false, socket: null, res: null }, expected: false },
  { fields: { destroyed: true, socket: null, res: {} }, expected: false },
  { fields: { destroyed: true, socket: null }, expected: false },
  { fields: { destroyed: true, res: null }, expected: false },
  { fields: { socket: null, res: null }, expected: false },
  { fields: { socket: { destroyed: true, secureConnecting: true } }, expected: true },
  { fields: { socket: { destroyed: false, secureConnecting: true } }, expected: false },
  { fields: { socket: { destroyed: true, _pendingData: 'POST /' } }, expected: true },
  { fields: { socket: { destroyed: false, _pendingData: 'POST /' } }, expected: false },
  { fields: { destroyed: true, socket: { destroyed: true } }, expected: false },
])("a request of Node's with $fields shows that nothing was sent: $expected", ({ fields, expected }) => {
  const request = { on() {}, destroy() {}, _redirectCount: 0, ...fields };
  const exchange = { config: {}, adapter: 'http', request, error: errorWith({ code: 'ECONNABORTED' }) };
  expect(wasNotAppliedOnNode(exchange)).toBe(expected);
});

/** Why a POST ends, on an adapter that fails with a status or a code and shows this request object. */
async function reasonForPost(request, failure, responseRequest = request) {
  const adapter = async (config) => {
    const response = typeof failure === 'number' && {
      status: failure,
      headers: {},
      config,
      request: responseRequest,
    };
    throw new axios.AxiosError('failed', response ? 'ERR_BAD_REQUEST' : failure, config, request, response);
  };
  const api = axios.create({ adapter });
  attachRetry(api, { retries: 1 });
  return stopReason(await fail(api.post('https://app.test/orders')));
}

test.each([
  { name: 'XMLHttpRequest, even at its own URL', request: { responseURL: 'https://app.test/orders' } },
  { name: 'a Request that has no redirect mode', request: { url: 'https://app.test/orders' } },
  { name: 'a custom adapter that shows nothing' },
  {
    name: 'one whose response shows another URL',
    responseRequest: { responseURL: 'https://app.test/receipt' },
  },
  {
    name: 'one that has an XMLHttpRequest on its response alone',
    responseRequest: { responseURL: 'https://app.test/orders', readyState: 4 },
  },
])('a 429 through $name does not prove that a POST was not applied', async ({ request, responseRequest }) => {
  expect(await reasonForPost(request, 429, responseRequest)).toBe('not-idempotent');
});

test.each([
  { name: 'Node', versions: { node: '20' }, expected: true },
  { name: 'Deno, which resends by itself', versions: { node: '20', deno: '2' }, expected: false },
  { name: 'Bun', versions: { node: '20', bun: '1' }, expected: false },
  { name: 'a runtime that we do not know', versions: undefined, expected: false },
])('a refused connection proves that nothing was sent on $name: $expected', ({ versions, expected }) => {
  stubGlobal('process', Object.create(process, { versions: { value: versions } }));
  expect(neverConnected(errorWith({ code: 'ECONNREFUSED' }))).toBe(expected);
});

test.each([
  { message: 'Proxy response (503) !== 200 when HTTP Tunneling', transient: true, unsent: true },
  {
    message:
      'Failed to establish tunnel to a.test:443 via http://proxy.test: HTTP/1.1 407 Proxy Authentication Required',
    transient: false,
    unsent: true,
  },
  { message: 'tunneling socket could not be established, statusCode=407', transient: false, unsent: true },
  { message: 'Proxy connection ended before receiving CONNECT response', transient: true, unsent: true },
  { message: 'Socks5 proxy rejected connection - HostUnreachable', transient: true, unsent: true },
  { message: 'sslv3 alert handshake failure', transient: false, unsent: false },
  { message: 'the order mentions Proxy response (503)', transient: true, unsent: false },
])('$message is transient: $transient, and never connected: $unsent', ({ message, transient, unsent }) => {
  expect(isTransientTransport(new Error(message))).toBe(transient);
  expect(neverConnected(new Error(message))).toBe(unsent);
});
