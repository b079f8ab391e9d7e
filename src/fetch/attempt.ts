// One attempt through fetch.
import { settle, type Outcome } from '../core/attempt-result.js';
import { getProperty } from '../core/values.js';
import { keepAbortLinked } from '../http/abort.js';
import type { OutgoingRequest, PendingRequest } from '../http/call.js';
import { askIdempotent } from '../http/idempotency.js';
import { unsentResult, type HttpResult } from '../http/result.js';
import { isStream, release } from '../http/streams.js';
import { skipMemo } from '../node/index.js';
import type { FetchCall } from './call.js';
import { resultOf } from './classify.js';
import type { Init } from './saved-request.js';
import type { FetchRequestInfo } from './types.js';

export async function sendAttempt(call: FetchCall, pending: PendingRequest): Promise<HttpResult> {
  const { saved, policy } = call;
  const { target, edit, check } = pending;
  const isRepeat = call.hasSent;
  const changes: Init & OutgoingRequest['overrides'] = {};
  // It may take a while, so it comes before the add-ons' last checks.
  const madeBody = policy.body && (await call.makeBody());
  let request: FetchRequestInfo | undefined;
  if (edit ?? check ?? call.write ?? call.throwIfBodyFailed) {
    request = call.request();
    edit?.(request);
    try {
      const checking = call.checkOutgoing({ target, request, overrides: changes }, '', pending);
      if (checking) await checking;
    } catch (error) {
      release(madeBody);
      return unsentResult(target, error);
    }
    if (!saved.hasSameHeaders(request)) changes.headers = saved.inCallersForm(request.headers);
  }
  const declaredIdempotent = askIdempotent(policy, () => request ?? call.request());

  if (policy.body) Object.assign(changes, { body: madeBody, duplex: 'half' });
  const hasMoved = target.url !== saved.url;
  const resend =
    saved.bufferedBody && (isRepeat || hasMoved) ? await saved.bufferedBody.forAttempt(hasMoved) : undefined;
  Object.assign(changes, resend?.init);

  const { method, hasKey, followsRedirects } = saved;
  // A newer write may have left since this one was given its turn.
  for (let turn = call.write?.waitForTurn(); turn; turn = call.write?.waitForTurn()) await turn;
  call.scope.throwIfCancelled();
  call.write?.noteSent();
  const outcome = await send(call, target.url, changes, resend?.request);
  const attempted = { target, method, hasKey, isRepeat, declaredIdempotent, followsRedirects, madeBody };
  return {
    ...resultOf(outcome, policy, attempted),
    canResendBody: () =>
      saved.bufferedBody?.isAvailable() ?? (policy.body !== undefined || call.hasReplayableBody()),
  };
}

/** Calls fetch, and stops waiting at the timeout even if that fetch ignores its signal. */
async function send(
  call: FetchCall,
  url: string,
  changes: Init,
  request: Request | undefined,
): Promise<Outcome> {
  const { saved } = call;
  const { timeout = Infinity, deadline } = call.policy;
  const scope = call.scope.child(timeout);
  const needsOwnSignal = Math.min(timeout, deadline) < Infinity && !saved.isBrowserMade;
  if (call.hasSent && !saved.isBrowserMade) {
    // Next.js would answer a repeated GET from memory. Beside a URL, a signal is enough to stop that.
    Object.assign(changes, saved.request ? skipMemo(saved.method) : { signal: saved.signal ?? scope.signal });
  }
  if (needsOwnSignal) changes.signal = scope.signal;

  const outcome = await settle(() => {
    call.scope.throwIfCancelled();
    return scope.race(call.callFetch(url, changes, request), (late) => release(getProperty(late, 'body')));
  });
  scope.close();
  const body = getProperty(outcome.value, 'body');
  if (needsOwnSignal && isStream(body)) keepAbortLinked(body, scope, saved.signal);
  return outcome;
}
