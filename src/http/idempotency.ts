import { badValue } from '../core/options.js';
import type { Report } from '../core/report.js';
import { findHeader } from './headers.js';
import type { HttpPolicy } from './options.js';

export const KEY_HEADER = 'idempotency-key';

const isSafeMethod = ({ methods }: HttpPolicy, method: string): boolean =>
  methods.some((safe) => safe.trim().toUpperCase() === method.toUpperCase());

/** A version 4 UUID. A plain-http page has no `randomUUID`, and React Native has no `crypto` at all. */
function randomKey(): string {
  const random = (globalThis as Partial<typeof globalThis>).crypto?.getRandomValues(new Uint8Array(36));
  return 'xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx'.replace(/[xy]/g, (place, index: number) => {
    const digit = (random?.[index] ?? Math.random() * 16) & 15;
    return (place === 'x' ? digit : (digit & 3) | 8).toString(16);
  });
}

/** The key to add to a request that has none, if the policy asks for one. */
export function newKey(policy: HttpPolicy, method: string): string | undefined {
  const { idempotencyKey } = policy;
  if (!idempotencyKey || isSafeMethod(policy, method)) return undefined;
  const key: unknown = idempotencyKey === true ? randomKey() : idempotencyKey();
  if (typeof key === 'string' && /^[ -~]+$/.test(key) && key.trim()) return key;
  throw badValue('idempotencyKey()', 'a string of printable ASCII', key);
}

/** Puts a key on plain headers or `AxiosHeaders`, under the spelling that they already have. */
export const setKey = (headers: object, key: string): object =>
  Object.assign(headers, { [findHeader(headers, KEY_HEADER) ?? 'Idempotency-Key']: key });

/** What is known about a request that was sent. */
export interface Sent {
  attempt: number;
  method: string;
  hasKey: boolean;
  /** There is evidence that the server did not apply it. */
  notApplied: boolean;
}

/** Adds to a report what follows from the request: whether it is safe to repeat, and what a 409 means. */
export function judgeRequest(report: Report, sent: Sent, policy: HttpPolicy): void {
  report.unsafe = !(
    (policy.idempotent ?? (sent.hasKey || isSafeMethod(policy, sent.method))) ||
    sent.notApplied
  );
  // The server is still working on the attempt before this one.
  if (report.verdict === 'permanent' && report.status === 409 && sent.hasKey && sent.attempt > 1) {
    report.verdict = 'transient';
  }
}
