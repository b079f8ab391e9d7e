import axios, { type AxiosInstance, type AxiosResponse } from 'axios';
import { hasFailed, type AttemptResult, type Target } from '../core/attempt-result.js';
import type { Cancellation, CancelScope, Signal } from '../core/cancel-scope.js';
import { readError } from '../core/errors.js';
import { readOptions, timeLimit, unknownOption } from '../core/options.js';
import { assertBounded } from '../core/policy.js';
import { copyFields, getProperty } from '../core/values.js';
import { errorWithinTick } from '../http/abort.js';
import {
  HttpCall,
  type CallStart,
  type HttpPolicy,
  type HttpResult,
  type RequestPlan,
} from '../http/call.js';
import { newKey } from '../http/idempotency.js';
import { isRead } from '../http/methods.js';
import { isAxiosCancel } from '../http/network-errors.js';
import type { RetryRecord } from '../http/retry-record.js';
import type { WriteLog } from '../http/superseded.js';
import { AccountGuard } from './account-guard.js';
import { AxiosAttempt, type AxiosCallContext } from './attempt.js';
import { followToken } from './cancellation.js';
import { asFlat, targetOf } from './config.js';
import { SavedRequest } from './snapshot/saved-request.js';
import type { Config } from './types.js';
import { editable, withKey, type UserInterceptors } from './user-interceptors.js';

/** One call through an axios instance. */
export class AxiosCall extends HttpCall {
  readonly signal: Signal | undefined;

  constructor(
    policy: HttpPolicy,
    scope: CancelScope,
    readonly context: AxiosCallContext,
    record?: RetryRecord,
  ) {
    super(policy, scope, record);
    this.signal = context.signal;
  }

  fork(policy: HttpPolicy, scope: CancelScope): AxiosCall {
    return new AxiosCall(policy, scope, this.context, this.record);
  }

  target(): Target {
    return targetOf(this.context.saved.settings);
  }

  request(): Config {
    return this.context.saved.forHooks(this.record.state);
  }

  override eventFields({ outcome, status }: AttemptResult): object {
    const config = this.request();
    if (hasFailed(outcome)) return { config };
    // axios resolves with nothing but a response.
    const response = outcome.value as AxiosResponse;
    const message = `Request failed with status code ${status}`;
    return {
      config,
      error: new axios.AxiosError(message, 'ERR_BAD_RESPONSE', response.config, response.request, response),
    };
  }

  /** Takes over what `onRetry` has done to the event's config. */
  override noteRetry(result: AttemptResult, delay: number): void {
    this.context.saved.acceptEdits();
    super.noteRetry(result, delay);
  }

  hasReplayableBody(): boolean {
    return this.context.saved.isReplayable();
  }

  override followCaller(scope: CancelScope): void {
    const { context } = this;
    super.followCaller(scope);
    if (context.cancelToken) followToken(scope, context.cancelToken);
    scope.onClose(() => context.attemptScope?.close());
  }

  createError(code: string, message: string): Error {
    return new axios.AxiosError(message, code, this.configForError());
  }

  /** axios's usual error for a call that was aborted, or its timeout error for one that met the deadline. */
  override async cancelError(cancellation: Cancellation): Promise<unknown> {
    const { reason, error } = cancellation;
    if (reason === 'deadline') return this.createError('ETIMEDOUT', readError(error).message);
    if (reason !== 'aborted') return super.cancelError(cancellation);
    const { inFlight } = this.context;
    const ownError = inFlight && (await errorWithinTick(inFlight));
    // A cancel token's reason is axios's error already.
    return (
      [ownError, error].find(isAxiosCancel) ??
      Object.assign(new axios.CanceledError(), { config: this.configForError() })
    );
  }

  protected async attempt(plan: RequestPlan): Promise<HttpResult> {
    const attempt = new AxiosAttempt(this, this.context, plan);
    if (this.policy.body) attempt.config.data = attempt.madeBody = await this.makeBody();
    return attempt.sendAndClassify(attempt.prepare());
  }

  /** The request, fit to be sent again as a new call. That call has this one's idempotency key. */
  private configForError(): Config {
    return withKey({ ...this.request() }, this.context.key);
  }
}

/** The per-request keys of retry-axios and axios-retry. Ignoring one could retry a request that asked not to be. */
const FOREIGN_KEYS = ['raxConfig', 'axios-retry'];

/** An axios instance that retries. */
export interface Client {
  readonly instance: AxiosInstance;
  /** Checks the `retry` of a request, and lays it over the options of `attachRetry`. */
  readonly policyFor: (retry: unknown) => HttpPolicy;
  readonly writeLog: WriteLog;
}

/** axios merges a null over the instance's default, where we take it for "not set". */
export const retryOptionOf = ({ instance }: Client, { retry }: Config): unknown =>
  retry === null ? copyFields(instance.defaults).retry : retry;

function policyOf(client: Client, config: Config): HttpPolicy {
  const foreignKey = FOREIGN_KEYS.find((key) => key in config);
  if (foreignKey)
    throw unknownOption(foreignKey, 'retry, and check that no other retry plugin is on this instance');
  const policy = client.policyFor(retryOptionOf(client, config));
  if (policy.deadline <= 0) {
    // In the instance's defaults it is for every call, so a 0 there was meant as "no limit". This throws for that.
    readOptions(
      {},
      { deadline: getProperty(client.instance.defaults.retry, 'deadline') },
      { deadline: timeLimit },
    );
  }
  assertBounded(policy, config.signal ?? config.cancelToken);
  return policy;
}

/** Makes the call for a config, and saves its request. It throws if the options are bad. */
export function createCall(
  client: Client,
  interceptors: UserInterceptors,
  given: Config,
  { scope, record }: Pick<CallStart, 'scope' | 'record'>,
): AxiosCall {
  const config = asFlat(editable(given));
  const policy = policyOf(client, config);
  const { method, url } = targetOf(config);
  // A per-call interceptor may match a response to its request by an object that it put on the config.
  const saved = new SavedRequest(config, interceptors.hasPerCall);
  withKey(saved.settings, newKey(policy, method, config.headers));
  return new AxiosCall(
    policy,
    scope,
    {
      instance: client.instance,
      interceptors,
      saved,
      signal: config.signal,
      cancelToken: config.cancelToken,
      firstUrl: url,
      key: '',
      accountGuard: isRead(method) ? undefined : new AccountGuard(),
      handOver: undefined,
      inFlight: undefined,
      attemptScope: undefined,
    },
    record,
  );
}
