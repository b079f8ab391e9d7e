/** How something ended. It failed if it has an `error`, even an undefined one. */
export interface Outcome {
  error?: unknown;
  result?: unknown;
}

/** An entry point's judgement of one attempt: all that the loop knows about it. */
export interface Report {
  /** What the attempt got. */
  outcome: Outcome;
  /** What the caller gets if the call ends here, where that differs. */
  delivered?: Outcome;
  /** Hooks can overrule the first three. `final` and `aborted` end the call whatever they say. */
  verdict: 'success' | 'transient' | 'permanent' | 'final' | 'aborted';
  /** Repeating the attempt might apply it twice. */
  unsafe?: boolean;
  /** Whether the body can be sent again; yes, if absent. */
  replayable?: () => boolean | Promise<boolean>;
  status?: number | undefined;
  code?: string | undefined;
  /** The wait that the server asked for. */
  serverWait?: number | undefined;
  rateLimited?: boolean;
  /** The attempt did its job for a good while before failing, so the count starts again. */
  stayedUp?: boolean;
  /** Which of the budget's buckets the attempt belongs to. */
  origin?: string;
  /** What was attempted, for the log line. */
  label?: string;
  /** Undoes whatever protected the outcome from the hooks, before it is delivered. */
  restore?: () => void;
  /** Frees what a discarded outcome holds. With `ifUnread`, it spares a body that is being read. */
  release?: (ifUnread?: boolean) => void;
}

export function unwrap(outcome: Outcome): unknown {
  if ('error' in outcome) throw outcome.error;
  return outcome.result;
}

export const asError = (error: unknown): Outcome => ({ error });

/** Runs a function that may throw, reject or return. */
export async function settle(run: () => unknown): Promise<Outcome> {
  try {
    return { result: await run() };
  } catch (error) {
    return { error };
  }
}

/** Parts of the line come from users and servers, so only printable ASCII is let through. */
export function logLine(attempt: number, report: Partial<Report>, next: string): string {
  const { label, status, code, verdict } = report;
  const cause = (verdict === 'success' ? 'a result to retry' : undefined) ?? code ?? status ?? 'an error';
  const what = `${label ? `${label.slice(0, 200)}: ` : ''}attempt ${attempt} got ${String(cause).slice(0, 60)}`;
  return `${what}; ${next}`.replace(/[^ -~]/g, '_');
}
