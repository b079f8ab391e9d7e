import type { Report } from './report.js';

const LONGEST_LABEL = 200;
const LONGEST_CAUSE = 60;

/** What a log line says of an attempt. */
export type Summary = Partial<Pick<Report, 'target' | 'status' | 'code' | 'verdict'>>;

/** Parts of the line come from users and servers, so only printable ASCII is let through. */
export function logLine(attempt: number, { target, status, code, verdict }: Summary, next: string): string {
  const where = target ? `${target.label.slice(0, LONGEST_LABEL)}: ` : '';
  const cause = verdict === 'success' ? 'a result to retry' : String(code ?? status ?? 'an error');
  return `${where}attempt ${attempt} got ${cause.slice(0, LONGEST_CAUSE)}; ${next}`.replace(/[^ -~]/g, '_');
}
