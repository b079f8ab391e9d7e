// Promises that hold for any options, faults, interceptors and abort time. SEED and RUNS widen the search.
import { getEventListeners } from 'node:events';
import axios from 'axios';
import fc from 'fast-check';
import * as library from '../../src';
import { attachRetry, createBudget, retry, wrapFetch } from '../../src';
import { classifyStatus } from '../../src/http/status';
import { directResponse } from '../support/clients';
import { advance, finish, seedRandom, sleep, useFakeClock } from '../support/clock';
import { limited, never, scriptedAdapter } from '../support/scripted';

const settings = { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 300) };
const time = fc.integer({ min: 1, max: 3000 });
const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined });

const hooks = {
  none: undefined,
  yes: () => true,
  slow: () => sleep(300),
  throws: () => Promise.reject(new Error('hook')),
};
const hook = fc.constantFrom('none', 'none', 'none', 'yes', 'slow', 'throws');

const ENDPOINTS = ['https://a.test', 'https://b.test'];
const span = { setAttributes() {}, setStatus() {}, end() {} };
const addOns = {
  failover: () => library.failover(ENDPOINTS),
  circuitBreaker: () => library.circuitBreaker({ failures: 2, after: 100 }),
  rateLimit: () => library.rateLimit({ limit: 1, per: 200 }),
  learntLimit: () => library.rateLimit(),
  refreshAuth: () => library.refreshAuth({ token: () => 't', refresh: () => sleep(100), origins: ENDPOINTS }),
  resumeDownloads: () => library.resumeDownloads(),
  openTelemetry: () =>
    library.openTelemetry({ tracer: { startActiveSpan: (name, options, run) => run(span) } }),
};
const httpOptions = ({ use }) => ({ use: use.map((name) => addOns[name]()) });

const scenario = fc.record({
  use: fc.shuffledSubarray(Object.keys(addOns)),
  options: fc.record({
    retries: fc.nat(5),
    delay: fc.nat(800),
    jitter: fc.constantFrom(0, 0.5, 1),
    deadline: maybe(time),
  }),
  hooks: fc.record({ shouldRetry: hook, shouldRetryResult: hook, onRetry: hook, onGiveUp: hook }),
  capacity: fc.constantFrom(undefined, 0, 1, 100),
  method: fc.constantFrom('get', 'put', 'post', 'patch'),
  faults: fc.array(
    fc.tuple(fc.constantFrom(200, 401, 404, 408, 429, 500, 503, 'limited', 'ECONNRESET'), fc.nat(400)),
    { minLength: 1 },
  ),
  abortAt: maybe(fc.nat(3000)),
  hangs: fc.boolean(),
});

const interceptors = {
  wrap: (api) =>
    api.interceptors.request.use((config) => {
      config.data.layers.push(config.data.layers.length);
      return config;
    }),
  rebuild: (api) =>
    api.interceptors.request.use(
      ({ baseURL, url, method, data, headers, adapter, validateStatus, transformRequest, signal }) => ({
        baseURL,
        url,
        method,
        data,
        headers,
        adapter,
        validateStatus,
        transformRequest,
        signal,
      }),
    ),
  slow: (api) => api.interceptors.request.use((config) => sleep(150).then(() => config)),
  synchronous: (api) => api.interceptors.request.use((config) => config, null, { synchronous: true }),
  unwrap: (api) => api.interceptors.response.use((response) => response?.data),
  map: (api) => api.interceptors.response.use(null, () => Promise.reject(new Error('mapped'))),
  swallow: (api) => api.interceptors.response.use(null, () => ({ ok: false })),
};
const stack = fc.array(fc.constantFrom(...Object.keys(interceptors)), { maxLength: 3 });

/**
 * Runs one call and checks what holds for every entry point. `start` gets the options, the signal, and `serve`,
 * which plays the next fault. An unhandled rejection fails the test by itself.
 */
