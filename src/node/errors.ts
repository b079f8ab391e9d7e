// The errors of Node's sockets, DNS, TLS and fetch, and those of the runtimes that imitate Node.
import { readCauses, readError, type ErrorInfo } from '../core/errors.js';
import { asRecord, asString, getProperty } from '../core/values.js';
import { isNextJsControlFlow } from './next-js.js';

const startsWithAny = (text: string, starts: readonly string[]) =>
  starts.some((start) => text.startsWith(start));

const mentionsAny = (message: string, phrases: readonly string[]) =>
  phrases.some((phrase) => message.toLowerCase().includes(phrase));

/** How the codes of network failures begin. */
const NETWORK_CODES = [
  // Node's sockets and DNS
  'ECONN',
  'ENET',
  'EHOST',
  'EAI_',
  'EPIPE',
  'ETIMEDOUT',
  'ETIMEOUT',
  'ENOTFOUND',
  'EADDRNOTAVAIL',
  // Node's fetch
  'UND_ERR_SOCKET',
  'UND_ERR_CONNECT_TIMEOUT',
  'UND_ERR_HEADERS_TIMEOUT',
  'UND_ERR_BODY_TIMEOUT',
  // Bun
  'Connection',
  'FailedToOpenSocket',
];

/** How the codes begin of failures that no retry can fix. */
const PERMANENT_CODES = [
  // Certificates, besides the codes that have CERT or CRL in them
  'UNABLE_TO_',
  'INVALID_CA',
  'INVALID_PURPOSE',
  'PATH_LENGTH',
  'HOSTNAME_MISMATCH',
  'ERR_OSSL',
  // Redirect loops and size limits
  'ERR_FR_',
  'TooManyRedirects',
  'HPE_HEADER_OVERFLOW',
  'UND_ERR_HEADERS_OVERFLOW',
  // Bad URLs, headers and bodies
  'ERR_UNESCAPED',
  'ERR_HTTP_INVALID',
  'UND_ERR_INVALID',
  'UND_ERR_NOT_SUPP',
  'UND_ERR_REQ_',
  // A test's mock that has no answer for the request
  'ERR_NOCK_NO_MATCH',
  'UND_MOCK_ERR_MOCK_NOT_MATCHED',
];

/** The same, where only the message tells. */
const PERMANENT_PHRASES = [
  'redirect count',
  'unexpected redirect',
  'unknown scheme',
  'bad port',
  'invalid peer cert',
  // The two sides have no TLS version or cipher in common, or the server doesn't speak TLS
  'wrong version number',
  'unsupported protocol',
  'alert protocol version',
  'alert handshake failure',
  // A test's mock
  'nock: no match',
  'nock: disallowed net connect',
];

/** How undici, Node's own agents and the `tunnel` package say that a proxy wouldn't open a tunnel. */
const TUNNEL_REFUSED =
  /^(?:Proxy response \(|Failed to establish tunnel.*?HTTP\/1\.[01] |tunneling socket .*statusCode=)(\d{3})/;

const PROXY_AUTHENTICATION_REQUIRED = '407';

export const hasNetworkCode = ({ code }: ErrorInfo): boolean => startsWithAny(code, NETWORK_CODES);

export const isPermanentNodeError = ({ code, message, source }: ErrorInfo): boolean =>
  isNextJsControlFlow(source) ||
  startsWithAny(code, PERMANENT_CODES) ||
  /CERT|CRL/.test(code) ||
  mentionsAny(message, PERMANENT_PHRASES) ||
  TUNNEL_REFUSED.exec(message)?.[1] === PROXY_AUTHENTICATION_REQUIRED ||
  // The file behind the body can't be read.
  getProperty(source, 'syscall') === 'open';

/** Whether axios's http adapter, or the zlib behind it, says that a response's body ended too soon. */
export const isTruncation = (error: unknown): boolean =>
  /^(stream has been aborted|unexpected end of file)/.test(readError(error).message);

const NEVER_CONNECTED_CODES = [
  'ECONNREFUSED',
  'UND_ERR_CONNECT_TIMEOUT',
  'ERR_TLS_HANDSHAKE_TIMEOUT',
  // DNS. `ETIMEOUT` is a query that timed out; a socket's timeout is spelt `ETIMEDOUT`.
  'ENOTFOUND',
  'EAI_AGAIN',
  'ETIMEOUT',
  'ESERVFAIL',
];

const NEVER_CONNECTED_PHRASES = [
  'before secure tls connection was established',
  // HTTP/2 guarantees that a refused stream was not processed.
  'nghttp2_refused_stream',
  // https-proxy-agent and socks-proxy-agent
  'before receiving connect response',
  'socks5 proxy rejected connection',
  // The `tunnel` package, which gives each of its failures the code `ECONNRESET`, and no cause
  'tunneling socket could not be established',
  'illegal response body from proxy',
];

/** A socket that has connected, and has delivered its request, can still fail to read or write with `ECONNREFUSED`. */
const hasRefusedTransfer = ({ code, message, source }: ErrorInfo): boolean =>
  NEVER_CONNECTED_CODES.includes(code) &&
  /^(read|write)\b/.test(asString(getProperty(source, 'syscall')) || message);

function failedToConnect({ code, message, source }: ErrorInfo): boolean {
  const errors = getProperty(source, 'errors');
  // Node tries each address of a host, and reports all the failures together.
  if (Array.isArray(errors)) return errors.length > 0 && errors.map(readError).every(failedToConnect);
  return (
    /^(connect$|getaddrinfo$|query[A-Z])/.test(asString(getProperty(source, 'syscall'))) ||
    NEVER_CONNECTED_CODES.includes(code) ||
    mentionsAny(message, NEVER_CONNECTED_PHRASES) ||
    TUNNEL_REFUSED.test(message)
  );
}

/**
 * Whether this is Node itself, the one runtime that we know never resends a request unasked. The others may, when a
 * connection dies, and then report only how their second try went. Several of them claim a version of Node.
 */
export function isNode(): boolean {
  const { process, navigator } = asRecord<'process' | 'navigator'>(globalThis);
  const { node, deno, bun } = asRecord<'node' | 'deno' | 'bun'>(asRecord<'versions'>(process).versions);
  // A window of Electron has Chromium's network stack.
  const isImitation = /Cloudflare-Workers|Chrome\//.test(String(asRecord<'userAgent'>(navigator).userAgent));
  return node !== undefined && deno === undefined && bun === undefined && !isImitation;
}

/** Whether the last hop never reached a server. It says nothing of the hops before a redirect. */
export function neverConnected(error: unknown): boolean {
  const causes = readCauses(error);
  if (!isNode() || causes.some(hasRefusedTransfer)) return false;
  // A wrapper copies the code of the first address alone, so a list of failures outranks it.
  return causes.some(
    (cause) =>
      !Array.isArray(getProperty(getProperty(cause.source, 'cause'), 'errors')) && failedToConnect(cause),
  );
}
