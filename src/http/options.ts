import { badValue, callback, duration, readOptions, type Rule, type Rules } from '../core/options.js';
import { commonRules, defaults } from '../core/policy.js';
import { asRecord, isFunction, isObject } from '../core/values.js';
import type { HttpPolicy, SendWrapper } from './call.js';
import { statusCodesRule, TRANSIENT_STATUSES } from './status.js';

const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY'];

const flagOrCallback: Rule = {
  accepts: (value) => typeof value === 'boolean' || isFunction(value),
  expected: 'a boolean or a function',
};

const isMethodName = (name: unknown) => typeof name === 'string' && /^\s*[\w-]+\s*$/.test(name);
const isAddOn = (value: unknown) => isFunction(asRecord<keyof SendWrapper>(value).applyAddOns);

const httpRules: Rules = {
  ...commonRules,
  statusCodes: statusCodesRule,
  maxRetryAfter: duration,
  waitForOnline: duration,
  methods: {
    accepts: (value) => Array.isArray(value) && value.every(isMethodName),
    expected: 'an array of method names',
  },
  idempotent: flagOrCallback,
  idempotencyKey: flagOrCallback,
  use: {
    accepts: (value) => Array.isArray(value) && value.every(isAddOn),
    expected: 'an array of add-ons, such as [circuitBreaker()]',
  },
  shareRateLimit: 'the rateLimit() add-on',
  body: 'it on a single request',
};

/**
 * Checks a client's options. The result lays the `retry` of one of its requests over them.
 * `ownRules` are the options that only this entry point has.
 */
export function readClientOptions(options: unknown, ownRules: Rules): (retry: unknown) => HttpPolicy {
  const clientRules = { ...httpRules, ...ownRules };
  const requestRules = { ...clientRules, body: callback };
  const client = readOptions<HttpPolicy>(
    { ...defaults, statusCodes: TRANSIENT_STATUSES, methods: SAFE_METHODS, use: [] },
    options,
    clientRules,
  );

  return (retry) => {
    if (retry === undefined || retry === null || retry === true) return client;
    if (isObject(retry)) return readOptions(client, retry, requestRules);
    if (retry === false || typeof retry === 'number') {
      return readOptions(client, { retries: Number(retry) }, requestRules);
    }
    throw badValue('retry', 'options, a number or a boolean', retry);
  };
}
