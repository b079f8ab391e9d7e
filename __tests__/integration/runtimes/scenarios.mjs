// The one list of scenarios that every runtime plays. Each makes a call to a path whose answers are scripted, and then
// asks the server what it received. runtimes.test.ts has the server.
import axios from 'axios';
import { attachRetry, refreshAuth, resumeDownloads, retry, wrapFetch } from 'axios-attach-retry';

// It is made before Next.js patches the global fetch, as in an application.
const fetchWithRetries = wrapFetch({ delay: 5 });

const throughAxios =
  (adapter) =>
  async (url, { body, timeout, ...request }, options) => {
    const api = axios.create({ ...(adapter && { adapter }), proxy: false, responseType: 'text' });
    attachRetry(api, { delay: 5, ...options });
    const response = await api
      .request({ url, data: body, timeout, ...request })
      .catch((error) => error.response ?? Promise.reject(error));
    return { status: response.status, text: response.data };
  };

const throughFetch =
  (toArguments) =>
  async (url, { timeout, ...init }, options) => {
    const [input, rest] = toArguments(url, init);
    const response = await fetchWithRetries(input, { ...rest, retry: { ...options, timeout } });
    return { status: response.status, text: await response.text() };
  };

const axiosClients = { axios: throughAxios(), "axios's fetch adapter": throughAxios('fetch') };
const fetchClients = {
  wrapFetch: throughFetch((url, init) => [url, init]),
  'wrapFetch with a Request': throughFetch((url, init) => [new Request(url, init)]),
};
const allClients = { ...axiosClients, ...fetchClients };
const fetchInRetry = (url) =>
  retry(
    ({ signal }) =>
      fetch(url, { signal }).then(async (response) => ({
        status: response.status,
        text: await response.text(),
      })),
    3,
    5,
  );

const order = () => ({ method: 'POST', body: 'order' });
function upload() {
  const body = new FormData();
  body.append('file', new File(['x'.repeat(5000)], 'a.txt'));
  return { method: 'PUT', body };
}
function session(url) {
  let token = 'old';
  return { use: [refreshAuth({ token: () => token, refresh: () => (token = 'new'), origins: [url] })] };
}
const resuming = () => ({ use: [resumeDownloads()] });

/** Makes a PUT, and a newer one while that waits for its retry. `connect` makes a client that has this `onRetry`. */
const autosave = (connect) => async (url) => {
  let newer;
  const put = connect(() => (newer ??= put(url, 'v2')));
  const code = await put(url, 'v1').then(
    () => 'none',
    (error) => error.code,
  );
  await newer;
  return { code };
};

const autosaveClients = {
  axios: autosave((onRetry) => {
    const api = axios.create({ proxy: false });
    attachRetry(api, { delay: 5, onRetry });
    return api.put;
  }),
  wrapFetch: autosave((onRetry) => {
    const send = wrapFetch({ delay: 5, onRetry });
    return (url, body) => send(url, { method: 'PUT', body });
  }),
};

/** Makes two PATCHes that both get a 401, and then lets the refresh end. `connect` makes a client with these options. */
const editTwice = (connect) => async (url) => {
  let token = 'old';
  let second;
  let noteRefusal;
  const secondWasRefused = new Promise((resolve) => (noteRefusal = resolve));
  async function refresh() {
    // A request that is made before any `await` would be the refresh's own.
    await Promise.resolve();
    second = patch(url, 'due');
    await secondWasRefused;
    token = 'new';
  }
  function expired({ status }) {
    if (second) noteRefusal();
    return status === 401;
  }
  const patch = connect({
    retries: 0,
    use: [refreshAuth({ token: () => token, refresh, expired, origins: [url] })],
  });
  await patch(url, 'title');
  await second;
  return {};
};

const editTwiceClients = {
  axios: editTwice((options) => {
    const api = axios.create({ proxy: false });
    attachRetry(api, options);
    return api.patch;
  }),
  wrapFetch: editTwice((options) => {
    const send = wrapFetch(options);
    return (url, body) => send(url, { method: 'PATCH', body });
  }),
};

/** Makes a keyed POST, whose interceptor has the next token by the time of its retry. */
const switchingTokens = (tokens) => ({
  async axios(url) {
    const api = axios.create({ proxy: false });
    api.interceptors.request.use((config) => {
      config.headers.set('Authorization', `Bearer ${tokens[config.retryState.attempts - 1]}`);
      return config;
    });
    attachRetry(api, { delay: 5, idempotencyKey: true });
    const { code = 'none' } = await api.post(url, 'order').catch((error) => error);
    return { code };
  },
});
const jwt = (claims) => `e30.${btoa(JSON.stringify(claims)).replace(/=/g, '')}.c2ln`;

/**
 * `wanted` names some of: the call's `status`, `length` and error `code`, and the server's `requests`, `created`,
 * `wholeBodies`, `keys`, `bodies` and `lastBody`. `wantedInPage` takes its place in a browser.
 */
