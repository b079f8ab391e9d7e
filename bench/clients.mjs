// The axios clients under comparison, each set up as its own README advises, on an adapter with no I/O.
import axios from 'axios';
import { attachRetry } from 'axios-attach-retry';
import axiosRetry from 'axios-retry';
import * as rax from 'retry-axios';

export const plugins = {
  bare: () => {},
  ours: (api, options) => attachRetry(api, options),
  'axios-retry': (api, options) => axiosRetry(api, options),
  'retry-axios': (api, options) => {
    api.defaults.raxConfig = { ...options };
    rax.attach(api);
  },
};

/** `answer(config)` gives, or promises, `{ status, headers, data }`. */
export function createClient(plugin, options, answer, before) {
  const adapter = async (config) => {
    const response = { headers: {}, data: '', ...(await answer(config)), config };
    if (config.validateStatus(response.status)) return response;
    throw new axios.AxiosError(`Status ${response.status}`, 'ERR_BAD_RESPONSE', config, {}, response);
  };
  const api = axios.create({ baseURL: 'http://service.test', adapter });
  before?.(api);
  plugins[plugin](api, options);
  return api;
}

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

export const addToken = (api) =>
  api.interceptors.request.use((config) => {
    config.headers.set('authorization', 't');
    return config;
  });

export const makeRows = (length) =>
  Array.from({ length }, (_, id) => ({ id, name: `row ${id}`, tags: ['a', 'b'], size: { w: 1, h: 2 } }));
