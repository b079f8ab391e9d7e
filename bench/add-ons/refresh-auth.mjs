// How many calls survive an expired token, and how many refreshes that takes.
import { AsyncLocalStorage } from 'node:async_hooks';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { attachRetry, refreshAuth } from 'axios-attach-retry';
import { createAuthRefresh } from 'axios-auth-refresh';
import { callSteadily, compareTogether, countSaved, createApi, startServer, timeCall } from './harness.mjs';

const addToken = (api, token) =>
  api.interceptors.request.use((config) => {
    config.headers.set('authorization', `Bearer ${token()}`);
    return config;
  });

/** What a careful team writes: one refresh at a time for each token, none for a token that is already replaced, and one replay. */
function byHand(api, token, refresh) {
  const running = new Map();
  addToken(api, token);
  api.interceptors.response.use(null, async (error) => {
    const { config, response } = error;
    if (response?.status !== 401 || config.isReplay) throw error;
    const rejectedToken = token();
    if (config.headers.get('authorization') === `Bearer ${rejectedToken}`) {
      if (!running.has(rejectedToken))
        running.set(
          rejectedToken,
          refresh().finally(() => running.delete(rejectedToken)),
        );
      await running.get(rejectedToken);
    }
    return api({ ...config, isReplay: true });
  });
}

const contenders = {
  ours: (api, token, refresh) => attachRetry(api, { use: [refreshAuth({ token, refresh })] }),
  'an interceptor written by hand': byHand,
  'axios-auth-refresh': (api, token, refresh) => {
    addToken(api, token);
    createAuthRefresh(api, refresh);
  },
};

/** An API whose refresh tokens work once each. It answers a call in 5 to 100 ms, and a refresh in 50 ms. */
async function startAuthServer({ lifetime = Infinity, refreshErrorStatus = () => undefined }) {
  const tally = { requests: 0, refreshes: 0 };
  const generations = new Map();
  const issuedAt = new Map();

  async function refresh(request, response) {
    tally.refreshes += 1;
    const errorStatus = refreshErrorStatus(tally.refreshes);
    const { user, generation } = await json(request);
    await sleep(50);
    if (errorStatus || generation !== (generations.get(user) ?? 0))
      return response.writeHead(errorStatus ?? 400).end();
    generations.set(user, generation + 1);
    const token = `${user}-${generation + 1}`;
    issuedAt.set(`Bearer ${token}`, performance.now());
    return response.end(JSON.stringify({ token, generation: generation + 1 }));
  }

  async function answer(request, response) {
    tally.requests += 1;
    const isValid = performance.now() - issuedAt.get(request.headers.authorization) < lifetime;
    await sleep(5 + (tally.requests % 20) * 5);
    response.writeHead(isValid ? 200 : 401).end();
  }

  const route = (request, response) => (request.url === '/refresh' ? refresh : answer)(request, response);
  return { ...(await startServer(route)), tally };
}

async function measure(setUp, { users = 1, load, ...serverOptions }) {
  const server = await startAuthServer(serverOptions);
  const [api, issuer] = [createApi({ baseURL: server.url }), createApi({ baseURL: server.url })];
  const session = new AsyncLocalStorage();
  async function refresh() {
    Object.assign(session.getStore(), (await issuer.post('/refresh', session.getStore())).data);
  }
  setUp(api, () => session.getStore().token, refresh);

  const visit = (_, user) =>
    session.run({ user, token: `${user}-0`, generation: 0 }, () => load(() => api.get('/items')));
  const calls = (await Promise.all(Array.from({ length: users }, visit))).flat();
  server.stop();
  return `saved ${countSaved(calls)} of ${calls.length}, refreshes ${server.tally.refreshes}`;
}

const burst = (count) => (call) => Promise.all(Array.from({ length: count }, () => timeCall(call)));
const steady = (call) => callSteadily(call, { perSecond: 20, count: 200 });

const scenarios = {
  'One user whose token has expired: 50 calls at once': { load: burst(50) },
  'Twenty such users on one server: 5 calls each': { users: 20, load: burst(5) },
  'Tokens that live for 3 s: 200 calls over 10 s': { lifetime: 3000, load: steady },
  'An issuer that fails once: the same calls': {
    refreshErrorStatus: (count) => (count === 1 ? 503 : undefined),
    load: steady,
  },
  'A dead session: the same calls': { refreshErrorStatus: () => 400, load: steady },
  'A 401 that no token fixes: the same calls': { lifetime: 0, load: steady },
};
for (const [title, scenario] of Object.entries(scenarios)) {
  await compareTogether(title, contenders, (setUp) => measure(setUp, scenario));
}
