import { newBudget } from '../core/budget/budget.js';
import { badValue, callback, duration, readOptions, type Rule, type Rules } from '../core/options.js';
import { commonRules, defaults } from '../core/policy.js';
import { isFunction, isObject, shapeOf } from '../core/values.js';
import type { HttpPolicy, LayerAddOn } from './layer.js';
import { statusCodesRule, TRANSIENT_STATUSES } from './status.js';

const SAFE_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY'];

const flagOrCallback: Rule = {
  accepts: (value) => typeof value === 'boolean' || isFunction(value),
  expected: 'a boolean or a function',
};

const isMethodName = (name: unknown) => typeof name === 'string' && /^\s*[\w-]+\s*$/.test(name);
const isAddOn = (value: unknown) => isFunction(shapeOf<keyof LayerAddOn>(value).layer);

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
  shareRateLimit: flagOrCallback,
  use: {
    accepts: (value) => Array.isArray(value) && value.every(isAddOn),
    expected: 'an array of add-ons, such as [circuitBreaker()]',
  },
  body: 'it on a single request',
};

function readHttpOptions(base: HttpPolicy, options: unknown, rules: Rules): HttpPolicy {
  const policy = readOptions(base, options, rules);
  if (policy.methods === base.methods) return policy;
  return { ...policy, methods: policy.methods.map((method) => method.trim().toUpperCase()) };
}

/**
 * Checks a client's options. The result lays the `retry` of one of its requests over them.
 * `ownRules` are the options that only this entry point has.
 */
export function readClientOptions(options: unknown, ownRules: Rules): (retry: unknown) => HttpPolicy {
  const clientRules = { ...httpRules, ...ownRules };
  const requestRules = { ...clientRules, body: callback };
  const client = readHttpOptions(
    { ...defaults, statusCodes: TRANSIENT_STATUSES, methods: SAFE_METHODS, use: [], budget: newBudget() },
    options,
    clientRules,
  );

  return (retry) => {
    if (retry === undefined || retry === null || retry === true) return client;
    if (retry === false) return { ...client, retries: 0 };
    if (typeof retry === 'number') return readHttpOptions(client, { retries: retry }, requestRules);
    if (isObject(retry)) return readHttpOptions(client, retry, requestRules);
    throw badValue('retry', 'options, a number or a boolean', retry);
  };
}
