import { getEventListeners } from 'node:events';
import { text } from 'node:stream/consumers';
import axios from 'axios';
import { attachRetry, retry, wrapFetch } from '../../src';
import {
  advance,
  fail,
  finish,
  flush,
  LONG_TIMEOUT,
  passTimeout,
  rejection,
  sleep,
  until,
  useFakeClock,
  useTickingClock,
} from '../support/clock';
import { collectGarbage } from '../support/gc';
import { never, scripted, stopReason } from '../support/scripted';
import { endless, startServer } from '../support/server';

const earlier = (side, handler) => (api) => api.interceptors[side].use(handler, handler);

/** The places where a call can be held up, with the attempts that it has sent by then. */
const phases = [
  { name: 'an attempt', steps: [never], attempts: 1 },
  { name: 'a retry', steps: [503, never], options: { delay: 1 }, attempts: 2 },
  { name: 'shouldRetry', steps: [503], options: { shouldRetry: never }, attempts: 1 },
  { name: 'shouldRetryResult', steps: [200], options: { shouldRetryResult: never }, attempts: 1 },
  { name: 'onRetry', steps: [503], options: { delay: 1, onRetry: never }, attempts: 1 },
  { name: 'body()', steps: [200], options: { body: () => sleep(500) }, attempts: 0 },
  {
    name: 'an earlier request interceptor',
    steps: [200],
    before: earlier('request', (config) => sleep(500).then(() => config)),
    attempts: 0,
  },
  { name: 'an earlier response interceptor', steps: [200], before: earlier('response', never), attempts: 1 },
];

function withSignal() {
  const controller = new AbortController();
  const { signal } = controller;
  return {
    config: { signal },
    cancel: () => controller.abort(),
    listeners: () => getEventListeners(signal, 'abort').length,
  };
}

function withToken() {
  const { token, cancel } = axios.CancelToken.source();
  return {
    config: { cancelToken: token },
    cancel: () => cancel('by token'),
    listeners: () => token._listeners?.length ?? 0,
  };
}

