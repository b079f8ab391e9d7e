// Nobody listens for the errors of a body's streams until the transport has them. If we make the request wait, a file that
// can't be opened would end the process meanwhile.
import type { CancelScope } from '../core/cancel-scope.js';
import { getProperty, hasToJson, isFunction, isObject, noop, tagOf } from '../core/values.js';
import { streamsInNodeForm } from './form-data.js';

interface NodeStream {
  on(event: 'error', listener: () => void): void;
  readonly errored?: unknown;
  readonly readable?: boolean;
  destroy?(): void;
}

const isNodeStream = (value: unknown): value is NodeStream =>
  isObject(value) && isFunction(getProperty(value, 'pipe')) && isFunction(getProperty(value, 'on'));

/** Whether a value may hold the fields of a form. A stream and a Buffer don't, and we take one with a `toJSON` to go as JSON. */
const hasFields = (value: unknown): value is object =>
  isObject(value) && !isNodeStream(value) && !ArrayBuffer.isView(value) && !hasToJson(value);

/** A body that is a stream or a form, or the fields of one that axios will make a form of. Looking deeper would slow a large JSON body. */
function streamsNearTop(body: unknown): NodeStream[] {
  if (isNodeStream(body)) return [body, ...(streamsInNodeForm(body) ?? []).filter(isNodeStream)];
  return hasFields(body) ? Object.values(body).flat().filter(isNodeStream) : [];
}

/** Listens to a body's streams. Call the result just before sending, and it throws the error of any that has failed. */
export function watchStreams(body: unknown): (() => void) | undefined {
  const streams = streamsNearTop(body);
  if (streams.length === 0) return undefined;
  for (const stream of streams) stream.on('error', noop);
  return () => {
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- a stream can fail with any value
    for (const { errored } of streams) if (errored) throw errored;
  };
}

/** Whether axios looks inside one of a body's values for more fields of a form. It doesn't inside an instance of a class. */
const isContainer = (value: object): boolean =>
  Array.isArray(value) || !Reflect.getPrototypeOf(Reflect.getPrototypeOf(value) ?? value);

/** The streams that axios would send as part of a body, at any depth. */
function streamsToSend(body: unknown): NodeStream[] {
  const found = new Set([body]);
  // A set's loop also visits what is added during it.
  for (const value of found) {
    if (!hasFields(value) || (value !== body && !isContainer(value))) continue;
    for (const member of Object.values(value)) if (isObject(member)) found.add(member);
  }
  return [...found].filter(isNodeStream).flatMap(streamsNearTop);
}

/** A request with `body()` may have a body of its own too, for a client that doesn't retry. We close that one unread. */
export function closeWithCall(unusedBody: unknown, scope: CancelScope): void {
  const streams = streamsToSend(unusedBody);
  watchStreams(streams);
  scope.onClose(() => {
    // One that can only be written, such as a log, is no part of an upload.
    for (const stream of streams) if (stream.readable) stream.destroy?.();
    if (tagOf(unusedBody) === '[object ReadableStream]') (unusedBody as ReadableStream).cancel().catch(noop);
  });
}
