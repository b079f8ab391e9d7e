// The two HTTP entry points behind one interface, for what must work the same through both.
import axios from 'axios';
import { attachRetry, wrapFetch } from '../../src';
import { scriptedAdapter } from './scripted';

/** `send(url, request)` resolves with `{ status, body, error }`, however the call ended. */
export function axiosClient(options, config) {
  const api = axios.create(config);
  attachRetry(api, options);
  return async (url, { body, ...request } = {}) => {
    const [{ value, reason }] = await Promise.allSettled([api.request({ url, data: body, ...request })]);
    const response = value ?? reason?.response;
    return { status: response?.status, body: response?.data, error: reason };
  };
}

export function fetchClient(options, underlying = fetch) {
  const send = wrapFetch(underlying, options);
  return async (url, init) => {
    const [{ value, reason }] = await Promise.allSettled([send(url, init)]);
    return { status: value?.status, body: value?.body, error: reason };
  };
}

/** A response as fetch itself makes one, which shows that no redirect led to it. */
export function directResponse(url, init) {
  class Direct extends Response {
    get url() {
      return String(url);
    }
  }
  return new Direct(null, init);
}

/** Makes a client with no I/O. `answer(request)` gives a step of `scripted`, and `sent` lists the requests. */
const withoutIo = (connect) => (answer, options) => {
  const sent = [];
  const play = (request) => answer(sent[sent.push({ at: performance.now(), ...request }) - 1], sent.length);
  return { sent, send: connect(play, options) };
};

export const scriptedClients = [
  [
    'attachRetry',
    withoutIo((play, options) => {
      const step = (config) => {
        const headers = Object.fromEntries(new Headers(config.headers.toJSON()));
        return play({
          url: axios.getUri(config),
          method: config.method.toUpperCase(),
          headers,
          body: config.data,
        });
      };
      return axiosClient(options, { adapter: scriptedAdapter([step]).adapter });
    }),
  ],
  [
    'wrapFetch',
    withoutIo((play, options) =>
      fetchClient(options, async (url, { method = 'GET', headers, body }) => {
        const step = await play({ url, method, headers: Object.fromEntries(new Headers(headers)), body });
        if (typeof step === 'string') throw new TypeError('fetch failed', { cause: { code: step } });
        return directResponse(url, typeof step === 'number' ? { status: step } : step);
      }),
    ),
  ],
];

export const many = (count, call) => Promise.all(Array.from({ length: count }, (_, index) => call(index)));

export const statuses = (outcomes) => outcomes.map(({ status }) => status);
