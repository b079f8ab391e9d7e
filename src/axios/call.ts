import { unwrap, type Outcome } from '../core/outcome.js';
import { assertBounded } from '../core/policy.js';
import { Scope } from '../core/scope.js';
import { Clock } from '../core/time.js';
import { runHttpCall } from '../http/run.js';
import { Dispatcher } from './dispatcher.js';
import { AxiosHost, type Client } from './host.js';
import { runAsync, type Interceptors } from './interceptors.js';
import type { Pair } from './internals.js';
import type { Config } from './types.js';

/** The per-request keys of retry-axios and axios-retry. Ignoring one could retry a request that asked not to be. */
const FOREIGN_KEYS = ['raxConfig', 'axios-retry'];

/** Our two interceptors for one call. The request one starts the loop, and the response one waits for its end. */
export function createPair(client: Client, interceptors: Interceptors): Pair {
  // It starts now, since the time that the per-call interceptors take is part of the call.
  const clock = new Clock();
  const dispatcher = new Dispatcher(client.instance, interceptors.isSynchronous);
  let ending: Promise<Outcome> | undefined;

  async function run(config: Config): Promise<Outcome> {
    try {
      const foreignKey = FOREIGN_KEYS.find((key) => key in config);
      if (foreignKey) throw new TypeError(`Unknown option "${foreignKey}"; use retry`);
      // axios merges a null over the instance's default, where we take it for "not set".
      const policy = client.policyFor(config.retry === null ? client.instance.defaults.retry : config.retry);
      assertBounded(policy, config.signal ?? config.cancelToken);

      const host = new AxiosHost(client, policy, config, interceptors, dispatcher);
      const running = runHttpCall(host, policy, new Scope(clock));
      // A call that has to queue must not see what the caller does to its objects meanwhile.
      if (host.state.attempts === 0) host.saved.saveAll();
      const outcome = await running;
      host.saved.restoreIdentity(outcome, host.state);
      return outcome;
    } catch (error) {
      return { error };
    } finally {
      dispatcher.giveUpFirstTurn();
    }
  }

  function onOutcome(outcome: Outcome): Promise<unknown> {
    // Without an ending, a per-call request interceptor threw and the loop never started.
    if (!ending) return runAsync(interceptors.response, Promise.resolve(outcome).then(unwrap));
    dispatcher.firstTurnEnded(outcome);
    return ending.then(unwrap);
  }

  return {
    request: {
      synchronous: interceptors.isSynchronous,
      fulfilled: (config) => dispatcher.offerFirstTurn(() => (ending = run(config))),
      // The per-attempt interceptors hear of that error, as they would without us.
      rejected: (error) => runAsync(interceptors.accepted, Promise.resolve({ error }).then(unwrap)),
    },
    response: {
      fulfilled: (result) => onOutcome({ result }),
      rejected: (error) => onOutcome({ error }),
    },
  };
}
