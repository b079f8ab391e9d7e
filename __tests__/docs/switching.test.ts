// Runs docs/switching.md on the real peers and on us. The code in its cells and blocks is read from the page.
import { Readable } from 'node:stream';
import axios from 'axios';
import { attachRetry, circuitBreaker, perAttempt, perCall, refreshAuth, retry } from '../../src';
import { sleep, useRandom } from '../support/clock';
import { errorWith, limited, never, stopReason } from '../support/scripted';
import { reset, startServer } from '../support/server';
import {
  blockAfter,
  codeIn,
  execute,
  get,
  optionsIn,
  page,
  playFunction,
  playHttp,
  pRetry,
  rowsUnder,
  valueIn,
  withAxiosRetry,
  withRetryAxios,
  withUs,
} from './peers';

/** Makes a test of every row under a heading. A row's check is the one whose key begins its first cell. */
function testRows(heading, checks) {
  const rows = rowsUnder(heading);
  const keysFor = ([first]) => Object.keys(checks).filter((key) => first.replaceAll('`', '').startsWith(key));
  describe(heading, () => {
    test.each(rows.map((cells) => [cells[0], cells]))('%s', async (_name, cells) => {
      const keys = keysFor(cells);
      expect(keys).toHaveLength(1);
      await checks[keys[0]](...cells);
    });
    test('every check has a row', () => {
      expect(new Set(rows.flatMap(keysFor))).toEqual(new Set(Object.keys(checks)));
    });
  });
}

const count = ({ requests }) => requests.length;
const post = (api) => api.post('/a', 'payload');
const both = async (play, theirs, ours) => [await play(theirs), await play(ours)];
const failure = errorWith({});
const ranOut = execute(`${blockAfter('### Hearing of calls that ran out')}; return ranOut`, {
  api: axios.create(),
});

/** `attempts` keeps two sides that both do nothing from passing. */
function expectSame([theirs, ours], attempts) {
  expect(count(theirs)).toBe(attempts);
  expect(ours.requests).toEqual(theirs.requests);
  expect(ours.ending).toEqual(theirs.ending);
  // The libraries round a fraction of a millisecond in different ways.
  const rounded = ours.waits.map((wait, index) =>
    Math.abs(wait - theirs.waits[index]) <= 1 ? theirs.waits[index] : wait,
  );
  expect(rounded).toEqual(theirs.waits);
}

async function forEachDraw(check) {
  for (const draw of [0, 0.37, 0.999]) {
    useRandom(() => draw);
    await check();
  }
}

