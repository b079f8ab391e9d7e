import type { AxiosInstance } from 'axios';
import { unwrap, type Outcome } from '../core/attempt-result.js';
import { CancelScope } from '../core/cancel-scope.js';
import { unknownOption } from '../core/options.js';
import { assertBounded } from '../core/policy.js';
import { copyFields } from '../core/values.js';
import type { HttpPolicy } from '../http/call.js';
import { AxiosCall } from './call.js';
import type { Pair } from './chain.js';
import { configHoldersOf, flatten } from './config.js';
import { Dispatcher } from './dispatcher.js';
import { runAsync, type Interceptors } from './interceptors.js';
import type { Config } from './types.js';

/** The per-request keys of retry-axios and axios-retry. Ignoring one could retry a request that asked not to be. */
const FOREIGN_KEYS = ['raxConfig', 'axios-retry'];

/** Gives the caller's response or error the config object that the per-call interceptors know, as it was last sent. */
function restoreIdentity(known: Config, outcome: Outcome, state: unknown): void {
  const holders = configHoldersOf(outcome, state);
  const sent = holders[0]?.config;
  if (!sent || !Object.isExtensible(known)) return;
  for (const key in known) if (!(key in sent)) Reflect.deleteProperty(known, key);
  Object.assign(known, sent);
  for (const holder of holders) Reflect.set(holder, 'config', known);
}

/** Our two interceptors for one call. The request one starts the loop, and the response one waits for its end. */
export function createPair(
  instance: AxiosInstance,
  policyFor: (retry: unknown) => HttpPolicy,
  interceptors: Interceptors,
): Pair {
  // Its clock starts now, since the time that the per-call interceptors take is part of the call.
  const scope = new CancelScope();
  const dispatcher = new Dispatcher(instance);
  let ending: Promise<Outcome> | undefined;

  async function run(given: Config): Promise<Outcome> {
    try {
      const config = Reflect.getPrototypeOf(given) ? flatten(given) : given;
      const foreignKey = FOREIGN_KEYS.find((key) => key in config);
      if (foreignKey) throw unknownOption(foreignKey, 'retry');
      // axios merges a null over the instance's default, where we take it for "not set".
      const policy = policyFor(config.retry === null ? copyFields(instance.defaults).retry : config.retry);
      assertBounded(policy, config.signal ?? config.cancelToken);

      const call = new AxiosCall(policy, scope, config, interceptors, dispatcher);
      const running = call.run();
      // `run` starts the first attempt at once, unless the call has to queue. It must not see what the caller does to
      // its objects meanwhile.
      if (call.attempts === 0) call.saved.keep();
      const outcome = await running;
      if (interceptors.hasPerCall) restoreIdentity(given, outcome, call.state);
      return outcome;
    } catch (error) {
      return { error };
    } finally {
      dispatcher.skipOwnDispatch();
    }
  }

  function onOutcome(outcome: Outcome): Promise<unknown> {
    // Without an ending, a per-call request interceptor threw and the loop never started.
    if (!ending) return runAsync(interceptors.response, Promise.resolve(outcome).then(unwrap));
    dispatcher.ownDispatchEnded(outcome);
    return ending.then(unwrap);
  }

  return {
    request: {
      synchronous: interceptors.isSynchronous,
      fulfilled(config) {
        const start = () => {
          ending = run(config);
        };
        return dispatcher.begin(start, interceptors.isSynchronous);
      },
      // If a per-call request interceptor throws, the per-attempt ones hear of it, as they would without us.
      rejected: (error) => runAsync(interceptors.accepted, Promise.resolve({ error }).then(unwrap)),
    },
    response: {
      fulfilled: (value) => onOutcome({ value }),
      rejected: (error) => onOutcome({ error }),
    },
  };
}
