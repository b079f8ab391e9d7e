// Compiled as ESM and as CJS against the installed package, with each version of axios.
import axios from 'axios';
import { attachRetry, circuitBreaker, createBudget, perAttempt, retry, wrapFetch } from 'axios-attach-retry';
import type { RetryState } from 'axios-attach-retry';

export async function use(): Promise<unknown[]> {
  const api = axios.create({ retry: { retries: 1 } });
  const { detach } = attachRetry(api, {
    budget: createBudget({ ratio: 0.2 }),
    shouldRetry: ({ error }) => error.response?.status === 423,
    onRetry: ({ config, delay, error }) => (config.timeout = delay + error.message.length),
    delay: ({ response }) => response?.status,
    idempotent: ({ url }) => (url === '/search' ? true : undefined),
    use: [circuitBreaker()],
  });
  api.interceptors.request.use(perAttempt((config) => ({ ...config, url: config.url?.trim() })));
  await api.get('/', { retry: { onGiveUp: ({ error }) => error.message } });
  await api.get('/', { retry: null });
  detach();
  api.defaults.retry = false;
  const state: RetryState | undefined = (await api.get('/', { retry: 2 })).config.retryState;
  const count: number = await retry(async ({ attempt }) => attempt, {
    shouldRetryResult: (result) => result < 2,
  });
  const dropIn: typeof fetch = wrapFetch(fetch);

  // @ts-expect-error -- a string is not a policy
  await api.get('/', { retry: 'always' });
  attachRetry(api, {
    shouldRetryResult: ({ status }) => status === 202,
    onRetry: ({ error }) => error.message,
  });
  // @ts-expect-error -- body belongs to a single request
  attachRetry(api, { body: () => '' });
  // @ts-expect-error -- a function has no methods
  await retry(() => 1, { methods: ['GET'] });
  return [state, count, dropIn];
}
