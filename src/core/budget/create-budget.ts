import { newBudget } from './budget.js';
import type { Budget, BudgetOptions } from './types.js';

/**
 * Makes a retry budget to tune, or to share among clients. It keeps one bucket of tokens for each origin.
 * @example
 * const budget = createBudget({ ratio: 0.2 });
 * attachRetry(orders, { budget });
 * attachRetry(billing, { budget });
 */
export const createBudget: (options?: BudgetOptions) => Budget = newBudget;