async function check(input, start, isUnsafe, interceptorTime = 0) {
  useFakeClock();
  const { options, faults, abortAt, hangs } = input;
  const controller = new AbortController();
  const starts = [];
  let applied = 0;
  let settled = 0;
  const serve = async () => {
    const number = starts.push({ at: performance.now(), aborted: controller.signal.aborted, settled });
    const [fault, latency] = faults[Math.min(number, faults.length) - 1];
    if (![401, 404, 429, 'limited'].includes(fault)) applied += 1;
    await (hangs && number === 2 && (options.deadline ?? abortAt) !== undefined ? never() : sleep(latency));
    return fault === 'limited' ? limited(1) : fault;
  };
  const onGiveUp = jest.fn(hooks[input.hooks.onGiveUp]);
  const chosen = Object.fromEntries(Object.entries(input.hooks).map(([name, kind]) => [name, hooks[kind]]));
  if (abortAt !== undefined) setTimeout(() => controller.abort(), abortAt);

  const budget = input.capacity !== undefined && createBudget({ capacity: input.capacity });
  const call = start(
    { ...options, ...chosen, onGiveUp, budget },
    abortAt === undefined ? undefined : controller.signal,
    serve,
  );
  await finish(call.catch(() => {}).then(() => (settled += 1)));
  expect(performance.now()).toBeLessThanOrEqual(
    Math.max(interceptorTime, Math.min(options.deadline ?? Infinity, abortAt ?? Infinity)),
  );
  // What is left by now belongs to the test: the abort's timer, and a slow answer, hook or interceptor.
  await advance(Math.max(1000, (abortAt ?? 0) - performance.now() + 1));

  expect(settled).toBe(1);
  expect(jest.getTimerCount()).toBe(0);
  expect(getEventListeners(controller.signal, 'abort')).toEqual([]);
  // Each round can try a second endpoint, and a refresh can add an attempt to each try.
  const attempts =
    (options.retries + 1) * (1 + input.use.includes('failover')) * (1 + input.use.includes('refreshAuth'));
  expect(starts.length).toBeLessThanOrEqual(attempts);
  expect(starts.filter(({ at, aborted, settled }) => aborted || settled || at >= options.deadline)).toEqual(
    [],
  );
  expect(onGiveUp.mock.calls.length).toBeLessThanOrEqual(1);
  if (isUnsafe) expect(applied).toBeLessThanOrEqual(1);
}

const isUnsafe = ({ method }) => method === 'post' || method === 'patch';

beforeEach(() => seedRandom(settings.seed));

test('attachRetry keeps its promises under any stack of interceptors', () =>
  fc.assert(
    fc.asyncProperty(scenario, stack, stack, async (input, earlier, later) => {
      let sent;
      const start = (options, signal, serve) => {
        const script = scriptedAdapter([serve]);
        const api = axios.create({ adapter: script.adapter });
        sent = script.sent;
        for (const name of earlier) interceptors[name](api);
        attachRetry(api, { ...options, ...httpOptions(input) });
        for (const name of later) interceptors[name](api);
        return api.request({ url: ENDPOINTS[0], method: input.method, data: { layers: [] }, signal });
      };
      // The later interceptors run outside the plugin, which can't interrupt them.
      await check(input, start, isUnsafe(input), 150 * later.filter((name) => name === 'slow').length);
      const layers = [...earlier, ...later].filter((name) => name === 'wrap').map((_, index) => index);
      for (const { data } of sent) expect(data).toBe(JSON.stringify({ layers }));
    }),
    settings,
  ));

test('wrapFetch keeps them', () =>
  fc.assert(
    fc.asyncProperty(scenario, async (input) => {
      const bodies = [];
      const start = (options, signal, serve) => {
        const fetch = async (url, { body }) => {
          bodies.push(String(body));
          const fault = await serve();
          if (fault === 'ECONNRESET') throw new TypeError('fetch failed');
          return directResponse(url, typeof fault === 'number' ? { status: fault } : fault);
        };
        const init = { method: input.method, body: new URLSearchParams('a=1'), signal };
        return wrapFetch(fetch, { ...options, ...httpOptions(input) })(ENDPOINTS[0], init);
      };
      await check(input, start, isUnsafe(input));
      for (const body of bodies) expect(body).toBe('a=1');
    }),
    settings,
  ));

test('retry keeps them', () =>
  fc.assert(
    fc.asyncProperty(scenario, maybe(time), (input, timeout) => {
      const attempt = (serve) => serve().then((fault) => (fault === 200 ? fault : Promise.reject(fault)));
      return check({ ...input, use: [] }, (options, signal, serve) =>
        retry(() => attempt(serve), { ...options, signal, timeout }),
      );
    }),
    settings,
  ));

