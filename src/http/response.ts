// The responses of fetch, which `wrapFetch` and `retry` both meet.
import type { Report } from '../core/report.js';
import type { Scope } from '../core/scope.js';
import { ignore, isFunction, shapeOf } from '../core/values.js';
import { keepStartOf } from './body/shelve.js';
import { isStream, release, type Stream } from './body/streams.js';
import { judgeStatus, type Judgement } from './status.js';
import { isSameUrl } from './url.js';

const READERS = ['json', 'text', 'blob', 'arrayBuffer', 'formData'] as const;

const CLONES = Symbol('clones');

function clonesOf(original: object): Body[] {
  const clones = shapeOf<typeof CLONES>(original)[CLONES];
  // Only `keepClone` sets it.
  return (clones as Body[] | undefined) ?? [];
}

/** Keeps a clone for as long as its original: on Node 20, collecting a clone cancels the original's body. */
export function keepClone<Clone extends Body>(original: object, clone: Clone): Clone {
  Reflect.defineProperty(original, CLONES, { value: [...clonesOf(original), clone], configurable: true });
  return clone;
}

/** Goes by shape, since a fetch from a package has a `Response` class of its own. */
export function isResponse(value: unknown): value is Response {
  const { ok, clone } = shapeOf<keyof Response>(value);
  return typeof ok === 'boolean' && isFunction(clone);
}

/**
 * Whether a response shows that it came from `url` with no redirect. React Native's has no `redirected`. One that
 * a wrapper has rebuilt says `false` whatever happened, but it has no `url`, or has had one stuck on.
 */
export function cameDirectly(response: Response, url: string): boolean {
  const redirected: unknown = response.redirected;
  const isOwn = (name: string) => Object.getOwnPropertyDescriptor(response, name) !== undefined;
  return redirected === false && isSameUrl(response.url, url) && (!isOwn('url') || isOwn('redirected'));
}

/** A mock has methods of its own, and node-fetch stalls unless both copies are read. */
const canClone = (response: Response) =>
  isResponse(response) &&
  !Object.keys(response).some((name) => name === 'clone' || name === 'json') &&
  !shapeOf<'pipe'>(response.body).pipe;

/**
 * Makes the response's readers read a clone, so that a hook can't use up what the caller may get, and returns the
 * way back. Cloning up front would buffer every download, and cancelling an unread clone can crash Node 20.
 */
function protectBody(response: Response): () => void {
  if (!canClone(response)) return ignore;
  const clone = response.clone.bind(response);
  const readers: Record<string, () => unknown> = { clone: () => keepClone(response, clone()) };
  for (const name of READERS) readers[name] = () => keepClone(response, clone())[name]();
  Object.assign(response, readers);
  return () => {
    for (const name in readers) Reflect.deleteProperty(response, name);
  };
}

/** The same response with another body. The constructor alone would lose where it came from. */
export function withBody(response: Response, body: Stream): Response {
  const { status, statusText, headers, url, redirected, type } = response;
  // A fetch from a package has a class of its own, which takes its own kind of stream.
  const ResponseClass = response.constructor as new (body: Stream, init: ResponseInit) => Response;
  return Object.defineProperties(new ResponseClass(body, { status, headers }), {
    // The constructor refuses some reason phrases that servers send.
    statusText: { value: statusText },
    url: { value: url },
    redirected: { value: redirected },
    type: { value: type },
  });
}

/** fetch resolves whatever the status. Only a call that polls needs to know what a 2xx says about waiting. */
export function judgeResponse(
  { status, headers }: Response,
  policy: { readonly statusCodes: readonly number[]; readonly shouldRetryResult?: unknown },
): Judgement {
  const { statusCodes, shouldRetryResult } = policy;
  if (status < 400 && !shouldRetryResult && !statusCodes.includes(status))
    return { verdict: 'success', status };
  const judgement = judgeStatus(status, headers, statusCodes);
  return status < 400 && judgement.verdict === 'permanent' ? { ...judgement, verdict: 'success' } : judgement;
}

type WithResponse<Facts> = Facts &
  Pick<Report, 'outcome' | 'response' | 'release' | 'beforeDelivery'> & {
    shelve(scope: Scope): Promise<WithResponse<Facts>>;
  };

/** Completes a report with the response that it is about. `hasHooks` says that a hook may read that response. */
export function withResponse<Facts extends Omit<Report, 'outcome'>>(
  facts: Facts,
  response: Response,
  hasHooks: boolean,
): WithResponse<Facts> {
  const releaseAll = () => {
    for (const { body } of [response, ...clonesOf(response)]) release(body);
    facts.release?.();
  };
  const report: WithResponse<Facts> = {
    ...facts,
    outcome: { result: response },
    response,
    release: releaseAll,
    beforeDelivery: hasHooks ? protectBody(response) : undefined,
    async shelve(scope) {
      const { body } = response;
      if (!isStream(body) || body.locked) return report;
      const shelved = withBody(response, await keepStartOf(body, scope));
      releaseAll();
      return withResponse(facts, shelved, hasHooks);
    },
  };
  return report;
}
