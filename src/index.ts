export { attachRetry } from './axios/attach-retry.js';
export type { Attachment, AttachRetryOptions, AxiosRetryEvent, RequestRetryOptions } from './axios/types.js';
export { createBudget, type Budget, type BudgetOptions } from './core/budget.js';
export type { OnGiveUpEvent, OnRetryEvent, RetryEvent, RetryState, StopReason } from './core/types.js';