describe('on a fake clock', () => {
  beforeEach(useFakeClock);

  describe.each([
    { name: 'a signal', make: withSignal, message: 'canceled' },
    { name: 'a cancel token', make: withToken, message: 'by token' },
  ])('$name', ({ make, message }) => {
    test.each([...phases, { name: 'a wait', steps: [503], options: { delay: 9000 }, attempts: 1 }])(
      'ends the call at once during $name',
      async ({ steps, options = {}, attempts, before }) => {
        const { config, cancel, listeners } = make();
        const onGiveUp = jest.fn(() => Promise.reject(new Error('ignored')));
        const { api, sent } = scripted(steps, { onGiveUp }, before);
        setTimeout(cancel, 100);
        const error = await fail(api.get('/', { ...config, retry: options }));
        expect(axios.isCancel(error)).toBe(true);
        expect(error.message).toBe(message);
        expect(performance.now()).toBe(100);
        await advance(1000);
        expect(sent).toHaveLength(attempts);
        expect(listeners()).toBe(0);
        expect(jest.getTimerCount()).toBe(0);
        expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'aborted', error }]]);
      },
    );

    test('that has fired already lets nothing out', async () => {
      const { config, cancel } = make();
      const interceptor = jest.fn();
      const { api, sent } = scripted([200], {}, earlier('request', interceptor));
      cancel();
      expect(axios.isCancel(await fail(api.get('/', config)))).toBe(true);
      expect(sent).toHaveLength(0);
      expect(interceptor).not.toHaveBeenCalled();
    });

    test('is shared by many calls through one listener, which goes with the last of them', async () => {
      const { config, listeners } = make();
      const { api } = scripted([503], { retries: 1, jitter: 0 });
      const calls = [100, 200, 300].map((delay) => rejection(api.get('/', { ...config, retry: { delay } })));
      await advance(250);
      expect(listeners()).toBe(1);
      await finish(Promise.all(calls));
      expect(listeners()).toBe(0);
    });

    test('still reaches the adapter if an interceptor drops it', async () => {
      const { config, cancel } = make();
      const drop = (config) => ({ ...config, signal: undefined, cancelToken: undefined });
      const { api, sent } = scripted([never], {}, earlier('request', drop));
      setTimeout(cancel, 100);
      await fail(api.get('/', config));
      expect(sent[0].config.signal.aborted).toBe(true);
    });
  });

  test.each(phases)('the deadline interrupts $name', async ({ steps, options = {}, attempts, before }) => {
    const onGiveUp = jest.fn(never);
    const { api, sent } = scripted(steps, { deadline: 100, onGiveUp }, before);
    const error = await fail(api.get('/', { retry: options }));
    expect(error).toBeInstanceOf(axios.AxiosError);
    expect(error).toMatchObject({ code: 'ETIMEDOUT', message: 'Deadline of 100 ms exceeded' });
    expect(axios.isCancel(error)).toBe(false);
    expect(stopReason(error)).toBe('deadline');
    expect(performance.now()).toBe(100);
    await advance(1000);
    expect(sent.map(({ config }) => config.signal.aborted).slice(-1)).toEqual(attempts ? [true] : []);
    expect(sent).toHaveLength(attempts);
    expect(onGiveUp.mock.calls).toMatchObject([
      [{ reason: 'deadline', message: expect.stringContaining('ETIMEDOUT') }],
    ]);
  });

  test('the time that a later interceptor takes counts towards the deadline', async () => {
    const { api } = scripted([never], { deadline: 100 });
    api.interceptors.request.use((config) => sleep(60).then(() => config));
    expect((await fail(api.get('/'))).code).toBe('ETIMEDOUT');
    expect(performance.now()).toBe(100);
  });

  test('onGiveUp cannot hold up or replace the last error when no time is left for a wait', async () => {
    const { api } = scripted([503], { deadline: 100, onGiveUp: never });
    expect((await fail(api.get('/'))).status).toBe(503);
    expect(performance.now()).toBe(0);
  });

  test('the deadline interrupts an onGiveUp that hangs', async () => {
    const error = await fail(scripted([404], { deadline: 100, onGiveUp: never }).api.get('/'));
    expect(error.code).toBe('ETIMEDOUT');
    expect(performance.now()).toBe(100);
  });

  test.each([
    [700, 300],
    [701, 700],
  ])(
    'with a deadline of %i ms, the wait that would not end before it is not started',
    async (deadline, end) => {
      const onRetry = jest.fn();
      const { api, sent } = scripted([503], { deadline, delay: 100, jitter: 0, retries: 9, onRetry });
      const error = await fail(api.get('/'));
      expect(error.status).toBe(503);
      expect(stopReason(error)).toBe('deadline');
      expect(performance.now()).toBe(end);
      expect(jest.getTimerCount()).toBe(0);
      expect(onRetry).toHaveBeenCalledTimes(sent.length - 1);
    },
  );

  test('no attempt starts after the deadline, though a busy event loop delays its timer', async () => {
    const { api, sent } = scripted([503], { deadline: 200, delay: 100, jitter: 0 });
    const call = rejection(api.get('/'));
    await flush();
    jest.spyOn(performance, 'now').mockReturnValue(200);
    expect((await finish(call)).code).toBe('ETIMEDOUT');
    expect(sent).toHaveLength(1);
  });

  test('the error of an abort has the state, and what comes first wins', async () => {
    const { config, cancel } = withSignal();
    const { api } = scripted([never], { deadline: 100 });
    setTimeout(cancel, 100);
    const error = await fail(api.get('/', config));
    expect(axios.isCancel(error)).toBe(true);
    expect(error.config.retryState).toEqual({ attempts: 1, history: [], stopReason: 'aborted' });
    expect(error.config.signal).toBe(config.signal);
  });

  test("an interceptor's own signal still ends an attempt that has a deadline", async () => {
    const { config: own, cancel, listeners } = withSignal();
    const { api, sent } = scripted(
      [503, never],
      { deadline: 5000, delay: 1 },
      earlier('request', (config) => ({ ...config, ...own })),
    );
    setTimeout(cancel, 100);
    expect(axios.isCancel(await fail(api.get('/')))).toBe(true);
    expect(sent[1].config.signal.aborted).toBe(true);
    expect(listeners()).toBe(0);
  });

  test("a cancel from the application's own code is final, and onGiveUp is not awaited", async () => {
    const cancel = new axios.CanceledError();
    const onGiveUp = jest.fn(never);
    const { api } = scripted(
      [200],
      { shouldRetry: () => true, onGiveUp },
      earlier('request', () => Promise.reject(cancel)),
    );
    expect(await fail(api.get('/'))).toBe(cancel);
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'aborted', attempt: 1 }]]);
  });

  test('a signal needs no more than axios asks of it', async () => {
    expect((await finish(scripted([503, 200]).api.get('/', { signal: { aborted: false } }))).status).toBe(
      200,
    );
  });
});

