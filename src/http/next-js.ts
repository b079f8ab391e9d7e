import { fieldOf, type ErrorFacts } from '../core/errors.js';
import { textOf } from '../core/values.js';

/**
 * Whether an error is how Next.js carries out `notFound()` or `redirect()`, or finds out during a build that a page is
 * dynamic. Those have a `digest` in capitals, where that of a real error is a hash.
 */
export const isNextJsSignal = ({ source }: ErrorFacts): boolean =>
  /^[A-Z]+_[A-Z]/.test(textOf(fieldOf(source, 'digest')));
