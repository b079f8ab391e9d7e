import axios from 'axios';
import { attachRetry } from '../../src';

export const never = () => new Promise(() => {});

/**
 * An adapter with no I/O, which plays the steps in turn and repeats the last. A step is a status, a response,
 * an error code, or a function of the config that gives one of those.
 */
export function scriptedAdapter(steps) {
  const sent = [];
  const adapter = async (config) => {
    const { url, baseURL, method, data, params } = config;
    const headers = Object.fromEntries(
      Object.entries(config.headers.toJSON()).map(([name, value]) => [name.toLowerCase(), value]),
    );
    const number = sent.push({ at: performance.now(), url, baseURL, method, data, params, headers, config });
    let step = steps[Math.min(number, steps.length) - 1];
    if (typeof step === 'function') step = await step(config);
    if (typeof step === 'string') throw new axios.AxiosError(`Failed: ${step}`, step, config);
    const response = {
      headers: {},
      data: { number },
      ...(typeof step === 'number' ? { status: step } : step),
      config,
      // As axios-mock-adapter does, it shows that no redirect was followed.
      request: { responseURL: url },
    };
    if (!config.validateStatus || config.validateStatus(response.status)) return response;
    throw new axios.AxiosError(`Status ${response.status}`, 'ERR_BAD_RESPONSE', config, undefined, response);
  };
  return { adapter, sent, waits: () => sent.slice(1).map(({ at }, index) => at - sent[index].at) };
}

/** An instance on a scripted adapter. `before` adds the earlier interceptors. */
export function scripted(steps, options = {}, before = undefined) {
  const { adapter, ...log } = scriptedAdapter(steps);
  const api = axios.create({ baseURL: 'https://api.test', adapter });
  before?.(api);
  return { api, ...log, ...attachRetry(api, options) };
}

export const limited = (seconds) => ({ status: 429, headers: { 'retry-after': String(seconds) } });

export const stopReason = (outcome) => outcome.config.retryState.stopReason;

/** A function that throws each of the errors in turn, and then returns 'done'. */
export const flaky = (...errors) =>
  jest.fn(async () => {
    if (errors.length) throw errors.shift();
    return 'done';
  });

export const errorWith = (properties) => Object.assign(new Error('failed'), properties);

/** A lock that runs one function at a time, in order. */
export function mutex() {
  let free = Promise.resolve();
  return (run) => {
    const running = free.then(run);
    free = running.catch(() => {});
    return running;
  };
}
