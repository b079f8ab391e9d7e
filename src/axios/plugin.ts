// The plugin itself. Start reading here.
//
// `onRequest` saves the request, and axios sends it. If that fails, `onError` classifies the failure and starts the loop
// (`core/loop.ts`), which chooses a wait and then calls `sendAttempt` to issue the request again.
//
// Each call gets its own interceptors, in place of one shared `interceptors.response.use(null, …)`, because:
// - an error from a transform or a custom adapter has no config by which to find its call;
// - a retry would pass through the later response interceptors too, so a toast would show for every attempt;
// - an earlier interceptor that maps the error would switch retries off;
// - the config of an error has been transformed already, and would be transformed again.
import { hasFailed, type Outcome } from '../core/attempt-result.js';
import { andThen } from '../core/values.js';
import type { PendingRequest } from '../http/call.js';
import type { HttpResult } from '../http/result.js';
import { classifyStatus } from '../http/status.js';
import { classifyUnsent, classifyWithoutErrorStatus, hasErrorStatus, resultOf } from './attempt/classify.js';
import { intercept, withInterceptors } from './attempt/intercept.js';
import { prepare, type Prepared, type Preparing, type Unsent } from './attempt/prepare.js';
import { receive, type Received } from './attempt/receive.js';
import { send } from './attempt/send.js';
import type { AxiosCall } from './call.js';
import { configForAxios, startFirstAttempt, type FirstAttempt } from './first-attempt.js';
import type { AxiosCallStart } from './start.js';
import type { Config } from './types.js';
import { runOn } from './user-interceptors.js';

/** Our interceptors for one call. They run just before and just after axios dispatches the request. */
export class RetryInterceptors {
  /** Set between the two. */
  private first: FirstAttempt | undefined;

  constructor(private readonly start: AxiosCallStart) {}

  /** Saves the request, and returns the config for axios to dispatch. */
  onRequest(config: Config): Config | Promise<Config> {
    return andThen(startFirstAttempt(this.start, config, runLoop), (first) => {
      this.first = first;
      return configForAxios(first);
    });
  }

  /** The response-error interceptor. It classifies the failure, and gives the loop the way to send the request again. */
  onError(error: unknown): unknown {
    const first = this.takeFirstAttempt();
    if (first?.sentBy !== 'axios') return first?.finalResult ?? this.passOn({ error });
    const { call, prepared } = first;
    const received = receive(call, prepared, { error });
    return call.run(sendAttempt, classify(call, received)).then((outcome) => call.deliver(outcome));
  }

  /** A success enters the loop only if it may yet count as a failure. */
  onResponse(value: unknown): unknown {
    const first = this.takeFirstAttempt();
    if (first?.sentBy !== 'axios') return first?.finalResult ?? this.passOn({ value });
    const { call, prepared } = first;
    const received = receive(call, prepared, { value });
    const enterLoop = (intercepting?: Promise<Outcome>) =>
      call.run(sendAttempt, classify(call, received, intercepting)).then((outcome) => call.deliver(outcome));

    // A truncated HTTP/2 body has become an error by now.
    if (hasFailed(received.outcome) || call.policy.shouldRetryResult || call.scope.cancellation)
      return enterLoop();
    const intercepting = intercept(call, received.outcome, prepared.attemptScope);
    if (!intercepting) return call.deliver(received.outcome);
    return Promise.resolve(call.scope.race(intercepting)).then(
      (delivered) => (hasFailed(delivered) ? enterLoop(intercepting) : call.deliver(delivered)),
      () => enterLoop(intercepting),
    );
  }

  /** If a per-call request interceptor throws, the per-attempt ones hear of it, as they would without us. */
  onRequestError(error: unknown): unknown {
    return runOn(this.start.interceptors.accepted, { error });
  }

  /** A per-call request interceptor threw, so `onRequest` never ran, and there is nothing to retry. */
  private passOn(outcome: Outcome): Promise<unknown> {
    this.start.scope.close();
    return runOn(this.start.interceptors.response, outcome);
  }

  /** The attempt is forgotten here, or its body would stay in memory through every wait. */
  private takeFirstAttempt(): FirstAttempt | undefined {
    const { first } = this;
    this.first = undefined;
    return first;
  }
}

/** Classifies an attempt, and adds what the per-attempt response interceptors make of it. They may be running already. */
function classify(call: AxiosCall, received: Received, intercepting?: Promise<Outcome>): Promise<HttpResult> {
  const { outcome, prepared } = received;
  const { error } = outcome;
  const classification = hasErrorStatus(error)
    ? classifyStatus(error.response.status, error.response.headers, call.policy.statusCodes)
    : classifyWithoutErrorStatus(received, call.policy);
  const result = resultOf(call, received, classification);
  return withInterceptors(call, result, prepared, outcome, intercepting);
}

/** Issues the request through the same instance. The loop calls this after each wait. */
async function sendAttempt(call: AxiosCall, pending: PendingRequest): Promise<HttpResult> {
  return andThen(prepare(call, pending), (prepared) => sendPrepared(call, prepared));
}

async function sendPrepared(call: AxiosCall, prepared: Prepared | Unsent): Promise<HttpResult> {
  if (prepared.isUnsent) return classifyUnsent(call, prepared);
  const outcome = await send(call, prepared);
  return classify(call, receive(call, prepared, outcome));
}

/** Has the loop send the first attempt too, like a retry. That attempt may have been prepared already. */
async function runLoop(call: AxiosCall, preparing?: Preparing): Promise<unknown> {
  const firstAttempt = preparing && andThen(preparing, (prepared) => sendPrepared(call, prepared));
  return call.deliver(await call.run(sendAttempt, firstAttempt));
}
