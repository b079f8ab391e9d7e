import { badValue } from '../core/options.js';
import { isHeaderText, readHeader, writeHeader } from './headers.js';
import type { HttpPolicy } from './layer.js';

export const readKey = (headers: unknown): string => readHeader(headers, 'idempotency-key');

export function writeKey(headers: object, key: string): void {
  writeHeader(headers, 'Idempotency-Key', key);
}

export const isSafeMethod = ({ methods }: HttpPolicy, method: string): boolean =>
  methods.includes(method.toUpperCase());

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
