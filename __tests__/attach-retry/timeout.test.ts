// The `timeout` option, signals and the deadline, on real sockets. With a function as its adapter, a call that can be
// cancelled takes another route.
import http from 'node:http';
import net from 'node:net';
import axios from 'axios';
import { attachRetry, circuitBreaker } from '../../src';
import {
  fail,
  finish,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  sleep,
  until,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { never, scripted, stopReason } from '../support/scripted';
import { listen, stall, startServer } from '../support/server';

/** A body that keeps coming, so that axios's own timeout never strikes, until the time is up. */
const drip = (response) =>
  response.writeHead(200).write('x', () => {
    const dripping = setInterval(() => response.write('x'), 1000);
    response.on('close', () => clearInterval(dripping));
    setTimeout(passTimeout, 20);
  });

describe.each([
  { name: 'the http adapter', adapter: 'http', addOns: () => [] },
  { name: 'the fetch adapter', adapter: 'fetch', addOns: () => [] },
  { name: 'an add-on', adapter: 'http', addOns: () => [circuitBreaker()] },
])('with $name', ({ adapter, addOns }) => {
  beforeEach(useTickingClock);

  async function setUp(steps, options, before) {
    const server = await startServer(steps);
    const api = axios.create({ baseURL: server.url, adapter });
    before?.(api);
    attachRetry(api, { delay: 0, timeout: LONG_TIMEOUT, use: addOns(), ...options });
    return { api, ...server };
  }

  test('the timeout ends a body that drips and a server that is silent, and each is retried', async () => {
    const { api, requests } = await setUp([drip, passTimeout, 200]);
    const { config } = await api.get('/');
    expect(config.retryState.history).toMatchObject([{ code: 'ECONNABORTED' }, { code: 'ECONNABORTED' }]);
    await until(() => requests.every(({ closed }) => closed));
  });

  test.each([
    { config: {}, code: 'ECONNABORTED', message: 'timeout of 10000ms exceeded' },
    {
      config: { transitional: { clarifyTimeoutError: true }, timeoutErrorMessage: 'slow' },
      code: 'ETIMEDOUT',
      message: 'slow',
    },
  ])(
    "interceptors and the caller get axios's $code, and never a cancel",
    async ({ config, code, message }) => {
      const seen = [];
      const note = (error) => {
        seen.push(error.code);
        throw error;
      };
      const { api } = await setUp([passTimeout], { retries: 1 }, ({ interceptors }) =>
        interceptors.response.use(null, note),
      );
      const error = await rejection(api.get('/', config));
      expect(error).toMatchObject({ isAxiosError: true, code, message });
      expect(axios.isCancel(error)).toBe(false);
      expect(seen).toEqual([code, code]);
    },
  );

  test('a POST that times out at the server is not repeated', async () => {
    const { api, requests } = await setUp([passTimeout]);
    expect(stopReason(await rejection(api.post('/', {})))).toBe('not-idempotent');
    expect(requests).toHaveLength(1);
  });

  test('Infinity on a request lifts the timeout', async () => {
    const answerLate = (response) => {
      passTimeout();
      response.end('late');
    };
    const { api } = await setUp([answerLate], { retries: 0 });
    expect((await api.get('/', { retry: { timeout: Infinity } })).data).toBe('late');
  });

  test('a stream that has been delivered outlives the timeout', async () => {
    let end;
    const start = (response) => {
      end = () => response.end('b');
      response.write('a');
    };
    const { api } = await setUp([start]);
    const { data } = await api.get('/', { responseType: 'stream' });
    passTimeout();
    end();
    expect(await new Response(data).text()).toBe('ab');
  });

  describe.each([
    { attempt: 'the first attempt', before: [] },
    { attempt: 'a retry', before: [503] },
  ])('during $attempt', ({ before }) => {
    test.each([LONG_TIMEOUT, Infinity])(
      'an abort is a cancel and closes the socket, with a timeout of %d',
      async (timeout) => {
        const controller = new AbortController();
        const { api, requests } = await setUp([...before, () => controller.abort()], { timeout });
        const error = await rejection(api.get('/', { signal: controller.signal }));
        expect(axios.isCancel(error)).toBe(true);
        expect(stopReason(error)).toBe('aborted');
        await until(() => requests.at(-1).closed);
      },
    );

    test('the deadline ends the call and closes the socket', async () => {
      const { api, requests } = await setUp([...before, passTimeout], {
        timeout: Infinity,
        deadline: LONG_TIMEOUT,
      });
      const error = await rejection(api.get('/'));
      expect(error.code).toBe('ETIMEDOUT');
      expect(stopReason(error)).toBe('deadline');
      await until(() => requests.at(-1).closed);
    });
  });
});

test('the timeout counts the wait for a socket', async () => {
  useTickingClock();
  const { url, requests } = await startServer([stall]);
  const api = axios.create({ baseURL: url, httpAgent: new http.Agent({ maxSockets: 1 }) });
  attachRetry(api, { retries: 0 });
  api.get('/').catch(() => {});
  await until(() => requests.length === 1);
  const queued = rejection(api.get('/', { retry: { timeout: LONG_TIMEOUT } }));
  await sleep(1);
  passTimeout();
  expect((await queued).code).toBe('ECONNABORTED');
});

test('the timeout ends an attempt whose proxy never answers CONNECT', async () => {
  useTickingClock();
  const { port } = await listen(
    net.createServer((socket) => socket.on('error', () => {}).once('data', passTimeout)),
  );
  const api = axios.create({ proxy: { protocol: 'http', host: '127.0.0.1', port } });
  attachRetry(api, { delay: 0, retries: 1, timeout: LONG_TIMEOUT });
  const error = await rejection(api.get('https://api.test/'));
  expect(error.code).toBe('ECONNABORTED');
  expect(error.config.retryState.attempts).toBe(2);
});

test('the timeout does not wait for an adapter that ignores its signal', async () => {
  useFakeClock();
  const { api, sent } = scripted([never, 200, never], { timeout: 1000, delay: 0 });
  expect((await finish(api.get('/'))).status).toBe(200);
  expect(sent).toHaveLength(2);
  expect((await fail(api.get('/', { retry: false }))).code).toBe('ECONNABORTED');
});
