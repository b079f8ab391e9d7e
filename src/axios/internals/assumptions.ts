// This folder has all that reaches into how axios builds the chain of interceptors for a request. We rely on these things:
//
// 1. An interceptor manager lists its interceptors in `handlers`, with a null for each that was ejected.
// 2. For each request, axios calls `forEach` on the request manager and then on the response manager, synchronously.
//    It runs just the interceptors that those two calls give it.
// 3. During the first `forEach`, it calls each interceptor's `runWhen` with the request's config.
// 4. It runs request interceptors in reverse order, unless it reads a false `legacyInterceptorReqResOrdering`.
// 5. If they are all `synchronous`, it runs them at once. It dispatches whatever config the last one returns.
// 6. `_request` is `request` without any wrapper that the application has added. Before 1.6.4 there is no such method, but
//    the instance itself is a function that is bound to the `request` of `Axios.prototype`.
// 7. When axios merges configs, it keeps a function under a key that it doesn't know.
//
// If one of them stopped holding, requests might just not be retried. So `attachRetry` checks them, on 1.6.4 and later.
import axios, { type AxiosInstance } from 'axios';
import { getProperty, noop, tryOrUndefined } from '../../core/values.js';
import type { Handler } from '../user-interceptors.js';
import type { Chain } from './patch.js';
import { emptyConfig, requestWithChain } from './dispatch.js';

/** Before 1.19, if a transform throws in a synchronous chain, axios rejects without running any response interceptor. */
export const skipsInterceptorsOnThrow = (): boolean => /^(0|1\.(\d|1[0-8]))\./.test(axios.VERSION);

/** Whether axios runs a chain of our choosing as we expect. The chain sends nothing, and has none of the user's interceptors. */
export function buildsChainsAsExpected(instance: AxiosInstance): boolean {
  // These releases are tested, and can't change. There the check could go through a spy on `request`.
  if (!getProperty(instance, '_request') && /^(0|1\.[1-6])\./.test(axios.VERSION)) return true;

  const steps: string[] = [];
  const step = (name: string): Handler => ({
    synchronous: true,
    fulfilled() {
      steps.push(name);
      return emptyConfig();
    },
  });
  const chain: Chain = {
    request: [step('first'), step('second')],
    get response() {
      steps.push('response');
      return [];
    },
  };
  const requesting = tryOrUndefined(() => requestWithChain(instance, chain).catch(noop));
  // If axios threw, it has found a fault in the instance's defaults, which its first real request will report.
  return !requesting || steps.join() === 'response,first,second';
}
