import { refreshAuth, wrapFetch } from 'axios-attach-retry';
import { playAll } from './scenarios.mjs';

let [token, refreshes, fetchWithAuth] = ['old', 0];

/** The first refresh outlasts the request that starts it, which takes its timers and its promises with it. */
async function callWithAuth(url) {
  const refresh = async () => {
    if ((refreshes += 1) === 1) await new Promise((resolve) => setTimeout(resolve, 500));
    token = 'new';
  };
  fetchWithAuth ??= wrapFetch({
    use: [refreshAuth({ token: () => token, refresh, origins: [url], timeout: 1500 })],
  });
  const call = fetchWithAuth(url).then(({ status }) => status);
  const status = await (refreshes
    ? call
    : Promise.race([call, new Promise((resolve) => setTimeout(resolve, 200, 'left'))]));
  return { status, refreshes };
}

export default {
  async fetch(request) {
    const { origin, auth } = Object.fromEntries(new URL(request.url).searchParams);
    return Response.json(await (auth ? callWithAuth(auth) : playAll(origin)));
  },
};
