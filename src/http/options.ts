import {
  badValue,
  callback,
  flag,
  listOf,
  readOptions,
  timeLimit,
  type Rule,
  type Rules,
} from '../core/options.js';
import { commonRules, defaults, IDEMPOTENT_ADVICE } from '../core/policy.js';
import { asRecord, getProperty, isFunction, isObject } from '../core/values.js';
import type { HttpPolicy, SendWrapper } from './call.js';
import { IDEMPOTENT_METHODS, methodsRule } from './methods.js';
import { networkRules, TRANSIENT_STATUSES } from './status.js';

const flagOrCallback: Rule = {
  accepts: (value) => typeof value === 'boolean' || isFunction(value),
  expected: 'a boolean or a function',
};

const isAddOn = (value: unknown) => isFunction(asRecord<keyof SendWrapper>(value).applyAddOns);

const httpDefaults: HttpPolicy = {
  ...defaults,
  statusCodes: TRANSIENT_STATUSES,
  methods: IDEMPOTENT_METHODS,
  use: [],
  advice: {
    ...defaults.advice,
    'not-idempotent': IDEMPOTENT_ADVICE,
    'body-not-replayable': ' (give retry.body, to make a new body for each attempt)',
    superseded: ' (if both writes are needed, set ordered: false)',
  },
};

const httpRules: Rules = {
  ...commonRules,
  ...networkRules,
  methods: methodsRule,
  idempotent: flagOrCallback,
  idempotencyKey: { ...flagOrCallback, advice: 'To send a key of your own, set the Idempotency-Key header' },
  ordered: flag,
  timeout: timeLimit,
  use: listOf({
    accepts: isAddOn,
    expected: 'an add-on',
    advice: 'Call it, as in rateLimit(). A budget goes in the option budget',
  }),
  signal: "the request's own signal",
};

/** Checks the `retry` of a request, and lays it over its client's options. axios has merged `defaultRetry` into it. */
export type PolicyFor = (retry: unknown, defaultRetry?: unknown) => HttpPolicy;

/**
 * Checks a client's options.
 * `ownRules` are for the options of the libraries that this entry point replaces.
 */
export function readClientOptions(options: unknown, ownRules?: Rules): PolicyFor {
  const requestRules = { ...httpRules, ...ownRules, body: callback };
  // axios users write 0 for "no limit", which here would fail every call.
  const clientRules = { ...requestRules, deadline: timeLimit, body: 'it on a single request' };
  const client = readOptions(httpDefaults, options, clientRules);

  return (retry, defaultRetry) => {
    if (retry === undefined || retry === null || retry === true) return client;
    if (!isObject(retry) && retry !== false && typeof retry !== 'number') {
      throw badValue('retry', 'options, a number or a boolean', retry);
    }
    const policy = readOptions(client, isObject(retry) ? retry : { retries: Number(retry) }, requestRules);
    const retries = retriesIn(retry);
    return Object.assign(policy, {
      hasOwnRetries: retries !== undefined && retries !== retriesIn(defaultRetry),
    });
  };
}

const retriesIn = (retry: unknown) => (typeof retry === 'number' ? retry : getProperty(retry, 'retries'));
