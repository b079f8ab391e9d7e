// Nobody listens for the errors of a body's streams until the transport has them. If we make the request wait, a file that
// can't be opened would end the process meanwhile.
import type { CancelScope } from '../core/cancel-scope.js';
import {
  asRecord,
  asString,
  getProperty,
  hasToJson,
  isFunction,
  isLiteral,
  isObject,
  noop,
  tagOf,
} from '../core/values.js';
import { streamsInNodeForm } from './form-data.js';

interface NodeStream {
  on(event: 'error', listener: () => void): void;
  readonly errored?: unknown;
  readonly readable?: boolean;
  destroy?(): void;
}

const isNodeStream = (value: unknown): value is NodeStream =>
  isObject(value) && isFunction(getProperty(value, 'pipe')) && isFunction(getProperty(value, 'on'));

/** How many of a body's objects we look inside. A form has far fewer, and more would slow a large JSON body. */
const MAX_SEARCHED = 1000;

/** Whether an axios request's headers ask for its body to be sent as a form. */
const isMultipart = (headers: unknown): boolean =>
  Object.entries(asRecord(headers)).some(
    ([name, value]) => /^content-type$/i.test(name) && /multipart/i.test(asString(value)),
  );

/**
 * The streams that axios would send if it made a form of a body. It takes fields from the body itself, unless that is
 * bytes, and from the plain objects and arrays in it.
 */
function findStreams(body: unknown, headers: object | undefined): NodeStream[] {
  const streams: NodeStream[] = [];
  const toSearch = new Set<object>();
  function visit(value: unknown): void {
    if (isNodeStream(value)) {
      streams.push(value);
      streamsInNodeForm(value)?.forEach(visit);
    } else if (isObject(value) && toSearch.size < MAX_SEARCHED) {
      const hasFields = value === body ? !ArrayBuffer.isView(value) : isLiteral(value);
      // A stream in a model that goes as JSON, such as its connection, is no part of the request.
      const serialisesItself = hasFields && hasToJson(value) && !isMultipart(headers);
      if (hasFields && !serialisesItself) toSearch.add(value);
    }
  }
  visit(body);
  // A set's loop also visits what is added during it.
  for (const object of toSearch) Object.values(object).forEach(visit);
  return streams;
}

/** Listens to a body's streams. Call the result just before sending, and it throws the error of any that has failed. */
export function watchStreams(body: unknown, headers?: object): (() => void) | undefined {
  const streams = findStreams(body, headers);
  if (streams.length === 0) return undefined;
  for (const stream of streams) stream.on('error', noop);
  return () => {
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- a stream can fail with any value
    for (const { errored } of streams) if (errored) throw errored;
  };
}

/** A request with `body()` may have a body of its own too, for a client that doesn't retry. We close that one unread. */
export function closeWithCall(unusedBody: unknown, scope: CancelScope, headers?: object): void {
  const streams = findStreams(unusedBody, headers);
  for (const stream of streams) stream.on('error', noop);
  scope.onClose(() => {
    // One that can only be written, such as a log, is no part of an upload.
    for (const stream of streams) if (stream.readable) stream.destroy?.();
    if (tagOf(unusedBody) === '[object ReadableStream]') (unusedBody as ReadableStream).cancel().catch(noop);
  });
}
