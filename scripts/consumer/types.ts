// Compiled as ESM and as CJS against the installed package, with each version of axios.
import axios from 'axios';
import { attachRetry, createBudget, retry, wrapFetch, type RetryState } from 'axios-attach-retry';

export async function use(): Promise<unknown[]> {
  const api = axios.create({ retry: { retries: 1 } });
  const { detach } = attachRetry(api, {
    budget: createBudget({ ratio: 0.2 }),
    shouldRetry: ({ error }) => error.response?.status === 423,
    onRetry: ({ config, delay }) => (config.timeout = delay),
  });
  detach();
  api.defaults.retry = false;
  const state: RetryState | undefined = (await api.get('/', { retry: 2 })).config.retryState;
  const count: number = await retry(async ({ attempt }) => attempt, {
    shouldRetryResult: (result) => result < 2,
  });
  const dropIn: typeof fetch = wrapFetch(fetch);

  // @ts-expect-error -- a string is not a policy
  await api.get('/', { retry: 'always' });
  // @ts-expect-error -- body belongs to a single request
  attachRetry(api, { body: () => '' });
  // @ts-expect-error -- a function has no methods
  await retry(() => 1, { methods: ['GET'] });
  return [state, count, dropIn];
}
