// What a request's method says about it. A method may be written in any letter case.
import { listOf } from '../core/options.js';

/** The methods that HTTP defines as idempotent. */
export const IDEMPOTENT_METHODS = ['GET', 'HEAD', 'OPTIONS', 'PUT', 'DELETE', 'TRACE', 'QUERY'];

export const methodsRule = listOf({
  accepts: (name) => typeof name === 'string' && /^\s*[\w-]+\s*$/.test(name),
  expected: 'a method name',
});

export const isRead = (method: string): boolean => /^(GET|HEAD|OPTIONS|TRACE|QUERY)$/i.test(method);

/** Whether the `methods` option says that a method is safe to repeat. */
export const isSafeMethod = ({ methods }: { readonly methods: readonly string[] }, method: string): boolean =>
  methods.some((safe) => safe.trim().toUpperCase() === method.toUpperCase());
