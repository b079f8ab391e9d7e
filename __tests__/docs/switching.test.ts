// Runs docs/switching.md on axios-retry and retry-axios, and on us. The code in its cells is read from the page.
import { Readable } from 'node:stream';
import axios from 'axios';
import { attachRetry, perAttempt, perCall, retry } from '../../src';
import { sleep, useTickingClock } from '../support/clock';
import { exampleWith } from '../support/manual';
import { errorWith, limited, never } from '../support/scripted';
import { reset, startServer } from '../support/server';
import {
  abortAfter,
  both,
  codeIn,
  count,
  execute,
  expectSame,
  forEachRandom,
  get,
  optionsIn,
  playHttp,
  post,
  recorder,
  testClaims,
  testRows,
  valueIn,
  waitsOf,
  withAxiosRetry,
  withRetryAxios,
  withUs,
} from './peers';

/** Makes a call to a loopback server, and gives the requests that arrived. */
async function arrivals(setUp, steps, send) {
  const { url, requests } = await startServer(steps);
  const api = axios.create({ baseURL: url });
  setUp(api);
  await Promise.allSettled([send(api)]);
  return requests;
}

function numbersIn(cell) {
  return cell.split(', ').flatMap((range) => {
    const [low, high = low] = range.split('–').map(Number);
    return Array.from({ length: high - low + 1 }, (_, index) => low + index);
  });
}

