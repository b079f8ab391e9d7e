// A user who has plainly asked for a retry, and doesn't get it, should hear why. Otherwise they find out in production.
import type { Call } from '../core/call.js';
import { giveUpLine } from '../core/log.js';
import type { StopReason } from '../core/types.js';
import { globals, tryOrUndefined } from '../core/values.js';
import type { HttpResult } from './result.js';
import { publicUrlOf } from './url.js';

/** Writes the line of a call that gives up to the console, once for each process and reason. */
export function warnIfOverruled(call: Call, result: HttpResult, reason: StopReason): void {
  const { log, retries } = call.policy;
  const { target, declaredIdempotent, next } = result;
  const isRefusal = reason === 'not-idempotent' || reason === 'body-not-replayable';
  // Someone who has set one of these two options knows what they get.
  const isSilenced = log !== undefined || declaredIdempotent === false;
  // It is registered, so that the ESM and CJS builds share it.
  const hasWarned = Symbol.for(`axios-attach-retry.${reason}`);
  if (
    !isRefusal ||
    isSilenced ||
    next?.action === 'replay' ||
    call.retriesUsed >= retries ||
    globals[hasWarned]
  )
    return;

  globals[hasWarned] = true;
  // A path can be a secret, as a webhook's is.
  const origin = /^\w*:?\/\/[^/\\]*/.exec(publicUrlOf(target.url))?.[0] ?? '';
  const line = giveUpLine(call, result, reason, `${target.method.toUpperCase()} ${origin}`);
  // Some test set-ups make the console throw, which must not replace the call's own error.
  tryOrUndefined(() => console.warn(`axios-attach-retry: ${line}`));
}