const viaAxios = (adapter) => async (url, signal, options) => {
  const api = axios.create({ adapter, responseType: 'stream' });
  attachRetry(api, options);
  return (await api.get(url, { signal })).data;
};

describe.each([
  ["axios's http adapter", viaAxios('http')],
  ["axios's fetch adapter", viaAxios('fetch')],
  ['wrapFetch', async (url, signal, options) => (await wrapFetch(fetch, options)(url, { signal })).body],
  [
    'retry',
    async (url, signal, options) =>
      (await retry(({ signal }) => fetch(url, { signal }), { ...options, signal })).body,
  ],
])('on real sockets, through %s', (_, download) => {
  test('the deadline closes the request in flight', async () => {
    useTickingClock();
    const { url, requests } = await startServer([passTimeout]);
    await rejection(download(url, undefined, { deadline: LONG_TIMEOUT }));
    await until(() => requests[0].closed);
  });

  test('an abort closes the request in flight, and gives up as aborted', async () => {
    const { config, cancel } = withSignal();
    const { url, requests } = await startServer([cancel]);
    const onGiveUp = jest.fn();
    await rejection(download(url, config.signal, { onGiveUp }));
    await until(() => requests[0].closed);
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'aborted' }]]);
  });

  test('a delivered stream stays readable after the deadline, and leaves no listener', async () => {
    useTickingClock();
    const { config, listeners } = withSignal();
    let endBody;
    const slowBody = (response) => {
      response.write('a');
      endBody = () => response.end('b');
    };
    const { url } = await startServer([slowBody]);
    const reading = text(await download(url, config.signal, { deadline: LONG_TIMEOUT }));
    passTimeout();
    endBody();
    expect(await reading).toBe('ab');
    expect(listeners()).toBe(0);
  });

  test.each([{}, { deadline: 60_000 }])(
    'the caller can abort a delivered stream, even after a collection: %j',
    async (options) => {
      const { config, cancel } = withSignal();
      const { url, requests } = await startServer([endless(200)]);
      const reading = rejection(text(await download(url, config.signal, options)));
      await collectGarbage();
      cancel();
      await reading;
      await until(() => requests[0].closed);
    },
  );
});

test.each([
  ["axios's http adapter", viaAxios('http')],
  ['wrapFetch', async (url, signal, options) => (await wrapFetch(fetch, options)(url, { signal })).body],
])(
  'through %s, a polyfilled signal can abort a stream that was delivered under a deadline',
  async (_, download) => {
    const signal = Object.assign(new EventTarget(), { aborted: false });
    const { url, requests } = await startServer([endless(200)]);
    const reading = rejection(text(await download(url, signal, { deadline: 60_000 })));
    await collectGarbage();
    Object.assign(signal, { aborted: true }).dispatchEvent(new Event('abort'));
    await reading;
    await until(() => requests[0].closed);
  },
);

test('a polyfilled signal loses our listener when the stream has closed, or has been collected', async () => {
  const signal = Object.assign(new EventTarget(), { aborted: false });
  const { url } = await startServer([200]);
  await text(await viaAxios('http')(url, signal, { deadline: 60_000 }));
  await until(() => getEventListeners(signal, 'abort').length === 0);
  await wrapFetch(async () => new Response('whole'), { deadline: 60_000 })(url, { signal });
  await until(() => collectGarbage().then(() => getEventListeners(signal, 'abort').length === 0));
});

