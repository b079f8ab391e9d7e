import { ignore } from '../core/cutoff.js';
import { field, isFunction } from '../core/options.js';
import type { Report } from '../core/report.js';
import { release } from './release.js';
import { judgeStatus } from './status.js';

const READERS = ['json', 'text', 'blob', 'arrayBuffer', 'formData'] as const;

const clones = new WeakMap<object, object[]>();

/** Keeps a clone for as long as its original: on Node 20, collecting a clone cancels the original's body. */
export function keep<Clone extends object>(original: object, clone: Clone): Clone {
  clones.set(original, [...(clones.get(original) ?? []), clone]);
  return clone;
}

/** Goes by shape, since a fetch from a package has a `Response` class of its own. */
export const isResponse = (value: unknown): value is Response =>
  typeof field(value, 'ok') === 'boolean' && isFunction(field(value, 'clone'));

/**
 * Makes the response's readers read a clone, so that a hook can't use up what the caller may get, and returns the
 * way back. Cloning up front would buffer every download, and cancelling an unread clone can crash Node 20.
 */
function lend(response: Response): () => void {
  // A mock has methods of its own, and node-fetch stalls unless both copies are read.
  if (
    !isResponse(response) ||
    Object.keys(response).some((name) => /^(clone|json)$/.test(name)) ||
    field(response.body, 'pipe')
  ) {
    return ignore;
  }
  const clone = response.clone.bind(response);
  const lent: Record<string, () => unknown> = { clone: () => keep(response, clone()) };
  for (const name of READERS) lent[name] = () => keep(response, clone())[name]();
  Object.assign(response, lent);
  return () => {
    for (const name in lent) Reflect.deleteProperty(response, name);
  };
}

/** The report on a response from fetch, which resolves whatever the status. */
export function judgeResponse(response: Response, statusCodes: readonly number[]): Report {
  const report = judgeStatus({ result: response }, response.status, response.headers, statusCodes);
  if (response.status < 400 && report.verdict === 'permanent') report.verdict = 'success';
  report.restore = lend(response);
  report.release = () => {
    for (const copy of [response, ...(clones.get(response) ?? [])]) release(field(copy, 'body'));
  };
  return report;
}
