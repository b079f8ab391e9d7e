// How a call through axios begins. That takes two steps, since the per-call request interceptors run in between.
import type { AxiosInstance } from 'axios';
import { CancelScope } from '../core/cancel-scope.js';
import { readOptions, timeLimit, unknownOption } from '../core/options.js';
import { assertBounded } from '../core/policy.js';
import { copyFields, getProperty, tryOrUndefined } from '../core/values.js';
import { tellAddOns, type CallStart, type HttpPolicy } from '../http/call.js';
import { newKey } from '../http/idempotency.js';
import type { PolicyFor } from '../http/options.js';
import { RetryRecord } from '../http/retry-record.js';
import type { Write, WriteLog } from '../http/write-order.js';
import { closeWithCall } from '../node/index.js';
import { AxiosCall } from './call.js';
import { asFlat, fullUrlOf, targetOf } from './config.js';
import { SavedRequest } from './saved-request/saved-request.js';
import type { Config } from './types.js';
import { editable, withKey, type UserInterceptors } from './user-interceptors.js';

/** An axios instance that retries. */
export interface Client {
  readonly instance: AxiosInstance;
  readonly policyFor: PolicyFor;
  readonly writeLog: WriteLog;
}

export interface AxiosCallStart extends CallStart {
  readonly client: Client;
  readonly interceptors: UserInterceptors;
  /** The options as the caller gave them; `undefined` if they are bad. */
  readonly policy: HttpPolicy | undefined;
  readonly write: Write | undefined;
}

/** The first step, in the tick in which the call is made. The call's clock starts now. */
export function beginCall(client: Client, interceptors: UserInterceptors, config: Config): AxiosCallStart {
  const scope = new CancelScope();
  const record = new RetryRecord();
  const entryPoint = {
    name: 'axios',
    // It may be a `URL` object, though axios's typings don't say so.
    baseUrl: client.instance.defaults.baseURL?.toString(),
    hasPerCallInterceptors: interceptors.hasPerCall,
  } as const;
  // The second step reports bad options, unless an interceptor has put them right by then.
  const policy = tryOrUndefined(() => policyOf(client, config));
  if (policy?.use.length) {
    tellAddOns({ entryPoint, record, scope, policy, signal: config.signal, url: targetOf(config).url });
  }
  if (policy?.body) closeWithCall(config.data, scope, config.headers);
  const write = beginWrite(client, config, policy, scope);
  return { entryPoint, record, scope, client, interceptors, policy, write };
}

function beginWrite(
  { instance, writeLog }: Client,
  config: Config,
  policy: HttpPolicy | undefined,
  scope: CancelScope,
) {
  const url = () => fullUrlOf(instance, config) ?? '';
  return writeLog.begin(config.method ?? 'get', policy?.ordered, scope, url, config.retryState !== undefined);
}

/** The second step saves the request, and starts the deadline. It throws if the options are bad. */
export function createCall(start: AxiosCallStart, given: Config): AxiosCall {
  const { client, interceptors } = start;
  const { hasPerCall } = interceptors;
  const config = asFlat(editable(given));
  // Only a per-call interceptor can have changed the options since the first step.
  const policy = start.policy && !hasPerCall ? start.policy : policyOf(client, config);
  assertBounded(policy, config.signal ?? config.cancelToken);
  const { method, url } = targetOf(config);
  // A per-call interceptor may match a response to its request by an object that it put on the config.
  const saved = new SavedRequest(config, hasPerCall);
  withKey(saved.settings, newKey(policy, method, config.headers));
  const call = new AxiosCall(policy, start, {
    instance: client.instance,
    interceptors,
    saved,
    signal: config.signal,
    cancelToken: config.cancelToken,
    firstUrl: url,
    perCallConfig: hasPerCall ? given : undefined,
    key: '',
    inFlight: undefined,
    attemptScope: undefined,
  });
  // A per-call interceptor may have set `ordered` too.
  if (policy.ordered === false) start.write?.end();
  else call.write = start.write ?? (hasPerCall ? beginWrite(client, config, policy, start.scope) : undefined);
  return call.start();
}

/** The per-request keys of retry-axios and axios-retry. Ignoring one could retry a request that asked not to be. */
const FOREIGN_KEYS = ['raxConfig', 'axios-retry'];

function policyOf({ instance, policyFor }: Client, config: Config): HttpPolicy {
  const foreignKey = FOREIGN_KEYS.find((key) => key in config);
  if (foreignKey) {
    throw unknownOption(foreignKey, 'retry, and remove any other retry plugin');
  }
  // axios merges a null over the instance's default, where we take it for "not set".
  const policy = policyFor(
    config.retry === null ? copyFields(instance.defaults).retry : config.retry,
    instance.defaults.retry,
  );
  if (policy.deadline <= 0) {
    // In the instance's defaults it is for every call, so a 0 there was meant as "no limit". This throws for that.
    readOptions({}, { deadline: getProperty(instance.defaults.retry, 'deadline') }, { deadline: timeLimit });
  }
  return policy;
}