describe("a per-attempt interceptor's", () => {
  beforeEach(useFakeClock);

  /** Each attempt gets a new signal or token from `make`. */
  function setUp(steps, make, options) {
    const made = [];
    const add = earlier('request', (config) => ({ ...config, ...made[made.push(make(made)) - 1].config }));
    return { made, ...scripted(steps, { delay: 1000, jitter: 0, ...options }, add) };
  }

  function withTimeout() {
    const controller = new AbortController();
    setTimeout(() => controller.abort(new DOMException('', 'TimeoutError')), 300);
    return { config: { signal: controller.signal } };
  }
  const untilAborted = ({ signal }) =>
    new Promise((_, reject) => (signal.onabort = () => reject(new axios.CanceledError())));

  describe.each([
    ['signal', withSignal],
    ['cancel token', withToken],
  ])('%s', (_, make) => {
    test.each([
      ['the attempt', never],
      ['the wait', 503],
    ])('ends the call at once during %s', async (_, step) => {
      const { api, made, sent } = setUp([step], make);
      setTimeout(() => made[0].cancel(), 100);
      const error = await fail(api.get('/'));
      expect(axios.isCancel(error)).toBe(true);
      expect(sent).toHaveLength(1);
      expect(performance.now()).toBe(100);
      expect(made[0].listeners()).toBe(0);
      expect(jest.getTimerCount()).toBe(0);
    });

    test('may be aborted by a response interceptor that tidies up, and the answers stand', async () => {
      let last;
      const { api } = scripted([503, 201], {}, (api) => {
        api.interceptors.request.use((config) => ({ ...config, ...(last = make()).config }));
        api.interceptors.response.use(
          (response) => {
            last.cancel();
            return response;
          },
          (error) => {
            last.cancel();
            return Promise.reject(error);
          },
        );
      });
      expect((await finish(api.get('/'))).status).toBe(201);
    });

    test('no longer counts once the next attempt has begun', async () => {
      const { api, made } = setUp([503, 200], (made) => {
        made.at(-1)?.cancel();
        return make();
      });
      expect((await finish(api.get('/'))).status).toBe(200);
      expect(made.map(({ listeners }) => listeners())).toEqual([0, 0]);
    });
  });

  test.each([
    {
      name: 'during the attempt is transient',
      step: untilAborted,
      entry: { code: 'TimeoutError', delay: 1000 },
    },
    { name: 'during the wait changes nothing', step: 503, entry: { status: 503, delay: 1000 } },
  ])('timeout $name', async ({ step, entry }) => {
    const { config } = await finish(setUp([step, 200], withTimeout).api.get('/'));
    expect(config.retryState).toEqual({ attempts: 2, history: [entry] });
  });

  test('timeout is an unknown outcome for a POST', async () => {
    const onGiveUp = jest.fn();
    await fail(setUp([untilAborted], withTimeout, { onGiveUp }).api.post('/'));
    expect(onGiveUp.mock.calls).toMatchObject([[{ reason: 'not-idempotent' }]]);
  });
});

describe("the deadline's error", () => {
  beforeEach(useFakeClock);

  test.each([
    { name: 'a retry', steps: [503, never], options: {} },
    { name: 'a hook', steps: [503], options: { onRetry: never } },
  ])('has the last failure as its cause, during $name', async ({ steps, options }) => {
    const error = await fail(scripted(steps, { deadline: 5000, ...options }).api.get('/'));
    expect(error.code).toBe('ETIMEDOUT');
    expect(error.cause.status).toBe(503);
    expect(Object.keys(error)).not.toContain('cause');
  });

  test('has none if nothing has failed', async () => {
    const { api } = scripted([202, never], { deadline: 5000, shouldRetryResult: () => true });
    expect((await fail(api.get('/'))).cause).toBeUndefined();
  });
});