/** The checks that the two axios retry plugins share. `sameWaits` are our options for the peer's default waits. */
function checksFor(withPeer, sameWaits, theirStatuses) {
  const withOurs = (options) => withUs({ ...sameWaits, ...options });

  async function play(theirs, ours, steps, send = get) {
    const run = async ([setUp, cell]) => {
      const record = recorder();
      return { ...(await playHttp(setUp(optionsIn(cell, record)), steps, send)), ...record };
    };
    return both(run, [withPeer, theirs], [withOurs, ours]);
  }
  const playDefaults = (steps, send = get) =>
    both((setUp) => playHttp(setUp, steps, send), withPeer(), withOurs());
  const playCells = (theirs, ours, send) =>
    both(
      ([setUp, cell]) => playHttp(setUp, [503], (api, attached) => send(api, cell, attached)),
      [withPeer(), theirs],
      [withOurs(), ours],
    );
  const quickly = [withPeer(), withUs({ delay: 0 })];

  return {
    play,
    playDefaults,
    setUp: (theirOptions) => async (theirs, ours) => {
      const run = ([cell, options]) => playHttp((api) => execute(codeIn(cell), { api, options }), [503]);
      expectSame(await both(run, [theirs, theirOptions], [ours, { ...sameWaits, retries: 2 }]), 3);
    },
    perRequest: async (theirs, ours) =>
      expectSame(await playCells(theirs, ours, (api, cell) => api.get('/a', optionsIn(cell))), 2),
    same: (steps, attempts) => async (theirs, ours) => expectSame(await play(theirs, ours, steps), attempts),
    predicate: async (theirs, ours) => {
      expectSame(await play(theirs, ours, [423, 503]), 2);
      expectSame(await play(theirs, ours, ['ECONNRESET']), 1);
      expect((await play(theirs, ours, ['ECONNRESET'], post)).map(count)).toEqual([1, 1]);
      const always = (cell) => cell.replace(/=>.*`/, '=> true`');
      expect((await play(always(theirs), always(ours), [503], post)).map(count)).toEqual([4, 1]);
    },
    hook: async (theirs, ours) => {
      const runs = await play(theirs, ours, [503, 'ECONNRESET', 200]);
      expectSame(runs, 3);
      expect(runs[0].logged).toHaveLength(2);
      expect(runs[1].logged).toEqual(runs[0].logged);
      return runs.map(({ times, sent }) => times.map((time) => time - sent[0].at));
    },
    state:
      ([theirState, ourState]) =>
      async (theirs, ours) => {
        const [peer, us] = await playDefaults([503, 502, 404]);
        const read = (cell, { error }) => valueIn(cell, { config: error.config, retries: 3 });
        expect({ peer: read(theirs, peer), us: read(ours, us) }).toMatchObject({
          peer: theirState,
          us: ourState,
        });
      },
    detach: async (theirs, ours) => {
      const send = (api, cell, attached) => {
        valueIn(cell, { api, attached });
        return get(api);
      };
      expectSame(await playCells(theirs, ours, send), 1);
    },
    // Ten retries reach past our default `maxDelay`.
    waits:
      (theirRetries, steps = [503]) =>
      (theirs, ours) =>
        forEachRandom(async () => {
          const setUps = [
            withPeer({ ...theirRetries, ...optionsIn(theirs) }),
            withUs({ retries: 10, ...optionsIn(ours) }),
          ];
          expectSame(await both((setUp) => playHttp(setUp, steps), ...setUps), 11);
        }),
    behaviour: {
      'Statuses that are retried': async () => {
        const retried = [[], []];
        for (const status of numbersIn('100–199, 300–599')) {
          const runs = await playDefaults([status, 200]);
          runs.forEach((run, side) => count(run) > 1 && retried[side].push(status));
        }
        expect(retried).toEqual([theirStatuses, '408, 429, 500, 502–504, 520–525, 529, 530'].map(numbersIn));
      },
      'A POST after a 429': async () => {
        const runs = await both((setUp) => arrivals(setUp, [429, 200], post), ...quickly);
        expect(runs.map(({ length }) => length)).toEqual([1, 2]);
      },
      "A POST whose host name isn't found": async () => {
        const countLookups = async (setUp) => {
          const lookup = jest.fn(() =>
            Promise.reject(errorWith({ code: 'ENOTFOUND', syscall: 'getaddrinfo' })),
          );
          const api = axios.create({ baseURL: 'http://api.test', lookup: async () => lookup() });
          setUp(api);
          await expect(post(api)).rejects.toMatchObject({ code: 'ENOTFOUND' });
          return lookup.mock.calls.length;
        };
        expect(await both(countLookups, ...quickly)).toEqual([1, 4]);
      },
      'A PUT whose body is a stream': async () => {
        const body = () => Readable.from(['payload']);
        const bodies = async (setUp, send) =>
          (await arrivals(setUp, [503, 200], send)).map(({ body }) => body);
        const runs = await both((setUp) => bodies(setUp, (api) => api.put('/a', body())), ...quickly);
        expect(runs).toEqual([['payload', ''], ['payload']]);
        expect(await bodies(quickly[1], (api) => api.put('/a', null, { retry: { body } }))).toEqual([
          'payload',
          'payload',
        ]);
      },
    },
  };
}

const axiosRetry = checksFor(withAxiosRetry, { delay: 0, jitter: 0 }, '429, 500–599');
const retryAxios = checksFor(
  withRetryAxios,
  { delay: ({ attempt }) => 50 * (2 ** attempt - 1), jitter: 0 },
  '100–199, 429, 500–599',
);
const job = (done) => ({ status: 200, data: { done } });

describe('what changes with no warning', () => {
  const peers = [withAxiosRetry, withRetryAxios];
  testClaims({
    'A POST or PATCH': async () => {
      for (const method of ['post', 'patch']) {
        const send = (api) => api[method]('/a', 'payload');
        const attempts = async (setUp) => count(await playHttp(setUp, ['ECONNRESET', 200], send));
        expect(await attempts(withAxiosRetry())).toBe(2);
        expect(await attempts(withRetryAxios({ shouldRetry: () => true }))).toBe(2);
        expect(await attempts(withUs({ shouldRetry: () => true }))).toBe(1);
      }
      const send = (api) =>
        execute(
          `return (async () => { ${exampleWith('docs/switching.md', 'idempotencyKey')}; return {} })()`,
          { api },
        );
      const { requests } = await playHttp(withUs(), [503, 200, 503, 200], send);
      expect(requests.map(({ url }) => url)).toEqual(['/search', '/search', '/orders', '/orders']);
    },
    'A hang': async () => {
      // axios's real adapters keep the time, which a scripted one must do for itself.
      const hang = ({ timeout }) => sleep(timeout).then(() => 'ECONNABORTED');
      const duration = async (setUp) =>
        (await playHttp(setUp, [hang], (api) => api.get('/a', { timeout: 10_000 }))).took;
      const shortWay = (api) =>
        execute(exampleWith('docs/switching.md', 'deadline'), { axios: { create: () => api } });
      expect(await duration(withAxiosRetry({ retryCondition: () => true }))).toBe(10_000);
      expect(await duration(withUs({ delay: 0 }))).toBe(40_000);
      expect(await duration(shortWay)).toBe(10_000);
    },
    'An interceptor that maps errors': async () => {
      const attempts = async (setUp) => {
        const mapFirst = (api) => {
          api.interceptors.response.use(null, () => Promise.reject(new Error('mapped')));
          setUp(api);
        };
        return count(await playHttp(mapFirst, [503]));
      };
      expect(await both(attempts, withAxiosRetry(), withUs())).toEqual([1, 4]);
    },
    'A delay function that expects a count': async () => {
      const { waits } = await playHttp(withUs({ jitter: 0, delay: (count) => count * 1000 }), [503]);
      expect(waits).toEqual([500, 1000, 2000]);
    },
    'A request interceptor': async () => {
      const runs = async (setUp) => {
        const addToken = jest.fn((config) => config);
        const showToast = jest.fn();
        await playHttp((api) => setUp({ api, addToken, showToast }), [503]);
        return { tokens: addToken.mock.calls.length, toasts: showToast.mock.calls.length };
      };
      const addedAfter =
        (setUp) =>
        ({ api, addToken }) => {
          setUp(api);
          api.interceptors.request.use(addToken);
        };
      for (const withPeer of peers)
        expect(await runs(addedAfter(withPeer()))).toEqual({ tokens: 4, toasts: 0 });
      expect(await runs(addedAfter(withUs()))).toEqual({ tokens: 1, toasts: 0 });
      expect(
        await runs((scope) =>
          execute(exampleWith('README.md', 'showToast'), {
            ...scope,
            session: {
              get token() {
                return scope.addToken({});
              },
            },
          }),
        ),
      ).toEqual({ tokens: 4, toasts: 1 });
      const marked = ({ api, addToken, showToast }) => {
        api.interceptors.response.use(
          null,
          perCall((error) => {
            showToast(error);
            throw error;
          }),
        );
        attachRetry(api);
        api.interceptors.request.use(perAttempt(addToken));
      };
      expect(await runs(marked)).toEqual({ tokens: 4, toasts: 1 });
    },
    'A `Retry-After`': async () => {
      const waits = async (setUp, seconds) => (await playHttp(setUp, [limited(seconds), 200])).waits;
      expect(await waits(withAxiosRetry(), 3600)).toEqual([3_600_000]);
      expect(await waits(withRetryAxios(), 300)).toEqual([300_000]);
      expect(await waits(withRetryAxios(), 301)).toEqual([]);
      expect(await waits(withUs({ jitter: 0 }), 60)).toEqual([60_000]);
      expect(await playHttp(withUs(), [limited(61), 200])).toMatchObject({ summary: 'rejects 429', took: 0 });
    },
    'A longest wait': async () => {
      const waits = async (options) =>
        (await playHttp(withUs({ jitter: 0, maxDelay: 2000, ...options }), [limited(7), 503, 200])).waits;
      expect(await waits({ delay: () => 3000 })).toEqual([7000, 3000]);
      expect(await waits({ retryAfter: ({ retryAfter = 0 }) => Math.min(retryAfter, 2000) })).toEqual([
        2000, 1000,
      ]);
    },
    "A predicate's `undefined`": async () => {
      const is503 = (error) => error.response && error.response.status === 503;
      const attempts = async (setUp) => count(await playHttp(setUp, ['ECONNRESET', 200]));
      expect(await attempts(withAxiosRetry({ retryCondition: is503 }))).toBe(1);
      expect(await attempts(withRetryAxios({ shouldRetry: is503 }))).toBe(1);
      expect(await attempts(withUs({ shouldRetry: ({ error }) => is503(error) }))).toBe(2);
      expect(await attempts(withUs({ shouldRetry: ({ status }) => status === 503 }))).toBe(1);
    },
    'A throttle that adds itself again': async () => {
      const runs = async (wrap) => {
        const throttle = jest.fn((config) => config);
        const setUp = (api) => {
          const id = api.interceptors.request.use(wrap(throttle));
          attachRetry(api);
          api.interceptors.request.eject(id);
          api.interceptors.request.use(wrap(throttle));
        };
        await playHttp(setUp, [503]);
        return throttle.mock.calls.length;
      };
      expect(await runs((throttle) => throttle)).toBe(1);
      expect(await runs(perAttempt)).toBe(4);
    },
    'A POST whose 429 an interceptor replaces': async () => {
      const map = (api) => api.interceptors.response.use(null, () => Promise.reject(new Error('mapped')));
      const attempts = async (...steps) =>
        count(await playHttp((api) => steps.forEach((step) => step(api)), [429, 200], post));
      expect(await attempts(map, withUs())).toBe(1);
      expect(await attempts(withUs(), map)).toBe(2);
    },
    "nock's no match": async () => {
      const runs = await axiosRetry.playDefaults(['ERR_NOCK_NO_MATCH']);
      expect(runs.map(count)).toEqual([4, 1]);
    },
    'A retry key of your own': async () => {
      const { error } = await playHttp(withUs(), [200], (api) => api.get('/', { retry: { count: 1 } }));
      expect(error.message).toMatch(/^axios-attach-retry: Unknown option "count"/);
    },
    '`shouldRetry` and `onRetry`': async () => {
      const hooks = { shouldRetry: jest.fn(), onRetry: jest.fn() };
      await playHttp(withUs(hooks), [503, 200]);
      const event = expect.objectContaining({ attempt: 1, status: 503 });
      expect(hooks.shouldRetry.mock.calls).toEqual([[event]]);
      expect(hooks.onRetry.mock.calls).toEqual([[event]]);

      const namesOurs = /^axios-attach-retry: Unknown option "\w+"; use (?!one of)/;
      const pluginOptions = `retryCondition retryDelay shouldResetTimeout onMaxRetryTimesExceeded validateResponse retry
        httpMethodsToRetry statusCodesToRetry onError onRetryAttempt backoffType checkRetryAfter maxRetryDelay`;
      for (const name of pluginOptions.split(/\s+/))
        expect(() => attachRetry(axios.create(), { [name]: 1 })).toThrow(namesOurs);
      for (const name of 'minTimeout maxTimeout randomize maxRetryTime onFailedAttempt shouldConsumeRetry unref'.split(
        ' ',
      )) {
        await expect(retry(never, { [name]: 1 })).rejects.toThrow(namesOurs);
      }
    },
  });
});

const obeysRetryAfter = axiosRetry.waits({ retries: 10 }, [503, limited(7), 503]);

async function ignoresRetryAfter(theirs, ours) {
  await axiosRetry.waits({ retries: 10 })(theirs, ours);
  const [peer, us] = await axiosRetry.play(theirs, ours, [limited(7), 200]);
  expect(peer.waits[0]).toBeLessThanOrEqual(1000);
  expect(us.waits).toEqual([7000]);
}

const sharedTimeout = (attempts) => async (theirs, ours) => {
  const slow = () => sleep(100).then(() => 503);
  const setUps = [
    withAxiosRetry({ retryDelay: () => 300, ...optionsIn(theirs) }),
    withUs({ delay: () => 300, ...optionsIn(ours) }),
  ];
  const runs = await both(
    (setUp) => playHttp(setUp, [slow], (api) => api.get('/a', { timeout: 1000 })),
    ...setUps,
  );
  expectSame(runs, attempts);
  expect(runs[1].sent.at(-1).config.timeout).toBe(1000);
};

describe('from axios-retry', () => {
  testRows({
    'axiosRetry(': axiosRetry.setUp({ retries: 2 }),
    "'axios-retry':": axiosRetry.perRequest,
    'retryCondition: (error)': axiosRetry.predicate,
    'retryCondition: axiosRetry.isNetworkOrIdempotentRequestError': async (theirs, ours) => {
      expectSame(await axiosRetry.play(theirs, ours, [503, 'ECONNRESET', 404]), 3);
      expectSame(await axiosRetry.play(theirs, ours, [503], post), 1);
      expect((await axiosRetry.play(theirs, ours, ['ECONNRESET'], post)).map(count)).toEqual([4, 1]);
    },
    'shouldResetTimeout: true': sharedTimeout(4),
    'shouldResetTimeout: false': async (theirs, ours) => {
      await sharedTimeout(3)(theirs, ours);
      useTickingClock();
      const passSecond = () => jest.advanceTimersByTime(1000);
      const setUps = [withAxiosRetry(optionsIn(theirs)), withUs(optionsIn(ours))];
      const codes = [];
      await both(
        (setUp) =>
          arrivals(setUp, [passSecond], (api) =>
            api.get('/', { timeout: 1000 }).catch(({ code }) => codes.push(code)),
          ),
        ...setUps,
      );
      expect(codes).toEqual(['ECONNABORTED', 'ETIMEDOUT']);
    },
    'onRetry:': axiosRetry.hook,
    'onMaxRetryTimesExceeded:': async (theirs, ours) => {
      const logged = async (steps) =>
        (await axiosRetry.play(theirs, ours, steps)).map((run) => run.logged.length);
      expect(await logged([503])).toEqual([1, 1]);
      expect(await logged([404])).toEqual([0, 0]);
    },
    'validateResponse: ({ data })': async (theirs, ours) => {
      expectSame(await axiosRetry.play(theirs, ours, [job(false), 503, job(true)]), 3);
      expect((await axiosRetry.play(theirs, ours, [404])).map(count)).toEqual([4, 1]);
      const runs = await axiosRetry.play(theirs, ours, [job(false)]);
      expect(runs.map(count)).toEqual([4, 4]);
      expect(runs.map(({ summary }) => summary)).toEqual(['rejects 200', 'resolves 200']);
    },
    "config['axios-retry']": axiosRetry.state([2, 2]),
    'validateResponse: ({ status })': async (theirs, ours) => {
      for (const last of [404, 429]) {
        const peer = await playHttp(withAxiosRetry(optionsIn(theirs)), [503, last]);
        expectSame(
          [peer, await playHttp(withUs({ delay: 0 }), [503, last], (api) => api.get('/a', optionsIn(ours)))],
          2,
        );
      }
    },
    'api.interceptors.response.eject': axiosRetry.detach,
    'retryDelay: axiosRetry.linearDelay': obeysRetryAfter,
    'retryDelay: () =>': ignoresRetryAfter,
    'retryDelay: (count)': ignoresRetryAfter,
    'retryDelay: axiosRetry.exponentialDelay': obeysRetryAfter,
  });

  testClaims({
    ...axiosRetry.behaviour,
    'The default wait': () => obeysRetryAfter('', '`delay: 0, jitter: 0`'),
    'A POST after a connection reset': async () => {
      const runs = await both(
        (setUp) => arrivals(setUp, [reset, 200], post),
        withAxiosRetry(),
        withUs({ delay: 0 }),
      );
      expect(runs.map(({ length }) => length)).toEqual([2, 1]);
    },
    'A timeout': async () =>
      expect((await axiosRetry.playDefaults(['ECONNABORTED', 200])).map(count)).toEqual([1, 2]),
  });
});

const sameBackoff = retryAxios.waits({ retry: 10 });

/** A count after the call, and as each hook sees it. The last cell ends with our formula for the hook. */
const counter = (afterCall, inHooks) => async (theirs, ours, difference) => {
  await retryAxios.state(afterCall)(theirs, ours);
  const seen = [[], []];
  const inOnRetry = `\`${[...difference.matchAll(/`(.+?)`/g)].at(-1)[1]}\``;
  await playHttp(
    withRetryAxios({ onRetryAttempt: ({ config }) => void seen[0].push(valueIn(theirs, { config })) }),
    [503],
  );
  await playHttp(
    withUs({ onRetry: ({ attempt }) => seen[1].push(valueIn(inOnRetry, { attempt, retries: 3 })) }),
    [503],
  );
  expect(seen).toEqual([inHooks, inHooks]);
};

describe('from retry-axios', () => {
  testRows({
    'api.defaults.raxConfig': retryAxios.setUp({ retry: 2 }),
    'raxConfig:': retryAxios.perRequest,
    'httpMethodsToRetry:': async (theirs, ours) => {
      expectSame(await retryAxios.play(theirs, ours, [503], post), 4);
      expectSame(await retryAxios.play(theirs, ours, [503], (api) => api.put('/a')), 1);
    },
    'statusCodesToRetry:': retryAxios.same([502, 503, 500], 3),
    'checkRetryAfter:': async (theirs, ours) =>
      expect(waitsOf(await retryAxios.play(theirs, ours, [limited(7), 200]))).toEqual([[50], [50]]),
    'shouldRetry:': retryAxios.predicate,
    'onError:': async (theirs, ours) =>
      expect(await retryAxios.hook(theirs, ours)).toEqual([
        [0, 50],
        [0, 50],
      ]),
    'onRetryAttempt:': async (theirs, ours) =>
      expect(await retryAxios.hook(theirs, ours)).toEqual([
        [50, 200],
        [0, 50],
      ]),
    'config.raxConfig.currentRetryAttempt': counter([2, 2], [1, 2, 3]),
    'config.raxConfig.retriesRemaining': counter([1, 1], [2, 1, 0]),
    'config.raxConfig.errors': retryAxios.state([
      [503, 502, 404].map((status) => ({ response: { status } })),
      [{ status: 503 }, { status: 502 }],
    ]),
    'retry:': retryAxios.same([503], 6),
    'maxRetryAfter:': retryAxios.same([limited(300), limited(301)], 2),
    'rax.detach': retryAxios.detach,
    "backoffType: 'linear'": sameBackoff,
    "jitter: 'full'": sameBackoff,
    "jitter: 'equal'": sameBackoff,
    'maxRetryDelay:': sameBackoff,
    'retryDelay:': sameBackoff,
    "backoffType: 'exponential'": sameBackoff,
    "backoffType: 'static'": sameBackoff,
  });

  testClaims({
    ...retryAxios.behaviour,
    'Retry-After: 0': async () =>
      expect(waitsOf(await retryAxios.playDefaults([limited(0), 200]))).toEqual([[], [50]]),
    'A Retry-After shorter': async () => {
      const setUps = [
        withRetryAxios({ backoffType: 'static', retryDelay: 5000 }),
        withUs({ delay: () => 5000 }),
      ];
      expect(waitsOf(await both((setUp) => playHttp(setUp, [limited(1), 200]), ...setUps))).toEqual([
        [1000],
        [5000],
      ]);
    },
    'An expired certificate': async () =>
      expect((await retryAxios.playDefaults(['CERT_HAS_EXPIRED'])).map(count)).toEqual([4, 1]),
    'An abort during a wait': async () => {
      const runs = await retryAxios.playDefaults([503], (api) => api.get('/a', { signal: abortAfter(10) }));
      expect(runs).toMatchObject([
        { summary: 'rejects ERR_CANCELED', took: 50 },
        { summary: 'rejects ERR_CANCELED', took: 10 },
      ]);
    },
  });
});
