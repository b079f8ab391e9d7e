// The plugin itself. Start reading here.
//
// `onRequest` saves the request, and puts `retryState` on its config. axios sends it. If that fails, `onError` classifies
// `error.response.status` against `statusCodes`, and the loop backs off and sends the request again through the same instance.
//
// Each call gets its own interceptors, in place of one shared `interceptors.response.use(null, …)`, because:
// - an error from a transform or a custom adapter has no config by which to find its call;
// - a retry would pass through the later response interceptors too, so a toast would show for every attempt;
// - an earlier interceptor that maps the error would switch retries off;
// - the config of an error has been transformed already, and would be transformed again.
import { hasFailed, unwrap, type Outcome } from '../core/attempt-result.js';
import { CancelScope } from '../core/cancel-scope.js';
import { asRecord, noop, tryOrUndefined } from '../core/values.js';
import type { HttpPolicy, HttpResult } from '../http/call.js';
import { RetryRecord } from '../http/retry-record.js';
import type { PageWrite } from '../http/superseded.js';
import { AxiosAttempt } from './attempt.js';
import { createCall, retryOptionOf, type AxiosCall, type Client } from './call.js';
import { baseUrlOf, configHoldersOf, targetOf } from './config.js';
import { HandOver } from './hand-over.js';
import { emptyConfig } from './internals/send.js';
import type { Config } from './types.js';
import { runOn, type UserInterceptors } from './user-interceptors.js';

/** Our interceptors for one call. They run just before and just after axios dispatches the request. */
export class RetryInterceptors {
  /** Its clock starts now, since the time that the per-call interceptors take is part of the call. */
  private readonly scope = new CancelScope();
  private readonly record = new RetryRecord();
  private readonly pageWrite: PageWrite | undefined;
  private call: AxiosCall | undefined;
  /** The config that the per-call interceptors know, if there are any. */
  private perCallConfig: Config | undefined;
  /** The first attempt, while axios's own chain is sending it. */
  private attempt: AxiosAttempt | undefined;
  /** What the caller will get, if the loop has started before axios's own chain has ended. */
  private finalResult: Promise<unknown> | undefined;

  constructor(
    private readonly client: Client,
    private readonly interceptors: UserInterceptors,
    config: Config,
  ) {
    const { scope, record } = this;
    this.pageWrite = client.writeLog.begin(config.method ?? 'get', scope, config.retryState !== undefined);
    // `onRequest` reports bad options, unless an interceptor has put them right by then.
    const policy = tryOrUndefined(() => client.policyFor(retryOptionOf(client, config)));
    if (policy?.use.length) {
      const start = {
        record,
        scope,
        policy,
        signal: config.signal,
        url: targetOf(config).url,
        baseUrl: baseUrlOf(client.instance),
      };
      for (const addOn of policy.use) addOn.onCallMade?.(start);
    }
  }

  /** Returns the config for axios to send. It never throws: in a synchronous chain, older axios would send the request anyway. */
  onRequest(config: Config): Config | Promise<Config> {
    const { scope, record, interceptors } = this;
    try {
      const call = createCall(this.client, interceptors, config, { scope, record }).start();
      call.pageWrite = this.pageWrite;
      this.call = call;
      this.perCallConfig = interceptors.hasPerCall ? config : undefined;
      if (actsBeforeFirstAttempt(call.policy) || scope.isCancelled()) return this.startLoopEarly(call);

      call.startAttempt();
      const attempt = new AxiosAttempt(call, call.context);
      const preparing = attempt.prepare();
      // axios's own chain sends the first attempt if it can. If not, we send it like a retry, and the chain sends nothing.
      const sendLikeRetry = () => this.skipDispatch(this.runLoop(call, attempt.sendAndClassify(preparing)));
      const sendOnOwnChain = () => {
        if (!attempt.outgoing || !attempt.suitsOwnChain) return sendLikeRetry();
        this.attempt = attempt;
        return attempt.outgoing;
      };
      if (!preparing) return sendOnOwnChain();
      // A synchronous chain can't wait for a config. Any other waits, until the call is cancelled.
      if (interceptors.isSynchronous) return sendLikeRetry();
      return Promise.resolve(scope.race(preparing)).then(sendOnOwnChain, sendLikeRetry);
    } catch (error) {
      scope.close();
      return this.skipDispatch(Promise.resolve({ error }).then(unwrap));
    }
  }

