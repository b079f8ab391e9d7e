import { flag, readOptions, type Rules } from '../core/options.js';
import { defaults } from '../core/policy.js';
import { functionRules, type FunctionPolicy } from '../function/run.js';

export interface DatabasePolicy extends FunctionPolicy {
  readonly idempotent?: boolean;
  readonly isolation?: string;
}

export const readDatabaseOptions = (options: unknown, ownRules?: Rules): DatabasePolicy =>
  readOptions<DatabasePolicy>(defaults, options, { ...functionRules, idempotent: flag, ...ownRules });