const scenarios = [
  { name: 'a GET recovers from two 503s', steps: '503,503,200', wanted: { status: 200, requests: 3 } },
  { name: 'a GET recovers from a reset', steps: 'reset,200', wanted: { status: 200 } },
  // A runtime may resend it once by itself, on a connection that it has reused.
  {
    name: 'a GET recovers from a reset and two hang-ups',
    steps: 'reset,hangUp,hangUp,200',
    wanted: { status: 200 },
  },
  {
    name: 'a GET recovers from a timeout',
    steps: 'stall,200',
    request: () => ({ timeout: 1000 }),
    wanted: { status: 200 },
  },
  { name: 'a 404 is not retried', steps: '404,200', wanted: { status: 404, requests: 1 } },
  {
    name: 'a POST is not repeated after a 503',
    steps: '503,201',
    request: order,
    wanted: { status: 503, requests: 1 },
  },
  {
    name: 'a POST with a key is repeated whole',
    steps: '503,503,201',
    request: order,
    options: () => ({ idempotencyKey: true }),
    wanted: { status: 201, wholeBodies: 3, keys: 1 },
  },
  // Some runtimes resend it by themselves, and report only the 429.
  {
    name: 'a POST whose connection dies is not repeated',
    steps: 'hangUp,429,201',
    request: order,
    wanted: { created: 0 },
  },
  {
    name: 'a POST is replayed after a 401',
    steps: '401,201',
    request: order,
    options: session,
    wanted: { status: 201, wholeBodies: 2 },
  },
  {
    name: 'a form with a file is resent whole',
    steps: '503,503,200',
    request: upload,
    wanted: { status: 200, wholeBodies: 3 },
  },
  {
    name: 'a form with a file is sent with no retries',
    steps: '200',
    request: upload,
    options: () => ({ retries: 0 }),
    wanted: { wholeBodies: 1 },
  },
  {
    name: 'a truncated body is fetched again',
    clients: { ...axiosClients, retry: fetchInRetry },
    steps: 'cut,file',
    wanted: { length: 100_000, requests: 2 },
  },
  {
    name: 'so is one that is reset',
    clients: axiosClients,
    steps: 'cutByReset,file',
    wanted: { length: 100_000, requests: 2 },
  },
  {
    name: 'a download resumes after an interruption and a reset',
    clients: fetchClients,
    needsStreams: true,
    steps: 'cut,cutByReset,file',
    options: resuming,
    wanted: { length: 100_000, requests: 3 },
  },
  {
    name: 'a newer PUT supersedes an older one, only in a page',
    clients: autosaveClients,
    steps: '503,200',
    wanted: { code: 'none', lastBody: 'v1' },
    wantedInPage: { code: 'ERR_SUPERSEDED', lastBody: 'v2' },
  },
  {
    name: "a POST is not resent with another user's JWT",
    clients: switchingTokens([jwt({ sub: 'ada' }), jwt({ sub: 'bob' })]),
    steps: '429,201',
    wanted: { code: 'ERR_ACCOUNT_CHANGED', requests: 1 },
  },
  {
    name: 'nor with one that has the same sub beside another userId',
    clients: switchingTokens([1, 2].map((userId) => jwt({ sub: 'api', userId }))),
    steps: '429,201',
    wanted: { code: 'ERR_ACCOUNT_CHANGED', requests: 1 },
  },
  {
    name: 'two PATCHes that meet an expired token are both replayed, and in a page oldest first',
    clients: editTwiceClients,
    steps: '401,401,200',
    wanted: { requests: 4 },
    wantedInPage: { bodies: 'title,due,title,due' },
  },
  {
    name: "a POST is resent with the same user's new JWT",
    clients: switchingTokens([jwt({ sub: 'ada', iat: 1 }), jwt({ sub: 'ada', iat: 2 })]),
    steps: '429,201',
    wanted: { code: 'none', requests: 2 },
  },
  {
    name: 'another opaque token stops a POST, only in a page',
    clients: switchingTokens(['one', 'two']),
    steps: '429,201',
    wanted: { code: 'none', requests: 2 },
    wantedInPage: { code: 'ERR_ACCOUNT_CHANGED', requests: 1 },
  },
];

async function play(origin, { steps, request, options }, send, wanted) {
  const path = `${Math.random().toString(36).slice(2)}/${steps}`;
  const url = `${origin}/play/${path}`;
  const { status, text, code, error } = await send(url, request?.() ?? {}, options?.(url)).catch((error) => ({
    error,
  }));
  // This also leaves a connection for the next scenario to reuse.
  const received = await (await fetch(`${origin}/received/${path}`)).json();
  const facts = { status, code, length: text?.length, ...received };
  return Object.fromEntries(Object.keys(wanted).map((name) => [name, facts[name] ?? String(error)]));
}

/** Plays them all, and gives what each got beside what it should have. */
export async function playAll(origin, { hasStreams = true, isPage = false } = {}) {
  const [got, wanted] = [{}, {}];
  for (const scenario of scenarios.filter(({ needsStreams }) => hasStreams || !needsStreams)) {
    for (const [client, send] of Object.entries(scenario.clients ?? allClients)) {
      const name = `${scenario.name}, through ${client}`;
      wanted[name] = (isPage && scenario.wantedInPage) || scenario.wanted;
      got[name] = await play(origin, scenario, send, wanted[name]);
    }
  }
  return { got, wanted };
}
