// Runs docs/switching.md on the libraries that our add-ons replace, and on us.
import axios from 'axios';
import { createAuthRefresh } from 'axios-auth-refresh';
import axiosRateLimit from 'axios-rate-limit';
import Bottleneck from 'bottleneck';
import Opossum from 'opossum';
import { attachRetry, rateLimit, refreshAuth } from '../../src';
import { many } from '../support/clients';
import { advance, fail, sleep, useFakeClock } from '../support/clock';
import { never, scripted, scriptedAdapter } from '../support/scripted';
import { both, get, optionsIn, playHttp, testClaims, testRows, valueIn } from './peers';

/** A server that takes 100 ms to issue the token "new", and answers any other with `expiredAnswer`. */
const authServer = ({
  expiredAnswer = 401,
  session = { status: 200, data: { accessToken: 'new' } },
} = {}) => [
  ({ url, headers }) => {
    if (url === '/session') return sleep(100).then(() => session);
    return headers.Authorization === 'Bearer new' ? 200 : expiredAnswer;
  },
];

/** Runs a call through their plugin and through our add-on, signed in with the token "old". */
function playAuth({ theirs = {}, ours = {}, steps = authServer(), send = get }) {
  const run = async (isOurs) => {
    let token = 'old';
    function setUp(api) {
      const renew = async (config) => (token = (await api.post('/session', null, config)).data.accessToken);
      if (isOurs)
        return attachRetry(api, {
          use: [refreshAuth({ token: () => token, refresh: ({ signal }) => renew({ signal }), ...ours })],
        });
      api.interceptors.request.use((config) => {
        config.headers.set('Authorization', `Bearer ${token}`);
        return config;
      });
      return createAuthRefresh(api, () => renew({ skipAuthRefresh: true }), theirs);
    }
    const played = await playHttp(setUp, steps, (api) => send(api, isOurs));
    const line = ({ url, headers }) =>
      url === '/session' ? 'refresh' : (headers.authorization?.replace('Bearer ', '') ?? 'none');
    return { ...played, trace: `${played.requests.map(line).join(' ')}: ${played.summary}` };
  };
  return both(run, false, true);
}

const traces = async (scenario) => (await playAuth(scenario)).map(({ trace }) => trace);
const REPLAYED = 'old refresh new: resolves 200';
const twoCalls = async (api) => {
  const calls = [get(api), get(api)];
  await Promise.allSettled(calls);
  return calls[1];
};

describe('from axios-auth-refresh', () => {
  testRows({
    'skipAuthRefresh:': async (theirs, ours) => {
      const send = (api, isOurs) => api.get('/a', optionsIn(isOurs ? ours : theirs));
      expect(await traces({ send })).toEqual(['old: rejects 401', 'none: rejects 401']);
    },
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
    'deduplicateRefresh:': async (theirs) =>
      expect(await traces({ theirs: optionsIn(theirs), send: twoCalls })).toEqual(
        Array(2).fill('old old refresh new new: resolves 200'),
      ),
    'statusCodes:': async (theirs, ours) =>
      expect(
        await traces({
          theirs: optionsIn(theirs),
          ours: optionsIn(ours),
          steps: authServer({ expiredAnswer: 403 }),
        }),
      ).toEqual([REPLAYED, REPLAYED]),
    'shouldRefresh:': async (theirs, ours) => {
      const tracesAfter = (status, expired) =>
        traces({
          theirs: optionsIn(theirs),
          ours: optionsIn(ours),
          steps: authServer({ expiredAnswer: { status, data: { expired } } }),
        });
      expect(await tracesAfter(400, true)).toEqual([REPLAYED, REPLAYED]);
      expect(await tracesAfter(401, false)).toEqual(Array(2).fill('old: rejects 401'));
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
  });

  testClaims({
    'The refresh fails': async () =>
      expect(await traces({ steps: authServer({ session: 400 }) })).toEqual([
        'old refresh: rejects 400',
        'old refresh: rejects 401',
      ]),
    'A request to another origin': async () => {
      const send = (api) => api.get('https://other.test/a');
      expect(await traces({ send })).toEqual([REPLAYED, 'none: rejects 401']);
      expect(await traces({ send, ours: { origins: ['https://other.test'] } })).toEqual([REPLAYED, REPLAYED]);
    },
    'Several calls get a 401': async () =>
      expect(await traces({ send: twoCalls })).toEqual([
        'old old refresh new: rejects 401',
        'old old refresh new new: resolves 200',
      ]),
  });
});

function bareInstance(steps) {
  const { adapter, sent } = scriptedAdapter(steps);
  return { api: axios.create({ adapter }), sent };
}

describe('from axios-rate-limit and bottleneck', () => {
  beforeEach(useFakeClock);

  /** `limitWith(api, options)` gives a function that makes one call. `atOnce` calls start at once, and ten in the first second. */
  const sameLimit = (limitWith, atOnce) => async (theirs, ours) => {
    const peer = bareInstance([200]);
    const us = scripted([200], { use: [rateLimit(optionsIn(ours))] });
    const calls = [many(30, limitWith(peer.api, optionsIn(theirs))), many(30, () => get(us.api))];
    // axios-rate-limit needs promises to run between two timers of the same millisecond.
    await Promise.all([...calls, jest.advanceTimersByTimeAsync(5000)]);
    const shapes = [peer, us].map(({ sent }) => ({
      atOnce: sent.filter(({ at }) => at < 50).length,
      inFirstSecond: sent.filter(({ at }) => at < 950).length,
    }));
    expect(shapes).toEqual(Array(2).fill({ atOnce, inFirstSecond: 10 }));
  };
  const withPlugin = (api, options) => {
    axiosRateLimit(api, options);
    return () => get(api);
  };
  const withBottleneck = (api, options) => new Bottleneck(options).wrap(() => get(api));

  testRows({
    'maxRequests:': sameLimit(withPlugin, 10),
    'minTime:': sameLimit(withBottleneck, 1),
    'reservoir:': sameLimit(withBottleneck, 10),
  });
});

describe('from opossum', () => {
  beforeEach(useFakeClock);

  /** Makes calls one by one through each, and gives the requests that were sent and when the last call ended. */
  async function play(steps, calls, setUpTheirs, ours) {
    const peer = bareInstance(steps);
    const breaker = setUpTheirs((options) => new Opossum(() => get(peer.api), options));
    const us = scripted(steps, { retries: 0, ...ours });
    async function run([call, { sent }]) {
      const start = performance.now();
      for (let made = 0; made < calls; made += 1) await fail(call()).then(() => advance(600));
      return { requests: sent.length, took: performance.now() - start - calls * 600 };
    }
    return both(run, [() => breaker.fire(), peer], [() => get(us.api), us]);
  }

  testRows({
    'timeout: 3000': async (theirs, ours) =>
      expect(await play([never], 1, (create) => create(optionsIn(theirs)), optionsIn(ours))).toEqual(
        Array(2).fill({ requests: 1, took: 3000 }),
      ),
    'volumeThreshold:': async (theirs, ours) =>
      expect(await play([503], 4, (create) => create(optionsIn(theirs)), optionsIn(ours))).toEqual(
        Array(2).fill({ requests: 3, took: 0 }),
      ),
    'breaker.on(': async (theirs, ours) => {
      const logs = [jest.fn(), jest.fn()];
      await play(
        [503],
        6,
        (create) => valueIn(theirs, { breaker: create(), log: logs[0] }),
        optionsIn(ours, { log: logs[1] }),
      );
      expect(logs.map(({ mock }) => mock.calls.length)).toEqual([1, 1]);
    },
  });
});
