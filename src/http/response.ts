// The responses of fetch, which `wrapFetch` and `retry` both meet.
import type { AttemptResult } from '../core/attempt-result.js';
import { asRecord, isFunction, noop, setHidden } from '../core/values.js';
import { classifyStatus, type Classification } from './status.js';
import { release } from './streams.js';

const READERS = ['json', 'text', 'blob', 'arrayBuffer', 'bytes', 'formData'] as const;

const CLONES = Symbol('clones');

function clonesOf(original: object): Body[] {
  const clones = asRecord<typeof CLONES>(original)[CLONES];
  // Only `keepClone` sets it.
  return (clones as Body[] | undefined) ?? [];
}

/** Keeps a clone for as long as its original: on Node 20, collecting a clone cancels the original's body. */
export function keepClone<Clone extends Body>(original: object, clone: Clone): Clone {
  setHidden(original, CLONES, [...clonesOf(original), clone]);
  return clone;
}

/** Goes by shape, since a fetch from a package has a `Response` class of its own. */
export function isResponse(value: unknown): value is Response {
  const { ok, clone } = asRecord<keyof Response>(value);
  return typeof ok === 'boolean' && isFunction(clone);
}

/** A mock has methods of its own, and node-fetch stalls unless both copies are read. */
const canClone = (response: Response) =>
  isResponse(response) &&
  !Object.keys(response).some((name) => name === 'clone' || name === 'json') &&
  !asRecord<'pipe'>(response.body).pipe;

/**
 * Makes the response's readers read a clone, so that a hook can't use up what the caller may get, and returns the
 * way back. Cloning up front would buffer every download, and cancelling an unread clone can crash Node 20.
 */
export function protectBody(response: Response): () => void {
  if (!canClone(response)) return noop;
  const clone = response.clone.bind(response);
  const readers: Record<string, () => unknown> = { clone: () => keepClone(response, clone()) };
  for (const name of READERS) {
    // `bytes` is newer than the rest.
    if (name in response) readers[name] = () => keepClone(response, clone())[name]();
  }
  Object.assign(response, readers);
  return () => {
    for (const name in readers) Reflect.deleteProperty(response, name);
  };
}

/** fetch resolves whatever the status. Only a call that polls needs to know what a 2xx says about waiting. */
export function classifyResponse(
  { status, headers }: Response,
  policy: { readonly statusCodes: readonly number[]; readonly shouldRetryResult?: unknown },
): Classification {
  const { statusCodes, shouldRetryResult } = policy;
  if (status < 400 && !shouldRetryResult && !statusCodes.includes(status)) return { kind: 'success', status };
  const classification = classifyStatus(status, headers, statusCodes);
  return status < 400 && classification.kind === 'permanent'
    ? { ...classification, kind: 'success' }
    : classification;
}

/** The part of a result that is about its response. `hasHooks` says that a hook may read that response. */
export function responseFields(
  response: Response,
  hasHooks: boolean,
): Pick<AttemptResult, 'outcome' | 'response' | 'beforeDelivery'> & { release: () => void } {
  return {
    outcome: { value: response },
    response,
    beforeDelivery: hasHooks ? protectBody(response) : undefined,
    release() {
      for (const { body } of [response, ...clonesOf(response)]) release(body);
    },
  };
}
