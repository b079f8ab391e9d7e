// Sending an attempt through the instance's `request()`, whatever the application has wrapped that in.
import axios, { type AxiosInstance } from 'axios';
import { settle, type Outcome } from '../core/attempt-result.js';
import { after, SECOND } from '../core/time.js';
import { asRecord, isFunction } from '../core/values.js';
import type { Handler } from './interceptors.js';
import { shadowOf, TICKET, unusable, type Chain } from './shadow.js';
import type { Config } from './types.js';

/** How long a wrapper of `request()` may hold a retry. One that queues or joins requests is waiting for our own call. */
const WRAPPER_PATIENCE = SECOND;

/**
 * A config that makes axios send nothing. Throwing from an interceptor wouldn't do: in a synchronous chain, older
 * axios sends the request anyway.
 */
export const sendNothing = (): Config =>
  // axios needs no more of a config than this.
  ({ adapter: () => Promise.resolve({}), headers: {} }) as unknown as Config;

/** axios's own `request`, under any override. Newer axios has it as `_request` too, which no patch replaces. */
function requestUnwrapped(instance: AxiosInstance, config: object): unknown {
  const { _request } = asRecord<'_request'>(instance);
  return isFunction(_request)
    ? _request.call(instance, config)
    : axios.Axios.prototype.request.call(instance, config);
}

/** Takes the outcome, and leaves a copy for any wrapper, which might otherwise edit it a second time. */
const capture = (take: (outcome: Outcome) => void): Handler<unknown> => ({
  fulfilled(value) {
    take({ value });
    return { ...asRecord(value) };
  },
  rejected(error) {
    take({ error });
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- to an Error, axios would add a stack that nobody reads
    throw { ...asRecord(error) };
  },
});

/**
 * Has the instance send a config just as it is: with no interceptors, and without its defaults merged in again.
 * `request()` gets a stand-in, whose ticket swaps the config in. The outcome is taken from inside the chain,
 * so that a wrapper of `request()` may be asynchronous, and may edit what goes in and what comes out.
 */
export function sendThroughInstance(instance: AxiosInstance, config: Config): Promise<Outcome> {
  return new Promise((resolve) => {
    let isSent = false;

    /** A wrapper may pass the ticket on twice, or late, but it is good only once. */
    function useTicket(): Chain {
      const request = [{ fulfilled: isSent ? sendNothing : () => config, synchronous: true }];
      const response = isSent ? [] : [capture(resolve)];
      isSent = true;
      stopTimer();
      return { request, response };
    }
    // A function, because axios copies any plain object that it merges.
    const ticket = Object.assign(() => undefined, { [TICKET]: useTicket });

    function submit(request: (standIn: object) => unknown): Promise<Outcome> {
      const { url, baseURL, method } = config;
      // The ticket needs the shadow, even if the instance has been detached by now.
      const release = shadowOf(instance).hold();
      return settle(() =>
        request({ url, baseURL, method, headers: {}, retry: ticket, data: ticket }),
      ).finally(release);
    }

    /** For a wrapper that has ended without passing the ticket on, or that holds it too long. */
    async function goRoundWrapper(): Promise<void> {
      stopTimer();
      if (isSent) return;
      const { error = unusable() } = await submit((standIn) => requestUnwrapped(instance, standIn));
      // If the ticket was used, the promise has its outcome already.
      isSent = true;
      resolve({ error });
    }

    const stopTimer = after(WRAPPER_PATIENCE, () => void goRoundWrapper());
    void submit((standIn) => instance.request(standIn)).then(goRoundWrapper);
  });
}