  /** The response-error interceptor. It classifies the failure, and the loop decides whether to retry it. */
  onError(error: unknown): unknown {
    const { call, attempt } = this;
    if (!call || !attempt) return this.onChainEnd({ error });
    this.attempt = undefined;
    return this.runLoop(call, attempt.classify(attempt.noteOutcome({ error })));
  }

  /** A success passes through the per-attempt response interceptors. It enters the loop only if it may yet count as a failure. */
  onResponse(response: unknown): unknown {
    const { call, attempt, scope } = this;
    if (!call || !attempt) return this.onChainEnd({ value: response });
    this.attempt = undefined;
    // A truncated HTTP/2 body turns into a failure here.
    const outcome = attempt.noteOutcome({ value: response });
    if (hasFailed(outcome) || call.policy.shouldRetryResult || scope.cancellation) {
      return this.runLoop(call, attempt.classify(outcome));
    }
    if (this.interceptors.response.length === 0) return this.deliver(call, outcome);

    const rawResponse = { ...asRecord(response) };
    const intercepting = attempt.runResponseInterceptors(outcome);
    const enterLoop = () =>
      this.runLoop(
        call,
        intercepting.then((delivered) => attempt.classifySuccess(outcome, rawResponse, delivered)),
      );
    const onIntercepted = (delivered: Outcome) =>
      hasFailed(delivered) ? enterLoop() : this.deliver(call, delivered);
    return Promise.resolve(scope.race(intercepting)).then(onIntercepted, enterLoop);
  }

  /** If a per-call request interceptor throws, the per-attempt ones hear of it, as they would without us. */
  onRequestError(error: unknown): unknown {
    return runOn(this.interceptors.accepted, { error });
  }

  /** Runs the loop (`core/loop.ts`), which waits and sends the request again for as long as it may. */
  private runLoop(call: AxiosCall, firstAttempt?: Promise<HttpResult>): Promise<unknown> {
    return call.run(firstAttempt).then((outcome) => this.deliver(call, outcome));
  }

  /** Ends the call. It returns or throws what the per-call response interceptors, and then the caller, get. */
  private deliver(call: AxiosCall, outcome: Outcome): unknown {
    this.scope.close();
    call.context.handOver?.decline();
    if (this.perCallConfig) restoreConfig(this.perCallConfig, configHoldersOf(outcome, call.record.state));
    return unwrap(outcome);
  }

  private startLoopEarly(call: AxiosCall): Config | Promise<Config> {
    const handOver = new HandOver();
    call.context.handOver = handOver;
    return handOver.begin(() => {
      this.keepFinalResult(this.runLoop(call));
      // A call that has to queue must not see what the caller does to its objects meanwhile.
      if (call.attempts === 0) call.context.saved.keep();
    }, this.interceptors.isSynchronous);
  }

  /** Returns a config that makes axios's own chain send nothing. The caller gets `finalResult` in place of its outcome. */
  private skipDispatch(finalResult: Promise<unknown>): Config {
    this.keepFinalResult(finalResult);
    return emptyConfig();
  }

  private keepFinalResult(finalResult: Promise<unknown>): void {
    this.finalResult = finalResult;
    // It may fail before axios's chain has come to us, and must not count as an unhandled rejection.
    finalResult.catch(noop);
  }

  /** Takes the outcome of axios's own chain, when `onRequest` didn't give it an attempt to send. */
  private onChainEnd(outcome: Outcome): Promise<unknown> {
    this.call?.context.handOver?.end(outcome);
    if (this.finalResult) return this.finalResult;
    // A per-call request interceptor threw, so `onRequest` never ran.
    this.scope.close();
    return runOn(this.interceptors.response, outcome);
  }
}

const actsBeforeFirstAttempt = ({ use, budget, body, waitForOnline }: HttpPolicy): boolean =>
  use.length > 0 || Boolean(budget) || body !== undefined || waitForOnline > 0;

/** Gives the caller's response or error the config object that the per-call interceptors know, as it was last sent. */
function restoreConfig(known: Config, holders: { config: Config }[]): void {
  const sent = holders[0]?.config;
  if (!sent || !Object.isExtensible(known)) return;
  for (const key in known) if (!(key in sent)) Reflect.deleteProperty(known, key);
  Object.assign(known, sent);
  for (const holder of holders) Reflect.set(holder, 'config', known);
}
