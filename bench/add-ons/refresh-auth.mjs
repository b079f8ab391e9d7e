// How many calls survive an expired token, and how many refreshes that takes.
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { attachRetry, refreshAuth } from 'axios-attach-retry';
import { createAuthRefresh } from 'axios-auth-refresh';
import { callSteadily, compareTogether, countSaved, createApi, startServer, timeCall } from './harness.mjs';

const withAuthRefresh = (options) => (api, token, refresh) => {
  api.interceptors.request.use((config) => {
    config.headers.set('authorization', `Bearer ${token()}`);
    return config;
  });
  createAuthRefresh(api, refresh, options);
};

const contenders = {
  ours: (api, token, refresh) => attachRetry(api, { use: [refreshAuth({ token, refresh })] }),
  'axios-auth-refresh': withAuthRefresh({}),
  'the same, deduplicateRefresh: false': withAuthRefresh({ deduplicateRefresh: false }),
};

/** An API whose refresh tokens work once each. It answers a call in 5 to 100 ms, and a refresh in 50 ms. */
async function startAuthServer({ acceptsNewTokens }) {
  const tally = { requests: 0, refreshes: 0 };
  let generation = 0;

  async function refresh(request, response) {
    tally.refreshes += 1;
    const { refreshToken } = await json(request);
    if (refreshToken !== `refresh-${generation}`) return response.writeHead(400).end();
    generation += 1;
    const tokens = { accessToken: `access-${generation}`, refreshToken: `refresh-${generation}` };
    await sleep(50);
    return response.end(JSON.stringify(tokens));
  }

  async function answer(request, response) {
    tally.requests += 1;
    const isValid = acceptsNewTokens && request.headers.authorization === `Bearer access-${generation}`;
    await sleep(5 + (tally.requests % 20) * 5);
    response.writeHead(isValid ? 200 : 401).end();
  }

  const route = (request, response) => (request.url === '/refresh' ? refresh : answer)(request, response);
  return { ...(await startServer(route)), tally };
}

async function measure(setUp, serverOptions, load) {
  const server = await startAuthServer(serverOptions);
  const api = createApi({ baseURL: server.url });
  const authApi = createApi({ baseURL: server.url });
  let tokens = { accessToken: 'expired', refreshToken: 'refresh-0' };
  async function refresh() {
    const { data } = await authApi.post('/refresh', { refreshToken: tokens.refreshToken });
    tokens = data;
  }
  setUp(api, () => tokens.accessToken, refresh);

  const calls = await load(() => api.get('/items'));
  server.stop();
  const { refreshes, requests } = server.tally;
  return `saved ${countSaved(calls)} of ${calls.length}, refreshes ${refreshes}, requests ${requests}`;
}

const burst = (call) => Promise.all(Array.from({ length: 50 }, () => timeCall(call)));
const steady = (call) => callSteadily(call, { perSecond: 5, count: 50 });

await compareTogether('An expired token: 50 calls at once', contenders, (setUp) =>
  measure(setUp, { acceptsNewTokens: true }, burst),
);
await compareTogether('A 401 that persists: 50 calls at once', contenders, (setUp) =>
  measure(setUp, { acceptsNewTokens: false }, burst),
);
await compareTogether('A 401 that persists: 50 calls over 10 s', contenders, (setUp) =>
  measure(setUp, { acceptsNewTokens: false }, steady),
);
