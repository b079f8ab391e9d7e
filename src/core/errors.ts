import { asString, getProperty, isObject, setHidden, tryOrUndefined } from './values.js';

/** What we read from an error. A property that is missing, or isn't text, is the empty string. */
export interface ErrorInfo {
  readonly name: string;
  readonly code: string;
  readonly message: string;
  /** The error itself, for the properties that only some runtimes set. */
  readonly source: unknown;
}

export const readError = (error: unknown): ErrorInfo => ({
  name: asString(getProperty(error, 'name')),
  code: asString(getProperty(error, 'code')),
  message: asString(getProperty(error, 'message')),
  source: error,
});

/** Causes can form a cycle, so only this many are followed. */
const MAX_CAUSES = 5;

/** An error and its causes, the outermost first. */
export function readCauses(error: unknown): ErrorInfo[] {
  const chain: ErrorInfo[] = [];
  for (let link = error; link && chain.length < MAX_CAUSES; link = getProperty(link, 'cause')) {
    chain.push(readError(link));
  }
  return chain;
}

/** A short name for a failure. Unlike its message, this can't quote a URL or a query. */
export function codeOf(error: unknown): string | undefined {
  const { code, name } = readError(error);
  return code || readError(getProperty(error, 'cause')).code || name || undefined;
}

/** Sets `cause` as the `Error` constructor does from ES2022 on, and returns the error. */
export function addCause<Failure>(error: Failure, cause: unknown): Failure {
  if (cause !== undefined && isObject(error)) setHidden(error, 'cause', cause);
  return error;
}

/**
 * Adds the frames of whoever is awaiting the call to an error's stack. An error that was made after a wait,
 * or in a callback, doesn't have them.
 */
export function addCallerStack(error: unknown): void {
  const stack = getProperty(error, 'stack');
  if (typeof stack !== 'string' || !isObject(error)) return;
  // The first two lines are the error's name and this function.
  const frames = asString(new Error().stack).split('\n').slice(2);
  const missing = frames.filter((frame) => !stack.includes(frame));
  tryOrUndefined(() => Reflect.set(error, 'stack', [stack, ...missing].join('\n')));
}

/** React Native has no DOMException, so the platform's two error names go on a plain Error. */
export const namedError = (name: 'AbortError' | 'TimeoutError', message: string): Error =>
  Object.assign(new Error(message), { name });

export const timeoutError = (time: number, limit: 'Timeout' | 'Deadline' = 'Timeout'): Error =>
  namedError('TimeoutError', `${limit} of ${time} ms exceeded`);
