// The names that the docs' short examples take for granted.
import type * as library from 'axios-attach-retry';

declare global {
  const attachRetry: typeof library.attachRetry;
  const circuitBreaker: typeof library.circuitBreaker;
  const createBudget: typeof library.createBudget;
  const failover: typeof library.failover;
  const openTelemetry: typeof library.openTelemetry;
  const perAttempt: typeof library.perAttempt;
  const perCall: typeof library.perCall;
  const rateLimit: typeof library.rateLimit;
  const reconnectWebSocket: typeof library.reconnectWebSocket;
  const refreshAuth: typeof library.refreshAuth;
  const resumeDownloads: typeof library.resumeDownloads;
  const retry: typeof library.retry;
  const retryMongo: typeof library.retryMongo;
  const retryPostgres: typeof library.retryPostgres;
  const wrapFetch: typeof library.wrapFetch;

  type AttachRetryOptions = library.AttachRetryOptions;
  type AxiosRetryEvent = library.AxiosRetryEvent;

  const server: import('msw/node').SetupServer;
  const axios: typeof import('axios').default;
  const api: import('axios').AxiosInstance;
  const issuer: import('axios').AxiosInstance;
  const mongo: import('mongodb').MongoClient;
  const orders: import('mongodb').Collection;
  const pool: import('pg').Pool;
  const session: {
    token: string | undefined;
    refreshToken: string | undefined;
    userId: string | undefined;
    expiresAt: number | undefined;
    serverUrl: string | undefined;
    signOut(): void;
  };
  const currentUser: import('node:async_hooks').AsyncLocalStorage<typeof session>;
  const signal: AbortSignal;
  const path: string;
  const url: string;
  const text: string;
  const rows: { id: string }[];
  function addToken<Config>(config: Config): Config;
  function renewSession(): Promise<void>;
  function loadReport(): Promise<string>;
  function showToast(error: unknown): never;
}
