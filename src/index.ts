export { attachRetry } from './axios/attach-retry.js';
export type {
  Attachment,
  AttachRetryOptions,
  AxiosLike,
  AxiosRetryEvent,
  RequestRetryOptions,
} from './axios/types.js';
export { createBudget, type Budget, type BudgetOptions } from './core/budget.js';
export type { OnGiveUpEvent, OnRetryEvent, RetryEvent, RetryState, StopReason } from './core/types.js';
export { retryMongo } from './database/mongo.js';
export type { DatabaseOptions } from './database/options.js';
export { retryPostgres, type PostgresOptions, type PostgresPool } from './database/postgres.js';
export type { PostgresClient } from './database/transaction.js';
export {
  wrapFetch,
  type RetryingFetch,
  type RetryRequestInit,
  type WrapFetchOptions,
} from './fetch/wrap-fetch.js';
export { retry, type RetryOptions } from './function/retry.js';
export type { AttemptContext } from './function/task.js';
export { reconnectWebSocket, type WebSocketError, type WebSocketOptions } from './websocket/reconnect.js';
export type { WebSocketClose, WebSocketLike } from './websocket/watch.js';