describe('every attempt of a call sends the same bytes, whatever the caller does to its objects meanwhile', () => {
  class Open {
    constructor(value) {
      this.value = value;
    }
    mutate() {
      this.value = ['mutated', this.value];
    }
  }
  class Closed {
    #value;
    constructor(value) {
      this.#value = value;
    }
    mutate() {
      this.#value = ['mutated', this.#value];
    }
    toJSON() {
      return [this.#value];
    }
  }

  /** A spec is data, so that each run builds objects of its own. `mutators` gets a function that changes each. */
  const { spec } = fc.letrec((tie) => ({
    spec: fc.oneof(
      { maxDepth: 3 },
      fc.record({ kind: fc.constantFrom('number', 'date') }),
      fc.record({
        kind: fc.constantFrom('array', 'object', 'open', 'closed', 'hidden'),
        inner: tie('spec'),
      }),
    ),
  }));
  function build({ kind, inner }, mutators, { mayHide }) {
    const value = inner && build(inner, mutators, { mayHide });
    const kinds = {
      number: () => [1, () => {}],
      date: () => [new Date(0), (date) => date.setTime(+date + 1)],
      array: () => [[value], (array) => array.push('mutated')],
      object: () => [{ value }, (object) => (object.mutated = true)],
      open: () => [new Open(value), (instance) => instance.mutate()],
      closed: () => [new Closed(value), (instance) => instance.mutate()],
      hidden: () => [
        Object.defineProperty({ secret: 1, value }, 'toJSON', { value: () => [made.value] }),
        (object) => (object.value = 'mutated'),
      ],
    };
    const [made, mutate] = kinds[!mayHide && ['closed', 'hidden'].includes(kind) ? 'open' : kind]();
    mutators.push(() => mutate(made));
    return made;
  }

  const readers = fc.subarray(['synchronous', 'slow', 'rebuild']);

  test('through attachRetry', () =>
    fc.assert(
      fc.asyncProperty(
        spec,
        spec,
        readers,
        fc.boolean(),
        fc.oneof(fc.nat(150), fc.nat(2000)),
        async (body, query, earlier, logs, mutateAt) => {
          useFakeClock();
          const mutators = [];
          const { adapter, sent } = scriptedAdapter([
            (config) => {
              urls.push(axios.getUri(config));
              return 503;
            },
          ]);
          const urls = [];
          const api = axios.create({ adapter });
          const keepQuery = (config) => ({ ...config });
          for (const name of earlier) {
            if (name === 'rebuild') api.interceptors.request.use(keepQuery);
            else interceptors[name](api);
          }
          attachRetry(api, { onRetry: ({ config }) => logs && JSON.stringify(config) });
          const data = [build(body, mutators, { mayHide: true })];
          const params = { query: [build(query, mutators, { mayHide: false })] };
          setTimeout(() => mutators.forEach((mutate) => mutate()), mutateAt);
          await finish(api.put('/', data, { params }).catch(() => {}));
          // Once the body has been read, a change can stop the retries: one to private state, or one to an
          // instance while a slow interceptor has it.
          const isPrivate =
            /closed|hidden/.test(JSON.stringify(body)) && (logs || earlier.includes('rebuild'));
          const hasInstances = /open|closed|hidden/.test(JSON.stringify([body, query]));
          const isContested = hasInstances && earlier.includes('slow') && earlier.includes('rebuild');
          const attempts = isPrivate || isContested ? sent.length : 4;
          expect(sent.map(({ data }, index) => `${urls[index]} ${data}`)).toEqual(
            Array(attempts).fill(`${urls[0]} ${sent[0].data}`),
          );
        },
      ),
      settings,
    ));
});

test('no header makes the wait parser throw, or return a negative or non-finite wait', () => {
  const pieces = [
    '0',
    '9'.repeat(320),
    '-',
    '.',
    ',',
    ';',
    ' ',
    '"',
    'r=',
    't=',
    'reset=',
    'e99',
    'GMT',
    '00:00:00',
    'Jan 1 2030 ',
  ];
  const joined = fc.array(fc.constantFrom(...pieces)).map((parts) => parts.join(''));
  // A parser that backtracked would not get through a megabyte of one piece.
  const huge = fc.constantFrom(...pieces).map((piece) => piece.repeat(1e6 / piece.length));
  const value = fc.oneof(
    joined,
    fc.string({ unit: 'binary' }),
    fc.double(),
    fc.date().map(String),
    fc.anything(),
    huge,
  );
  const name = fc.constantFrom(
    'retry-after',
    'retry-after-ms',
    'date',
    'ratelimit',
    'ratelimit-reset',
    'x-ratelimit-reset',
    'x-ratelimit-remaining',
  );
  fc.assert(
    fc.property(fc.dictionary(name, value), (headers) => {
      const { retryAfter = 0 } = classifyStatus(429, headers, []);
      return Number.isFinite(retryAfter) && retryAfter >= 0;
    }),
    { ...settings, numRuns: settings.numRuns * 10 },
  );
});
