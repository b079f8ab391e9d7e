// What a failure without a status says: whether it may pass, and whether the request can have reached a server.
import { readCauses, readError, type ErrorFacts } from '../core/errors.js';
import { shapeOf } from '../core/values.js';

const startsWithAny = (text: string, starts: readonly string[]) =>
  starts.some((start) => text.startsWith(start));

const mentionsAny = (message: string, phrases: readonly string[]) =>
  phrases.some((phrase) => message.toLowerCase().includes(phrase));

/** How the codes of network failures begin. */
const NETWORK_CODES = [
  // Node's sockets and DNS
  ...['ECONN', 'ENET', 'EHOST', 'EAI_', 'EPIPE', 'ETIMEDOUT', 'ETIMEOUT', 'ENOTFOUND', 'EADDRNOTAVAIL'],
  // Node's fetch
  ...['UND_ERR_SOCKET', 'UND_ERR_CONNECT_TIMEOUT', 'UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT'],
  // axios
  'ERR_NETWORK',
  // Bun
  ...['Connection', 'FailedToOpenSocket'],
];

/** How fetch's messages begin for a network failure, where it gives no code. */
const NETWORK_MESSAGES = [
  // Node
  ...['fetch failed', 'terminated'],
  // Chromium, Firefox and React Native
  ...['failed to fetch', 'network error', 'networkerror', 'network request'],
  // Safari
  ...['load failed', 'network connection', 'the network connection', 'the internet connection'],
  // Deno
  ...['error sending', 'error reading'],
  // Bun
  ...['unable to connect', 'the socket connection was closed'],
];

/** How the codes begin of failures that no retry can mend. */
const PERMANENT_CODES = [
  // Certificates, besides the codes that have CERT or CRL in them
  ...['UNABLE_TO_', 'INVALID_CA', 'INVALID_PURPOSE', 'PATH_LENGTH', 'HOSTNAME_MISMATCH', 'ERR_OSSL'],
  // Redirect loops and size limits
  ...['ERR_FR_', 'TooManyRedirects', 'HPE_HEADER_OVERFLOW', 'UND_ERR_HEADERS_OVERFLOW'],
  // Bad URLs, headers, bodies and options
  ...['ERR_INVALID_', 'ERR_BAD_OPTION', 'ERR_BAD_REQUEST', 'ERR_NOT_SUPPORT', 'ERR_UNESCAPED'],
  ...['ERR_HTTP_INVALID', 'ERR_FORM_DATA', 'UND_ERR_INVALID', 'UND_ERR_NOT_SUPP', 'UND_ERR_REQ_'],
  // A test's mock that has no answer for the request
  ...['ERR_NOCK_NO_MATCH', 'UND_MOCK_ERR_MOCK_NOT_MATCHED'],
];

/** The same, where only the message tells. */
const PERMANENT_PHRASES = [
  ...['redirect count', 'unexpected redirect', 'unknown scheme', 'bad port', 'invalid peer cert'],
  // The two sides have no TLS version or cipher in common, or the server doesn't speak TLS
  ...['wrong version number', 'unsupported protocol', 'alert protocol version', 'alert handshake failure'],
  ...['nock: no match', 'nock: disallowed net connect'],
];

/** Older axios reports a body cut short as a `maxContentLength` of -1, so the digit matters. */
const TOO_LARGE = /maxContentLength size of \d/;

/** How undici, Node's own agents and the `tunnel` package word a proxy's refusal to open a tunnel. */
const TUNNEL_REFUSED =
  /^(?:Proxy response \(|Failed to establish tunnel.*?HTTP\/1\.[01] |tunneling socket .*statusCode=)(\d{3})/;

const PROXY_AUTHENTICATION_REQUIRED = '407';

export const hasNetworkCode = ({ code }: ErrorFacts): boolean => startsWithAny(code, NETWORK_CODES);

export const isNetworkFailure = (error: unknown): boolean =>
  readCauses(error).some(
    (cause) => hasNetworkCode(cause) || startsWithAny(cause.message.toLowerCase(), NETWORK_MESSAGES),
  );

/** Goes by name, since `instanceof` fails across realms. */
export function isProgrammingError(error: unknown): boolean {
  const { name } = readError(error);
  if (name === 'TypeError') return !isNetworkFailure(error);
  return ['ReferenceError', 'SyntaxError', 'RangeError'].includes(name);
}

function isPermanentCause({ code, message, syscall }: ErrorFacts): boolean {
  return (
    startsWithAny(code, PERMANENT_CODES) ||
    /CERT|CRL/.test(code) ||
    mentionsAny(message, PERMANENT_PHRASES) ||
    TOO_LARGE.test(message) ||
    TUNNEL_REFUSED.exec(message)?.[1] === PROXY_AUTHENTICATION_REQUIRED ||
    // The file behind the body can't be read.
    syscall === 'open'
  );
}

export const hasPermanentCause = (error: unknown): boolean => readCauses(error).some(isPermanentCause);

/** Whether a failure without a status could pass by itself. One that we can't identify could. */
export const isTransientTransport = (error: unknown): boolean =>
  !isProgrammingError(error) && !hasPermanentCause(error);

const NEVER_CONNECTED_CODES = [
  ...['ECONNREFUSED', 'UND_ERR_CONNECT_TIMEOUT', 'ERR_TLS_HANDSHAKE_TIMEOUT'],
  // DNS. `ETIMEOUT` is a query that timed out; a socket's timeout is spelt `ETIMEDOUT`.
  ...['ENOTFOUND', 'EAI_AGAIN', 'ETIMEOUT', 'ESERVFAIL'],
];

const NEVER_CONNECTED_PHRASES = [
  'before secure tls connection was established',
  // HTTP/2 guarantees that a refused stream was not processed.
  'nghttp2_refused_stream',
  // https-proxy-agent and socks-proxy-agent
  ...['before receiving connect response', 'socks5 proxy rejected connection'],
];

function failedToConnect({ errors, syscall, code, message }: ErrorFacts): boolean {
  // Node tries each address of a host, and reports all the failures together.
  if (errors) return errors.length > 0 && errors.map(readError).every(failedToConnect);
  return (
    /^(connect$|getaddrinfo$|query[A-Z])/.test(syscall) ||
    NEVER_CONNECTED_CODES.includes(code) ||
    mentionsAny(message, NEVER_CONNECTED_PHRASES) ||
    TUNNEL_REFUSED.test(message)
  );
}

/**
 * Whether a failure to connect is the only thing that happened to a request. We know that of Node alone. Deno
 * resends a request by itself when a reused socket dies, and then reports that the second try was refused.
 */
export function isConnectionHistoryKnown(): boolean {
  const { process } = shapeOf<'process'>(globalThis);
  const { node, deno, bun } = shapeOf<'node' | 'deno' | 'bun'>(shapeOf<'versions'>(process).versions);
  return node !== undefined && deno === undefined && bun === undefined;
}

/** Whether the last hop never reached a server. It says nothing of the hops before a redirect. */
export const neverConnected = (error: unknown): boolean =>
  isConnectionHistoryKnown() &&
  // A wrapper copies the code of the first address alone, so a list of failures outranks it.
  readCauses(error).some((cause) => !readError(cause.cause).errors && failedToConnect(cause));

/** Whether a status says that the last hop was turned away unprocessed. */
export const isRefusal = (status: number): boolean => status >= 400 && status < 500 && status !== 408;