/** Records what a hook logs and when, with an error as its message and a config as its URL. */
function recorder() {
  const logged = [];
  const times = [];
  const log = (...values) => {
    logged.push(values.map((value) => value.message ?? value.url ?? value));
    times.push(performance.now());
  };
  return { log, logged, times };
}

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
function checksFor(withPeer, sameWaits) {
  const withOurs = (options) => withUs({ ...sameWaits, ...options });

  async function play(theirs, ours, steps, send = get) {
    const run = async ([setUp, cell]) => {
      const record = recorder();
      return { ...(await playHttp(setUp(optionsIn(cell, { ...record, ranOut })), steps, send)), ...record };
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
    state: (expected) => async (theirs, ours) => {
      const [peer, us] = await playDefaults([503, 502, 404]);
      const read = (cell, { error }) => valueIn(cell, { config: error.config, retries: 3 });
      expect([read(theirs, peer), read(ours, us)]).toMatchObject(expected);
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
        forEachDraw(async () => {
          const setUps = [
            withPeer({ ...theirRetries, ...optionsIn(theirs) }),
            withUs({ retries: 10, ...optionsIn(ours) }),
          ];
          expectSame(await both((setUp) => playHttp(setUp, steps), ...setUps), 11);
        }),
    behaviour: {
      'Statuses that are retried': async (_case, theirs, ours) => {
        const retried = [[], []];
        for (const status of numbersIn('100–199, 300–599')) {
          const runs = await playDefaults([status, 200]);
          runs.forEach((run, side) => count(run) > 1 && retried[side].push(status));
        }
        expect(retried).toEqual([numbersIn(theirs), numbersIn(ours)]);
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

const axiosRetry = checksFor(withAxiosRetry, { delay: 0, jitter: 0 });
const retryAxios = checksFor(withRetryAxios, { delay: ({ attempt }) => 50 * (2 ** attempt - 1), jitter: 0 });
const job = (done) => ({ status: 200, data: { done } });
const manyCalls = (api) => Promise.allSettled(Array.from({ length: 200 }, () => get(api)));

describe('Check these first', () => {
  const peers = [withAxiosRetry, withRetryAxios];
  const items = {
    'A POST or PATCH': async () => {
      for (const method of ['post', 'patch']) {
        const send = (api) => api[method]('/a', 'payload');
        const attempts = async (setUp) => count(await playHttp(setUp, ['ECONNRESET', 200], send));
        expect(await attempts(withAxiosRetry())).toBe(2);
        expect(await attempts(withRetryAxios({ shouldRetry: () => true }))).toBe(2);
        expect(await attempts(withUs({ shouldRetry: () => true }))).toBe(1);
      }
      const send = (api) =>
        execute(`return (async () => { ${blockAfter('### Allowing a POST')}; return {} })()`, { api });
      const { requests } = await playHttp(withUs(), [503, 200, 503, 200, 503, 200], send);
      expect(requests.map(({ url }) => url)).toEqual([
        '/search',
        '/search',
        '/orders',
        '/orders',
        '/graphql',
        '/graphql',
      ]);
    },
    'A request interceptor': async () => {
      const runs = async (setUp) => {
        const addToken = jest.fn((config) => config);
        const showToast = jest.fn((error) => Promise.reject(error));
        await playHttp((api) => setUp({ api, addToken, showToast }), [503]);
        return [addToken.mock.calls.length, showToast.mock.calls.length];
      };
      const addedAfter =
        (setUp) =>
        ({ api, addToken }) => {
          setUp(api);
          api.interceptors.request.use(addToken);
        };
      for (const withPeer of peers) expect(await runs(addedAfter(withPeer()))).toEqual([4, 0]);
      expect(await runs(addedAfter(withUs()))).toEqual([1, 0]);
      expect(await runs((scope) => execute(blockAfter('### Interceptor order'), scope))).toEqual([4, 1]);
      const marked = ({ api, addToken, showToast }) => {
        api.interceptors.response.use(null, perCall(showToast));
        attachRetry(api);
        api.interceptors.request.use(perAttempt(addToken));
      };
      expect(await runs(marked)).toEqual([4, 1]);
    },
    'A `Retry-After`': async () => {
      const waits = async (setUp, seconds) => (await playHttp(setUp, [limited(seconds), 200])).waits;
      expect(await waits(withAxiosRetry(), 3600)).toEqual([3_600_000]);
      expect(await waits(withRetryAxios(), 300)).toEqual([300_000]);
      expect(await waits(withRetryAxios(), 301)).toEqual([]);
      expect(await waits(withUs({ jitter: 0 }), 60)).toEqual([60_000]);
      expect(await playHttp(withUs(), [limited(61), 200])).toMatchObject({ ending: 'rejects 429', took: 0 });
    },
    "A predicate's `undefined`": async () => {
      const is503 = (error) => error.response && error.response.status === 503;
      const attempts = async (setUp) => count(await playHttp(setUp, ['ECONNRESET', 200]));
      expect(await attempts(withAxiosRetry({ retryCondition: is503 }))).toBe(1);
      expect(await attempts(withRetryAxios({ shouldRetry: is503 }))).toBe(1);
      expect(await attempts(withUs({ shouldRetry: ({ error }) => is503(error) }))).toBe(2);
      expect(await attempts(withUs({ shouldRetry: ({ status }) => status === 503 }))).toBe(1);
    },
    'A response that never passes': async () => {
      const setUp = (api) => execute(blockAfter('### Rejecting a response that never passes'), { api });
      const unfinished = await playHttp(setUp, [job(false)]);
      expect([count(unfinished), unfinished.error.message]).toEqual([4, 'The job has not finished']);
      expect((await playHttp(setUp, [job(false), job(true)])).ending).toBe('resolves 200');
    },
    '`shouldRetry` and `onRetry`': async () => {
      const hooks = { shouldRetry: jest.fn(), onRetry: jest.fn() };
      await playHttp(withUs(hooks), [503, 200]);
      const event = expect.objectContaining({ attempt: 1, status: 503 });
      expect([hooks.shouldRetry.mock.calls, hooks.onRetry.mock.calls]).toEqual([[[event]], [[event]]]);

      const namesOurs = /^Unknown option "\w+"; use (?!one of)/;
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
  };

  test.each([...page.matchAll(/^\d+\. \*\*(.+?)\*\*/gm)].map(([, title]) => title))('%s', async (title) => {
    const key = Object.keys(items).find((start) => title.startsWith(start));
    expect(key).toBeDefined();
    await items[key]();
  });
});

test("our default waits, and what is added to the server's wait, are as the page says", async () => {
  const waits = async (draw, steps) => {
    useRandom(() => draw);
    return (await playHttp(withUs(), steps)).waits;
  };
  expect(await waits(0, [503])).toEqual([250, 500, 1000]);
  expect(await waits(0.5, [503])).toEqual([500, 1000, 2000]);
  expect(await waits(0.5, [limited(10), 200])).toEqual([10_500]);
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

testRows('From axios-retry 4.5', {
  'axiosRetry(': axiosRetry.setUp({ retries: 2 }),
  "'axios-retry':": axiosRetry.perRequest,
  'retries:': axiosRetry.same([503], 6),
  'retryCondition:': axiosRetry.predicate,
  'shouldResetTimeout: true': sharedTimeout(4),
  'shouldResetTimeout: false': sharedTimeout(3),
  'onRetry:': axiosRetry.hook,
  'onMaxRetryTimesExceeded:': async (theirs, ours) => {
    const logged = async (steps, send = get) =>
      (await axiosRetry.play(theirs, ours, steps, send)).map((run) => run.logged.length);
    expectSame(await axiosRetry.play(theirs, ours, [503]), 4);
    expect(await logged([503])).toEqual([1, 1]);
    expect(await logged([404])).toEqual([0, 0]);
    expect(await logged([limited(61)])).toEqual([1, 1]);
    expect(await logged([503], manyCalls)).toEqual([200, 200]);
    expect(await logged([503, 503, 503, 404])).toEqual([1, 0]);

    const log = jest.fn();
    const options = { ...optionsIn(ours, { log, ranOut }), retries: 20, use: [circuitBreaker()] };
    const { error } = await playHttp(withUs(options), [503]);
    expect([stopReason(error), log.mock.calls.length]).toEqual(['circuit-open', 1]);
  },
  'validateResponse: ({ data })': async (theirs, ours) => {
    expectSame(await axiosRetry.play(theirs, ours, [job(false), 503, job(true)]), 3);
    expect((await axiosRetry.play(theirs, ours, [404])).map(count)).toEqual([4, 1]);
    const runs = await axiosRetry.play(theirs, ours, [job(false)]);
    expect(runs.map((run) => [count(run), run.ending])).toEqual([
      [4, 'rejects 200'],
      [4, 'resolves 200'],
    ]);
  },
  'validateResponse: ({ status })': async (theirs, ours) => {
    for (const last of [404, 429]) {
      const peer = await playHttp(withAxiosRetry(optionsIn(theirs)), [503, last]);
      expectSame(
        [peer, await playHttp(withUs({ delay: 0 }), [503, last], (api) => api.get('/a', optionsIn(ours)))],
        2,
      );
    }
  },
  "config['axios-retry']": axiosRetry.state([2, 2]),
  'api.interceptors.response.eject': axiosRetry.detach,

  'No retryDelay': obeysRetryAfter,
  'retryDelay: () =>': ignoresRetryAfter,
  'retryDelay: (count)': ignoresRetryAfter,
  'retryDelay: axiosRetry.linearDelay': obeysRetryAfter,
  'retryDelay: axiosRetry.exponentialDelay': obeysRetryAfter,

  ...axiosRetry.behaviour,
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

const waitsOf = (runs) => runs.map(({ waits }) => waits);
const sameBackoff = retryAxios.waits({ retry: 10 });

testRows('From retry-axios 4.0', {
  'api.defaults.raxConfig': retryAxios.setUp({ retry: 2 }),
  'raxConfig:': retryAxios.perRequest,
  'retry:': retryAxios.same([503], 6),
  'httpMethodsToRetry:': async (theirs, ours) => {
    expectSame(await retryAxios.play(theirs, ours, [503], post), 4);
    expectSame(await retryAxios.play(theirs, ours, [503], (api) => api.put('/a')), 1);
  },
  'statusCodesToRetry:': retryAxios.same([502, 503, 500], 3),
  'maxRetryAfter:': retryAxios.same([limited(300), limited(301)], 2),
  'checkRetryAfter:': async (theirs, ours) =>
    expect(waitsOf(await retryAxios.play(theirs, ours, [limited(7), 200]))).toEqual([[50], [7000]]),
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
  'config.raxConfig.currentRetryAttempt': retryAxios.state([2, 2]),
  'config.raxConfig.retriesRemaining': retryAxios.state([1, 1]),
  'config.raxConfig.errors': retryAxios.state([
    [503, 502, 404].map((status) => ({ response: { status } })),
    [{ status: 503 }, { status: 502 }],
  ]),
  'rax.detach': retryAxios.detach,

  "backoffType: 'exponential'": sameBackoff,
  'retryDelay:': sameBackoff,
  "backoffType: 'static'": sameBackoff,
  "backoffType: 'linear'": sameBackoff,
  "jitter: 'full'": sameBackoff,
  "jitter: 'equal'": sameBackoff,
  'maxRetryDelay:': sameBackoff,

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
      { ending: 'rejects ERR_CANCELED', took: 50 },
      { ending: 'rejects ERR_CANCELED', took: 10 },
    ]);
  },
});

function abortAfter(time) {
  const controller = new AbortController();
  setTimeout(() => controller.abort(failure), time);
  return controller.signal;
}

const P_RETRY_WAITS = { delay: 1000, jitter: 0, maxDelay: Infinity };

/** Runs the options in two cells, with 3 retries and p-retry's waits unless they say otherwise. */
function playRetries(theirs, ours, steps, abortAt = undefined) {
  const run = async ([repeat, base, cell]) => {
    const record = recorder();
    const start = (fn) => {
      const signal = abortAt ? abortAfter(abortAt) : new AbortController().signal;
      return repeat(() => fn(), {
        retries: 3,
        ...base,
        ...optionsIn(cell, { ...record, signal, failures: 0 }),
      });
    };
    return { ...(await playFunction(start, steps)), ...record };
  };
  return both(run, [pRetry, {}, theirs], [retry, P_RETRY_WAITS, ours]);
}

const playRetryDefaults = (steps) => playRetries('No option', 'No option', steps);

const sameSchedule = (theirs, ours) =>
  forEachDraw(async () => {
    const peer = await playFunction((fn) => pRetry(() => fn(), optionsIn(theirs)), [failure]);
    expectSame(
      [peer, await playFunction((fn) => retry(() => fn(), { retries: 10, ...optionsIn(ours) }), [failure])],
      11,
    );
  });

const playExpressions = (theirs, ours, use) =>
  both(
    ([cell, options]) =>
      playFunction((fn) => use(valueIn(cell, { fn, options })), [failure, failure, 'done']),
    [theirs, {}],
    [ours, P_RETRY_WAITS],
  );

const busy = errorWith({ busy: true });

testRows('From p-retry 7', {
  'pRetry(': async (theirs, ours) => expectSame(await playExpressions(theirs, ours, (call) => call), 3),
  'makeRetriable(': async (theirs, ours) => {
    const self = { name: 'client' };
    const runs = await playExpressions(theirs, ours, (method) => method.call(self, 'a', 'b'));
    expectSame(runs, 3);
    expect(runs[1].requests[2]).toEqual({ self, parameters: ['a', 'b'] });
  },
  'retries: 10': async (theirs, ours) => {
    expectSame(await playRetries(theirs, ours, [failure]), 11);
    expect((await both((repeat) => playFunction(repeat, [failure]), pRetry, retry)).map(count)).toEqual([
      11, 4,
    ]);
  },
  'retries: Infinity': async (theirs, ours) => {
    expectSame(await playRetries(theirs, ours, [...Array(15).fill(failure), 'done']), 16);
    await expect(retry(never, optionsIn(theirs))).rejects.toThrow('without a deadline or a signal');
  },
  'maxRetryTime:': async (theirs, ours) =>
    expect(await playRetries(theirs, ours, [failure])).toMatchObject([
      { waits: [1000, 2000, 2000], error: failure, took: 5000 },
      { waits: [1000, 2000], error: failure, took: 3000 },
    ]),
  signal: async (theirs, ours) => {
    const runs = await playRetries(theirs, ours, [busy], 1500);
    expectSame(runs, 2);
    expect(runs.map(({ took }) => took)).toEqual([1500, 1500]);
  },
  'shouldRetry:': async (theirs, ours) => {
    expectSame(await playRetries(theirs, ours, [busy]), 3);
    expectSame(await playRetries(theirs, ours, [failure]), 1);
    const bug = Object.assign(new TypeError('bug'), { busy: true });
    expect((await playRetries(theirs, ours, [bug])).map(count)).toEqual([1, 3]);
  },
  'onFailedAttempt:': async (theirs, ours) => {
    const runs = await playRetries(theirs, ours, [failure]);
    expectSame(runs, 4);
    expect(runs.map(({ logged }) => logged)).toEqual(Array(2).fill(Array(4).fill(['failed'])));
  },
  'throw new AbortError': async (theirs, ours) => {
    const error = errorWith({ fatal: true });
    const [peer] = await playRetryDefaults([failure, () => execute(codeIn(theirs), { error })]);
    const [, us] = await playRetries('No option', ours, [failure, error]);
    expectSame([peer, us], 2);
    expect(us.error).toBe(error);
  },
  'shouldConsumeRetry:': async (theirs, ours) =>
    expect(waitsOf(await playRetries(theirs, ours, [busy, busy, failure]))).toEqual([
      [0, 0, 1000, 2000],
      [1000, 2000, 4000, 8000],
    ]),
  'unref:': async (theirs) => {
    const keepsNodeRunning = async ([repeat, options]) => {
      const setTimer = jest.spyOn(globalThis, 'setTimeout');
      const controller = new AbortController();
      const call = repeat(() => Promise.reject(busy), { ...options, signal: controller.signal });
      await new Promise(setImmediate);
      const isHeld = setTimer.mock.results.at(-1).value.hasRef();
      setTimer.mockRestore();
      controller.abort(failure);
      await expect(call).rejects.toBe(failure);
      return isHeld;
    };
    const sides = [
      [pRetry, { ...optionsIn(theirs), minTimeout: 60_000 }],
      [retry, { delay: 60_000 }],
    ];
    expect(await both(keepsNodeRunning, ...sides)).toEqual([false, true]);
  },

  'minTimeout: 1000': sameSchedule,
  'minTimeout: 100,': sameSchedule,
  'maxTimeout:': sameSchedule,
  'randomize: true': sameSchedule,

  'The time limit or an abort': async () => {
    const slow = [() => sleep(9000).then(() => Promise.reject(busy))];
    const limitedRuns = await playRetries('`maxRetryTime: 5000`', '`deadline: 5000`', slow);
    const abortedRuns = await playRetries('`signal`', '`signal`', slow, 5000);
    expect([...limitedRuns, ...abortedRuns].map(({ took }) => took)).toEqual([9000, 5000, 9000, 5000]);
  },
  'A thrown value': async () => {
    const [peer, us] = await playRetryDefaults([() => Promise.reject('text')]);
    expect([count(peer), peer.error.name, count(us), us.error]).toEqual([1, 'TypeError', 4, 'text']);
  },
  'A ReferenceError': async () => {
    for (const Type of [ReferenceError, SyntaxError, RangeError]) {
      expect((await playRetryDefaults([new Type('bug')])).map(count)).toEqual([4, 1]);
    }
  },
  'An error with a status': async () =>
    expect((await playRetryDefaults([errorWith({ status: 404 })])).map(count)).toEqual([4, 1]),
  'A fetch Response': async () => {
    const steps = [() => new Response(null, { status: 503, headers: { 'retry-after': '7' } }), 'done'];
    expect(await playRetryDefaults(steps)).toMatchObject([
      { waits: [], result: { status: 503 } },
      { waits: [7000], result: 'done' },
    ]);
  },
});

/** A server that takes 100 ms to issue the token "new", and refuses any other. */
const authServer = ({ refusal = 401, session = { status: 200, data: { accessToken: 'new' } } } = {}) => [
  ({ url, headers }) => {
    if (url === '/session') return sleep(100).then(() => session);
    return headers.Authorization === 'Bearer new' ? 200 : refusal;
  },
];

/** Runs the page's two examples, signed in with the token "old". Each side's options are laid over its example. */
function playAuth({ theirs = {}, ours = {}, origins = undefined, steps = authServer(), send = get }) {
  const scope = {
    createAuthRefresh: (api, refresh) =>
      execute('createAuthRefresh(api, refresh, theirs)', { api, refresh, theirs }),
    attachRetry: (api, options) => attachRetry(api, { ...options, ...ours }),
    refreshAuth: (options) => refreshAuth({ ...options, origins }),
  };
  const run = async (side) => {
    const setUp = (api) => execute(`${blockAfter(`\n${side}:\n`)}; accessToken = 'old'`, { ...scope, api });
    const played = await playHttp(setUp, steps, (api) => send(api, side === 'After'));
    const line = ({ url, headers }) =>
      url === '/session' ? 'refresh' : (headers.authorization?.replace('Bearer ', '') ?? 'none');
    return { ...played, trace: `${played.requests.map(line).join(' ')}: ${played.ending}` };
  };
  return both(run, 'Before', 'After');
}

const traces = async (scenario) => (await playAuth(scenario)).map(({ trace }) => trace);
const REPLAYED = 'old refresh new: resolves 200';
const twoCalls = async (api) => {
  const calls = [get(api), get(api)];
  await Promise.allSettled(calls);
  return calls[1];
};

test('the two examples of refreshing a token differ only in the token on the refresh request', async () => {
  const [peer, us] = await playAuth({ send: post });
  expect([peer.trace, us.trace]).toEqual([REPLAYED, REPLAYED]);
  expect([peer, us].map(({ requests }) => requests[1].headers.authorization)).toEqual([
    'Bearer old',
    undefined,
  ]);
  delete peer.requests[1].headers.authorization;
  expectSame([peer, us], 3);
  const [, refused] = await playAuth({ steps: authServer({ session: 401 }) });
  expect(refused).toMatchObject({ trace: 'old refresh: rejects 401', took: 100 });
});

test('a refresh request keeps an Authorization header of its own', async () => {
  const send = (api) => {
    const refresh = ({ signal }) =>
      api.post('/session', null, { signal, headers: { Authorization: 'Bearer own' } });
    attachRetry(api, { use: [refreshAuth({ token: () => 'old', refresh })] });
    return get(api);
  };
  const { requests } = await playHttp(() => {}, authServer(), send);
  expect(requests[1]).toMatchObject({ url: '/session', headers: { authorization: 'Bearer own' } });
});

testRows('From axios-auth-refresh 5', {
  'skipAuthRefresh:': async (theirs, ours) => {
    const send = (api, isOurs) => api.get('/a', optionsIn(isOurs ? ours : theirs));
    expect(await traces({ send })).toEqual(['old: rejects 401', 'none: rejects 401']);
  },
  'deduplicateRefresh:': async (theirs) =>
    expect(await traces({ theirs: optionsIn(theirs), send: twoCalls })).toEqual(
      Array(2).fill('old old refresh new new: resolves 200'),
    ),
  'onRetry:': async (theirs, ours) => {
    const sign = (config) => {
      config.headers.set('x-signature', 'signed');
      return config;
    };
    const send = (api, isOurs) => {
      if (isOurs) valueIn(ours, { api, sign });
      return get(api);
    };
    const runs = await playAuth({ theirs: optionsIn(theirs, { sign }), send });
    expect(runs.map(({ requests }) => requests.map(({ headers }) => 'x-signature' in headers))).toEqual([
      [false, false, true],
      [true, true, true],
    ]);
  },
  'maxRetries:': async (theirs) => {
    const steps = authServer({ session: { status: 200, data: { accessToken: 'bad' } } });
    expect(await traces({ theirs: optionsIn(theirs), steps })).toEqual(
      Array(2).fill('old refresh bad: rejects 401'),
    );
  },
  'statusCodes:': async (theirs) =>
    expect(await traces({ theirs: optionsIn(theirs), steps: authServer({ refusal: 403 }) })).toEqual([
      REPLAYED,
      'old: rejects 403',
    ]),
  'shouldRefresh:': async (theirs) => {
    const refuse = (status, expired) =>
      traces({ theirs: optionsIn(theirs), steps: authServer({ refusal: { status, data: { expired } } }) });
    expect(await refuse(400, true)).toEqual([REPLAYED, 'old: rejects 400']);
    expect(await refuse(401, false)).toEqual(['old: rejects 401', REPLAYED]);
  },
  'interceptNetworkError:': async (theirs) => {
    // As in a browser, where the request's status is 0.
    const blocked = (config) =>
      Promise.reject(new axios.AxiosError('Network Error', 'ERR_NETWORK', config, { status: 0 }));
    const [answer] = authServer();
    const steps = [async (config) => ((await answer(config)) === 401 ? blocked(config) : answer(config))];
    expect(await traces({ theirs: optionsIn(theirs), steps })).toEqual([
      REPLAYED,
      'old old old old: rejects ERR_NETWORK',
    ]);
  },
  'retryInstance:': async (theirs) => {
    const other = jest.fn(async () => ({ status: 204 }));
    expect(await traces({ theirs: optionsIn(theirs, { other }) })).toEqual([
      'old refresh: resolves 204',
      REPLAYED,
    ]);
  },

  'The refresh fails': async () =>
    expect(await traces({ steps: authServer({ session: 400 }) })).toEqual([
      'old refresh: rejects 400',
      'old refresh: rejects 401',
    ]),
  'A request to another origin': async () => {
    const send = (api) => api.get('https://other.test/a');
    expect(await traces({ send })).toEqual([REPLAYED, 'none: rejects 401']);
    expect(await traces({ send, origins: ['https://other.test'] })).toEqual([REPLAYED, REPLAYED]);
  },
  'Several calls get a 401': async () =>
    expect(await traces({ send: twoCalls })).toEqual([
      'old old refresh new: rejects 401',
      'old old refresh new new: resolves 200',
    ]),
  'A call starts during a refresh': async () => {
    const send = async (api) => (await Promise.all([get(api), sleep(50).then(() => get(api))]))[1];
    expect(await traces({ send })).toEqual([
      'old refresh new new: resolves 200',
      'old refresh old new new: resolves 200',
    ]);
  },
  'The refresh hangs': async () => {
    const send = (api) => Promise.race([get(api), sleep(3_600_000).then(() => ({ status: 'never' }))]);
    expect(await playAuth({ steps: [401, never], send })).toMatchObject([
      { took: 3_600_000 },
      { ending: 'rejects 401', took: 30_000 },
    ]);
  },
  'A 503': async () => {
    expect(await traces({ steps: [503, 200] })).toEqual(['old: rejects 503', 'old old: resolves 200']);
    expect((await traces({ steps: [503, 200], ours: { retries: 0 } }))[1]).toBe('old: rejects 503');
    expect((await traces({ ours: { retries: 0 } }))[1]).toBe(REPLAYED);
  },
});
