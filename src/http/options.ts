import { newBuckets } from '../core/budget.js';
import {
  badValue,
  callback,
  commonRules,
  defaults,
  flag,
  isFunction,
  networkRules,
  readOptions,
  type Policy,
  type Rule,
  type Rules,
} from '../core/options.js';
import type { NetworkOptions } from '../core/types.js';

/** The options that `attachRetry` and `wrapFetch` add to the common ones. */
export interface HttpOptions<Request> extends NetworkOptions {
  /**
   * The methods that are safe to repeat, in any letter case.
   * @default ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY']
   */
  methods?: readonly string[] | undefined;
  /**
   * Declares the request safe, or unsafe, to repeat. It outranks the method and the key.
   * @default by method or `Idempotency-Key`
   * @example api.post('/search', query, { retry: { idempotent: true } })
   */
  idempotent?: boolean | undefined;
  /**
   * Adds an `Idempotency-Key` to a request outside `methods` that has none. Use it only with a server that
   * honours the header, since the request is then repeated.
   * @default false
   */
  idempotencyKey?: boolean | (() => string) | undefined;
  /**
   * A rate-limit answer pauses every call with the same key: the origin, or the string or number
   * that the function returns.
   * @default false
   * @example shareRateLimit: (request) => request.headers.get('x-tenant')
   */
  shareRateLimit?: boolean | ((request: Request) => unknown) | undefined;
}

/** The option that only a single request can have. */
export interface BodyOption<Body> {
  /**
   * Makes a fresh body for each attempt, the first included. This is how a stream is retried.
   * @default none
   * @example body: () => createReadStream(path)
   */
  body?: (() => Body | PromiseLike<Body>) | undefined;
}

export interface HttpPolicy extends Policy {
  methods: readonly string[];
  idempotent?: boolean;
  idempotencyKey?: boolean | (() => string);
  shareRateLimit?: boolean | ((request: unknown) => unknown);
  body?: () => unknown;
}

const switchOrFunction: Rule = [
  (value) => typeof value === 'boolean' || isFunction(value),
  'a boolean or a function',
];

const clientRules: Rules = {
  ...commonRules,
  ...networkRules,
  methods: [
    (value) =>
      Array.isArray(value) && value.every((name) => typeof name === 'string' && /^\s*[\w-]+\s*$/.test(name)),
    'an array of method names',
  ],
  idempotent: flag,
  idempotencyKey: switchOrFunction,
  shareRateLimit: switchOrFunction,
  body: 'it on a single request',
  // axios-retry
  retryCondition: 'shouldRetry',
  retryDelay: 'delay',
  shouldResetTimeout: 'deadline: each attempt has the whole timeout',
  onMaxRetryTimesExceeded: 'onGiveUp',
  validateResponse: 'shouldRetryResult',
  // retry-axios
  retry: 'retries',
  noResponseRetries: 'retries',
  httpMethodsToRetry: 'methods',
  statusCodesToRetry: 'statusCodes',
  onError: 'onRetry',
  onRetryAttempt: 'onRetry',
  backoffType: 'factor or delay',
  checkRetryAfter: 'maxRetryAfter',
  maxRetryDelay: 'maxDelay',
};

const requestRules: Rules = { ...clientRules, body: callback };

export function readClientOptions(options: unknown): HttpPolicy {
  const methods = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY'];
  return readOptions<HttpPolicy>({ ...defaults, methods, budget: newBuckets() }, options, clientRules);
}

/** Lays a request's `retry` over its client's policy. */
export function readRequestOptions(client: HttpPolicy, retry: unknown): HttpPolicy {
  if (retry === undefined || retry === true) return client;
  const options =
    retry === false || typeof retry === 'number' ? { retries: retry === false ? 0 : retry } : retry;
  if (typeof options !== 'object' || !options)
    throw badValue('retry', 'options, a number or a boolean', retry);
  return readOptions(client, options, requestRules);
}
