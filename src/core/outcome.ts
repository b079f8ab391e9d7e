/** How something ended. It failed if it has an `error`, even an undefined one. */
export interface Outcome {
  readonly error?: unknown;
  readonly result?: unknown;
}

export const hasFailed = (outcome: Outcome): boolean => Object.hasOwn(outcome, 'error');

/** The error of a failure, or the result of a success. */
export const valueOf = (outcome: Outcome): unknown => (hasFailed(outcome) ? outcome.error : outcome.result);

export function unwrap(outcome: Outcome): unknown {
  if (hasFailed(outcome)) throw outcome.error;
  return outcome.result;
}

/** Runs a function that may throw, reject or return. */
export async function settle(run: () => unknown): Promise<Outcome> {
  try {
    return { result: await run() };
  } catch (error) {
    return { error };
  }
}
