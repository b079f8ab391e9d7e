// Who sends a call's first attempt. axios does if it can, since a success then takes half the CPU. Otherwise the loop
// sends it like a retry, and axios dispatches a config that sends nothing.
import { unwrap } from '../core/attempt-result.js';
import { noop } from '../core/values.js';
import type { HttpPolicy } from '../http/call.js';
import { watchStreams } from '../node/index.js';
import { prepare, type Prepared, type Preparing, type Unsent } from './attempt/prepare.js';
import type { AxiosCall } from './call.js';
import { hasDefaultTransform } from './config.js';
import { skipsInterceptorsOnThrow } from './internals/assumptions.js';
import { emptyConfig } from './internals/dispatch.js';
import { createCall, type AxiosCallStart } from './start.js';
import type { Config } from './types.js';

export type FirstAttempt =
  | { readonly sentBy: 'axios'; readonly call: AxiosCall; readonly prepared: Prepared }
  /** `finalResult` is what the caller gets, after any retries. */
  | { readonly sentBy: 'loop'; readonly finalResult: Promise<unknown> };

/** Runs a whole call in the loop, and gives what its caller should get. */
type RunLoop = (call: AxiosCall, preparing?: Preparing) => Promise<unknown>;

export const configForAxios = (first: FirstAttempt): Config =>
  first.sentBy === 'axios' ? first.prepared.outgoing : emptyConfig();

/** It never throws: in a synchronous chain, older axios would send the request anyway. */
export function startFirstAttempt(
  start: AxiosCallStart,
  config: Config,
  runLoop: RunLoop,
): FirstAttempt | Promise<FirstAttempt> {
  try {
    return chooseSender(createCall(start, config), config, runLoop);
  } catch (error) {
    start.scope.close();
    return sentByLoop(Promise.resolve({ error }).then(unwrap));
  }
}

function chooseSender(
  call: AxiosCall,
  config: Config,
  runLoop: RunLoop,
): FirstAttempt | Promise<FirstAttempt> {
  const { scope, policy, context } = call;
  if (actsBeforeFirstAttempt(policy) || scope.isCancelled()) {
    // The loop may send the attempt at once, queue it, or hold it after its interceptors.
    call.throwIfBodyFailed = watchStreams(config.data, config.headers);
    const first = sentByLoop(runLoop(call));
    // A call that has to queue must not see what the caller does to its objects meanwhile.
    if (call.attempts === 0) context.saved.keep();
    return first;
  }

  call.startAttempt();
  const preparing = prepare(call);
  const leaveToLoop = () => sentByLoop(runLoop(call, preparing));
  function choose(prepared: Prepared | Unsent): FirstAttempt {
    if (prepared.isUnsent || !willAxiosReportBack(call, prepared)) return leaveToLoop();
    call.write?.noteSent();
    return { sentBy: 'axios', call, prepared };
  }
  if (!(preparing instanceof Promise)) return choose(preparing);
  // A synchronous chain can't wait for a config. Any other waits, until the call is cancelled.
  if (context.interceptors.isSynchronous) return leaveToLoop();
  return Promise.resolve(scope.race(preparing)).then(choose, leaveToLoop);
}

const actsBeforeFirstAttempt = ({ use, budget, body, waitForOnline }: HttpPolicy): boolean =>
  use.length > 0 || Boolean(budget) || body !== undefined || waitForOnline > 0;

/** Whether our response interceptor is sure to hear in time how an attempt ended, if axios dispatches it. */
function willAxiosReportBack(call: AxiosCall, { outgoing, mayIgnoreSignal }: Prepared): boolean {
  if (mayIgnoreSignal) return false;
  // In older axios, a transform that throws in a synchronous chain skips our response interceptor. Nothing would then
  // remove the call's timers, its listeners or its entry in the write log.
  const needsCleanUp = Boolean(outgoing.signal ?? outgoing.cancelToken ?? call.write);
  if (!needsCleanUp || !call.context.interceptors.isSynchronous || !skipsInterceptorsOnThrow()) return true;
  return outgoing.data === undefined && hasDefaultTransform(outgoing, 'transformRequest');
}

function sentByLoop(finalResult: Promise<unknown>): FirstAttempt {
  // It may fail before axios's chain has come to our response interceptor, and must not count as an unhandled rejection.
  finalResult.catch(noop);
  return { sentBy: 'loop', finalResult };
}
