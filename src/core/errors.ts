import { isObject, setHidden, shapeOf, textOf, unlessThrown } from './values.js';

/** What we read from an error. A property that is missing, or isn't text, is the empty string. */
export interface ErrorFacts {
  readonly name: string;
  readonly code: string;
  readonly message: string;
  /** The error itself, for the properties that only some runtimes set. */
  readonly source: unknown;
}

/** One property of something that was thrown. Safari can throw objects whose getters throw. */
export const fieldOf = (error: unknown, name: string): unknown => unlessThrown(() => shapeOf(error)[name]);

export const readError = (error: unknown): ErrorFacts => ({
  name: textOf(fieldOf(error, 'name')),
  code: textOf(fieldOf(error, 'code')),
  message: textOf(fieldOf(error, 'message')),
  source: error,
});

/** Causes can form a cycle, so only this many are followed. */
const MOST_CAUSES = 5;

/** An error and its causes, the outermost first. */
export function readCauses(error: unknown): ErrorFacts[] {
  const chain: ErrorFacts[] = [];
  for (let link = error; link && chain.length < MOST_CAUSES; link = fieldOf(link, 'cause')) {
    chain.push(readError(link));
  }
  return chain;
}

/** A short name for a failure. Unlike its message, this can't quote a URL or a query. */
export function codeOf(error: unknown): string | undefined {
  const { code, name } = readError(error);
  return code || readError(fieldOf(error, 'cause')).code || name || undefined;
}

/** Sets `cause` as the Error constructor does. */
export function addCause(error: unknown, cause: unknown): void {
  if (cause !== undefined && isObject(error)) setHidden(error, 'cause', cause);
}

/**
 * Adds the frames of whoever is awaiting the call to an error's stack. An error that was made after a wait,
 * or in a callback, doesn't have them.
 */
export function addCallerStack(error: unknown): void {
  const stack = fieldOf(error, 'stack');
  if (typeof stack !== 'string' || !isObject(error)) return;
  // The first two lines are the error's name and this function.
  const frames = textOf(new Error().stack).split('\n').slice(2);
  const missing = frames.filter((frame) => !stack.includes(frame));
  unlessThrown(() => Reflect.set(error, 'stack', [stack, ...missing].join('\n')));
}
