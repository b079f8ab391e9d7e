import { isProgrammingError, someCause, text } from '../core/errors.js';
import { field } from '../core/options.js';

/** Certificates, redirect loops, size limits, and bad URLs or options. */
const PERMANENT_CODE =
  /CERT|CRL|^(UNABLE_TO_|INVALID_(CA|PURPOSE)|PATH_LENGTH|HOSTNAME_MISMATCH|TooManyRedirects|UND_ERR_(INVALID|NOT_SUPP|REQ_)|ERR_(FR_|INVALID_|BAD_OPTION|BAD_REQUEST|NOT_SUPPORT|UNESCAPED|HTTP_INVALID|OSSL|FORM_DATA))/;

/** The same, where no code tells. Older axios reports a body cut short as a `maxContentLength` of -1. */
const PERMANENT_MESSAGE =
  /maxContentLength size of \d|redirect count|unexpected redirect|unknown scheme|bad port|wrong version number|invalid peer cert|unsupported protocol/i;

/** Whether a failure without a status could pass by itself. One that we can't identify could. */
export const isTransientTransport = (error: unknown): boolean =>
  !isProgrammingError(error) &&
  !someCause(
    error,
    (cause) =>
      PERMANENT_CODE.test(text(cause, 'code')) ||
      PERMANENT_MESSAGE.test(text(cause, 'message')) ||
      // The file behind the body can't be read.
      text(cause, 'syscall') === 'open',
  );

function failedToConnect(error: unknown): boolean {
  // Node tries each address of a host, and reports all the failures together.
  const errors = field(error, 'errors');
  if (Array.isArray(errors)) return errors.length > 0 && errors.every(failedToConnect);
  return (
    /^(connect|getaddrinfo)$/.test(text(error, 'syscall')) ||
    /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT)$/.test(text(error, 'code')) ||
    text(error, 'message').includes('NGHTTP2_REFUSED_STREAM')
  );
}

/** Whether the last hop never reached a server. It says nothing of the hops before a redirect. */
export const neverConnected = (error: unknown): boolean =>
  // A wrapper copies the code of the first address alone, so a list of failures outranks it.
  someCause(error, (cause) => !field(field(cause, 'cause'), 'errors') && failedToConnect(cause));

/** Whether a status says that the last hop was turned away unprocessed. */
export const isRefusal = (status: number): boolean => status >= 400 && status < 500 && status !== 408;
