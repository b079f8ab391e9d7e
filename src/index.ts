export { createBudget, type BudgetOptions } from './add-ons/budget/budget.js';
export { circuitBreaker, type CircuitBreakerOptions } from './add-ons/circuit-breaker/circuit-breaker.js';
export { failover } from './add-ons/failover/failover.js';
export { openTelemetry, type OpenTelemetryOptions } from './add-ons/open-telemetry.js';
export type { LimitedRequest, Limiter, RateLimitOptions } from './add-ons/rate-limit/options.js';
export { rateLimit } from './add-ons/rate-limit/rate-limit.js';
export type { RefreshAuthOptions } from './add-ons/refresh-auth/options.js';
export { refreshAuth } from './add-ons/refresh-auth/refresh-auth.js';
export { resumeDownloads, type ResumeDownloadsOptions } from './add-ons/resume-downloads/resume-downloads.js';
export { attachRetry } from './axios/attach-retry.js';
export { perAttempt, perCall } from './axios/user-interceptors.js';
export type {
  Attachment,
  AttachRetryOptions,
  AxiosLike,
  AxiosRetryEvent,
  RequestRetryOptions,
} from './axios/types.js';
export type {
  Budget,
  OnGiveUpEvent,
  OnRetryEvent,
  RetryErrorCode,
  RetryEvent,
  RetryState,
  StopReason,
} from './core/types.js';
export { retryMongo } from './database/mongo.js';
export { retryPostgres } from './database/postgres/retry-postgres.js';
export type { DatabaseOptions, PostgresClient, PostgresOptions, PostgresPool } from './database/options.js';
export type { FetchRequestInfo, RetryingFetch, RetryRequestInit, WrapFetchOptions } from './fetch/types.js';
export { wrapFetch } from './fetch/wrap-fetch.js';
export { retry } from './function/retry.js';
export type { AttemptContext, RetryOptions } from './function/types.js';
export type { AddOn } from './http/types.js';
export { skipRetryWaits } from './skip-retry-waits.js';
export { reconnectWebSocket } from './websocket/reconnect.js';
export type {
  WebSocketClose,
  WebSocketError,
  WebSocketLike,
  WebSocketOptions,
  WebSocketRetryEvent,
} from './websocket/types.js';
