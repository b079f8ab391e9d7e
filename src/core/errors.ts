import { isObject, shapeOf, textOf } from './values.js';

/** What we read from an error. A property that is missing, or isn't text, is the empty string. */
export interface ErrorFacts {
  readonly name: string;
  readonly code: string;
  readonly message: string;
  /** The system call that failed, on an error from Node. */
  readonly syscall: string;
  readonly cause: unknown;
  /** The members of an `AggregateError`. */
  readonly errors: readonly unknown[] | undefined;
}

export function readError(error: unknown): ErrorFacts {
  const { name, code, message, syscall, cause, errors } = shapeOf<keyof ErrorFacts>(error);
  return {
    name: textOf(name),
    code: textOf(code),
    message: textOf(message),
    syscall: textOf(syscall),
    cause,
    errors: Array.isArray(errors) ? errors : undefined,
  };
}

/** Causes can form a cycle, so only this many are followed. */
const MOST_CAUSES = 5;

/** An error and its causes, the outermost first. */
export function readCauses(error: unknown): ErrorFacts[] {
  const chain: ErrorFacts[] = [];
  for (let link = error; link && chain.length < MOST_CAUSES; link = chain.at(-1)?.cause) {
    chain.push(readError(link));
  }
  return chain;
}

/** A short name for a failure. Unlike its message, this can't quote a URL or a query. */
export function codeOf(error: unknown): string | undefined {
  const { code, cause, name } = readError(error);
  return code || readError(cause).code || name || undefined;
}

/** Sets `cause` as the Error constructor does: not enumerable, so that a logger doesn't walk into it. */
export function addCause(error: unknown, cause: unknown): void {
  if (cause === undefined || !isObject(error)) return;
  Reflect.defineProperty(error, 'cause', { value: cause, writable: true, configurable: true });
}

/**
 * Adds the frames of whoever is awaiting the call to an error's stack. An error that was made after a wait,
 * or in a callback, doesn't have them.
 */
export function addCallerStack(error: unknown): void {
  const { stack } = shapeOf<'stack'>(error);
  if (typeof stack !== 'string' || !isObject(error)) return;
  // The first two lines are the error's name and this function.
  const frames = textOf(new Error().stack).split('\n').slice(2);
  const missing = frames.filter((frame) => !stack.includes(frame));
  if (missing.length > 0) Reflect.set(error, 'stack', [stack, ...missing].join('\n'));
}
