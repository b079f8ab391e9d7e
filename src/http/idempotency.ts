// Whether an HTTP request is safe to repeat.
import { badValue } from '../core/options.js';
import type { HttpPolicy } from './call.js';
import { isHeaderText, readHeader } from './headers.js';
import { isSafeMethod } from './methods.js';
import type { HttpResult } from './result.js';
import type { Classification } from './status.js';

export const KEY_HEADER = 'Idempotency-Key';

export const readKey = (headers: unknown): string => readHeader(headers, 'idempotency-key');

/** A version 4 UUID. A plain-http page has no `randomUUID`, and React Native has no `crypto` at all. */
function randomKey(): string {
  const random = (globalThis as Partial<typeof globalThis>).crypto?.getRandomValues(new Uint8Array(36));
  return 'xxxxxxxx-xxxx-4xxx-yxxx-xxxxxxxxxxxx'.replace(/[xy]/g, (place, index: number) => {
    const digit = (random?.[index] ?? Math.random() * 16) & 15;
    return (place === 'x' ? digit : (digit & 3) | 8).toString(16);
  });
}

/** The key to add to a request, if the policy asks for one and the request has none. */
export function newKey(policy: HttpPolicy, method: string, headers: unknown): string | undefined {
  const { idempotencyKey } = policy;
  if (!idempotencyKey || isSafeMethod(policy, method) || readKey(headers)) return undefined;
  const key: unknown = idempotencyKey === true ? randomKey() : idempotencyKey();
  if (isHeaderText(key)) return key;
  throw badValue('idempotencyKey()', 'a string of printable ASCII', key);
}

/** What the `idempotent` option says of a request that is about to be sent. */
export function askIdempotent({ idempotent }: HttpPolicy, request: () => unknown): boolean | undefined {
  const answer = typeof idempotent === 'function' ? (idempotent(request()) ?? undefined) : idempotent;
  if (answer === undefined || typeof answer === 'boolean') return answer;
  throw badValue('idempotent()', 'true, false or undefined', answer);
}

/** What is known about a request that was sent. */
export interface Sent {
  readonly method: string;
  /** It carried an `Idempotency-Key` that the server could see. */
  readonly hasKey: boolean;
  /** The same call has sent it before. */
  readonly isRepeat: boolean;
  readonly declaredIdempotent: boolean | undefined;
}

/** Joins what an attempt got with what was sent. */
export function withIdempotency(
  policy: HttpPolicy,
  sent: Sent,
  classification: Classification,
): Classification & Pick<HttpResult, 'isIdempotent' | 'declaredIdempotent'> {
  const { method, hasKey, isRepeat, declaredIdempotent } = sent;
  const { kind, status, serverAdvice } = classification;
  // A 409 to a repeat with a key means that the server is still working on the attempt before it.
  const isStillRunning = status === 409 && hasKey && isRepeat && serverAdvice !== false;
  const result = {
    declaredIdempotent,
    isIdempotent: declaredIdempotent ?? (hasKey || isSafeMethod(policy, method)),
    ...classification,
  };
  return kind === 'permanent' && isStillRunning ? { ...result, kind: 'transient' } : result;
}

/**
 * On any runtime, this status from the request's own URL shows that it wasn't applied. The runtime may have resent
 * the request by itself, or hidden a redirect back to it, but credentials that passed hardly fail a moment later.
 */
export const UNAUTHORIZED = 401;
