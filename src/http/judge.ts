// Joins what an attempt got with what was sent.
import type { HttpPolicy } from './layer.js';
import { isSafeMethod } from './idempotency.js';
import type { Judgement } from './status.js';

/** What is known about a request that was sent. */
export interface Sent {
  readonly method: string;
  /** It carried an `Idempotency-Key` that the server could see. */
  readonly hasKey: boolean;
  /** The same call has sent it before. */
  readonly isRepeat: boolean;
  readonly declaredIdempotent: boolean | undefined;
  readonly wasNotApplied: boolean;
}

export function isSafeToRepeat(sent: Sent, policy: HttpPolicy): boolean {
  return (
    sent.wasNotApplied || (sent.declaredIdempotent ?? (sent.hasKey || isSafeMethod(policy, sent.method)))
  );
}

/** A 409 to a repeat with a key means that the server is still working on the attempt before it. */
export function verdictFor(sent: Sent, { verdict, status, serverAdvice }: Judgement): Judgement['verdict'] {
  const isStillRunning = status === 409 && sent.hasKey && sent.isRepeat && serverAdvice !== false;
  return verdict === 'permanent' && isStillRunning ? 'transient' : verdict;
}
