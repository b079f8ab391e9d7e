// refreshAuth beside real sign-in: sign-outs, visitors, copies of a session, dead sessions and other origins.
import { AsyncLocalStorage } from 'node:async_hooks';
import axios from 'axios';
import { attachRetry, rateLimit, refreshAuth } from '../../src';
import { fakeBrowser, fakePage } from '../support/browser';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, flush, sleep, useFakeClock } from '../support/clock';
import { collectGarbage } from '../support/gc';
import { never, scripted, scriptedAdapter } from '../support/scripted';
import { bearerOf, jwt } from '../support/tokens';

const API = 'https://api.test';
const auth = (options) => refreshAuth({ origins: [API], refresh() {}, ...options });
const outcomeOf = ({ status, error }) => status ?? error.code;
const acceptsNew = (request) => (bearerOf(request)?.startsWith('new') ? 200 : 401);
const slowly = (config) => sleep(100).then(() => config);

const context = new AsyncLocalStorage();
const stored = () => context.getStore();
const fromContext = { token: () => stored().token, account: () => stored().user };

/** A session for one user, which a test replaces to sign in or out. */
function signedIn() {
  const app = { session: { user: 'ada', token: 'old' } };
  return Object.assign(app, { token: () => app.session.token, account: () => app.session.user });
}

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  test("a cookie's account that changes during a slow body() stops the write", async () => {
    const app = signedIn();
    const { send, sent } = connect(() => 200, { use: [auth({ account: app.account })] });
    const call = send(API, { method: 'POST', retry: { body: () => slowly('order') } });
    await advance(50);
    app.session = { user: 'bob' };
    expect(outcomeOf(await finish(call))).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toEqual([]);
  });

  describe('a sign-out', () => {
    test.each([
      {
        name: 'a token and an account',
        options: ({ token, account }) => ({ token, account }),
        bearer: 'old',
      },
      { name: 'a token alone', options: ({ token }) => ({ token }), bearer: 'old' },
      { name: 'a cookie', options: ({ account }) => ({ account }), bearer: undefined },
      {
        name: 'async functions',
        options: (app) => ({ token: async () => app.token(), account: async () => app.account() }),
        bearer: 'old',
      },
    ])('in the tick of a call lets its first attempt go, with $name', async ({ options, bearer }) => {
      const app = signedIn();
      const { send, sent } = connect(() => 200, { use: [auth(options(app))] });
      const calls = Promise.all([send(`${API}/draft`), send(`${API}/logout`, { method: 'POST' })]);
      app.session = {};
      expect(statuses(await finish(calls))).toEqual([200, 200]);
      expect(sent.map(bearerOf)).toEqual([bearer, bearer]);
    });

    test.each([
      { name: 'retry', status: 503, outcome: 'ERR_ACCOUNT_CHANGED' },
      { name: 'replay', status: 401, outcome: 401 },
    ])('stops the $name of that attempt, and starts no refresh', async ({ status, outcome }) => {
      const app = signedIn();
      const refresh = jest.fn();
      const { send, sent } = connect(() => status, {
        use: [auth({ token: app.token, account: app.account, refresh })],
      });
      const call = send(API);
      app.session = {};
      expect(outcomeOf(await finish(call))).toBe(outcome);
      expect(sent).toHaveLength(1);
      expect(refresh).not.toHaveBeenCalled();
    });

    test('stops a first attempt that has queued for a rate limit', async () => {
      const app = signedIn();
      const use = [auth({ token: app.token, account: app.account }), rateLimit({ limit: 1, per: 1000 })];
      const { send } = connect(() => 200, { use });
      const calls = many(2, () => send(API));
      app.session = {};
      expect((await finish(calls)).map(outcomeOf)).toEqual([200, 'ERR_ACCOUNT_CHANGED']);
    });

    test('stops a first attempt that has waited for the browser to be online', async () => {
      const browser = fakeBrowser(false);
      const app = signedIn();
      const { send } = connect(() => 200, { use: [auth({ account: app.account })], waitForOnline: 60_000 });
      const call = send(API);
      app.session = {};
      setTimeout(browser.goOnline, 1000);
      expect(outcomeOf(await finish(call))).toBe('ERR_ACCOUNT_CHANGED');
    });
  });

  test('a cookie call that was sent before the application knew its account is retried', async () => {
    let user;
    const answer = () => {
      const status = user ? 200 : 503;
      user = 'ada';
      return status;
    };
    const { send } = connect(answer, { use: [auth({ account: () => user })] });
    expect((await finish(send(API))).status).toBe(200);
  });

  test('a call whose refresh ends while it is reading the old token reads again, and starts no other', async () => {
    let token = 'old';
    const refresh = jest.fn(() => sleep(1000).then(() => (token = 'new')));
    const readToken = () => {
      const read = token;
      return performance.now() === 900 ? sleep(400).then(() => read) : read;
    };
    const answer = (request, number) => sleep(number === 2 ? 900 : 0).then(() => acceptsNew(request));
    const { send } = connect(answer, { use: [auth({ token: readToken, refresh })] });
    expect(statuses(await finish(many(2, () => send(API))))).toEqual([200, 200]);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('a refresh that succeeds and leaves no token is not repeated by the calls that waited for it', async () => {
    let token = 'old';
    const refresh = jest.fn(() => sleep(100).then(() => (token = undefined)));
    const { send, sent } = connect(() => 401, { use: [auth({ token: () => token, refresh })] });
    expect(statuses(await finish(many(3, () => send(API))))).toEqual([401, 401, 401]);
    expect(sent).toHaveLength(3);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test.each([
    { lateBy: 59_000, refreshes: 1 },
    { lateBy: 61_000, refreshes: 2 },
  ])(
    'a refresh is remembered for 60 s: a 401 that is $lateBy ms late makes $refreshes',
    async ({ lateBy, refreshes }) => {
      const refresh = jest.fn();
      const answer = (_, number) => (number > 2 ? 200 : sleep(number === 2 ? lateBy : 0).then(() => 401));
      const { send } = connect(answer, { use: [auth({ refresh })] });
      expect(statuses(await finish(many(2, () => send(API))))).toEqual([200, 200]);
      expect(refresh).toHaveBeenCalledTimes(refreshes);
    },
  );

  test('a refresh that runs for more than 60 s is still shared', async () => {
    let token = 'old';
    const refresh = jest.fn(() => sleep(100_000).then(() => (token = 'new')));
    const { send } = connect(acceptsNew, { use: [auth({ token: () => token, refresh, timeout: Infinity })] });
    await finish(many(2, (index) => sleep(index * 90_000).then(() => send(API))));
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  describe('a call with no token', () => {
    test.each([
      { name: 'in a page', isPage: true, hasAccount: true },
      { name: 'on a server without account', isPage: false, hasAccount: false },
    ])('$name waits for the refresh that has cleared the session', async ({ isPage, hasAccount }) => {
      if (isPage) fakePage();
      const app = signedIn();
      const refresh = jest.fn(async () => {
        app.session = {};
        await sleep(1000);
        app.session = { user: 'ada', token: 'new' };
      });
      const use = [auth({ token: app.token, account: hasAccount ? app.account : undefined, refresh })];
      const { send } = connect(acceptsNew, { use });
      const calls = many(2, (index) => sleep(index * 500).then(() => send(API)));
      expect(statuses(await finish(calls))).toEqual([200, 200]);
      expect(refresh).toHaveBeenCalledTimes(1);
    });

    test("on a server waits for its own account's refresh, and for nobody else's", async () => {
      const refreshed = [];
      async function refresh() {
        const session = stored();
        refreshed.push(session.user);
        if (!session.user) throw new Error('Not signed in');
        session.token = undefined;
        await sleep(session.user === 'ada' ? 1000 : 5000);
        session.token = 'new';
      }
      const { send } = connect(acceptsNew, { use: [auth({ ...fromContext, refresh })] });
      const ada = { user: 'ada', token: 'ada-old' };
      const sessions = [ada, { user: 'bob', token: 'bob-old' }, ada, {}];
      const visit = async (index) => {
        await sleep(index * 10);
        const { status } = await context.run(sessions[index], () => send(API));
        return `${status} at ${performance.now()}`;
      };
      expect(await finish(many(4, visit))).toEqual([
        '200 at 1000',
        '200 at 5010',
        '200 at 1000',
        '401 at 30',
      ]);
      expect(refreshed).toEqual(['ada', 'bob', undefined]);
    });

    test("waits for another token's refresh only once", async () => {
      const refresh = () => sleep(stored().token ? 1000 : 0).then(() => (stored().token = 'new'));
      const { send } = connect(acceptsNew, { use: [auth({ token: fromContext.token, refresh })] });
      const visit = (at, token) => sleep(at).then(() => context.run({ token }, () => send(API)));
      const others = Promise.all([visit(0, 'first'), visit(900, 'second')]);
      expect((await finish(visit(500, undefined))).status).toBe(200);
      expect(performance.now()).toBeLessThan(1900);
      await finish(others);
    });
  });

  describe('copies of a session', () => {
    function setUp({ answer = acceptsNew, options = fromContext, issue = (count) => `new-${count}` } = {}) {
      let count = 0;
      const refresh = jest.fn(() => sleep(100).then(() => (stored().token = issue((count += 1)))));
      const { send, sent } = connect(answer, { use: [auth({ ...options, refresh })] });
      const request = (copy) => context.run({ user: 'ada', token: 'old', ...copy }, () => send(API));
      return { refresh, sent, request };
    }

    test('share one refresh, and use its token for 60 s', async () => {
      const { refresh, sent, request } = setUp();
      expect(statuses(await finish(many(3, () => request())))).toEqual([200, 200, 200]);
      await advance(59_999);
      await finish(request());
      await advance(1);
      await finish(request());
      expect(sent.slice(3).map(bearerOf)).toEqual(['new-1', 'new-1', 'new-1', 'new-1', 'old', 'new-2']);
      expect(refresh).toHaveBeenCalledTimes(2);
    });

    test('are known by the user in a JWT too', async () => {
      const renewed = jwt('ada', { renewed: true });
      const answer = (request) => (bearerOf(request) === renewed ? 200 : 401);
      const { refresh, request } = setUp({
        answer,
        options: { token: fromContext.token },
        issue: () => renewed,
      });
      expect(statuses(await finish(many(3, () => request({ token: jwt('ada') }))))).toEqual([200, 200, 200]);
      expect(refresh).toHaveBeenCalledTimes(1);
    });

    test('use the newest token after two refreshes', async () => {
      let valid = 'new-1';
      const { sent, request } = setUp({ answer: (request) => (bearerOf(request) === valid ? 200 : 401) });
      await finish(request());
      valid = 'new-2';
      await finish(request({ token: 'new-1' }));
      await finish(request());
      expect(sent.slice(4).map(bearerOf)).toEqual(['new-2']);
    });

    test('start no refresh if that token is refused, since their refresh token is spent', async () => {
      const { refresh, request } = setUp({ answer: (_, number) => (number === 2 ? 200 : 401) });
      await finish(request());
      expect((await finish(request())).status).toBe(401);
      expect(refresh).toHaveBeenCalledTimes(1);
    });

    test.each([
      { name: 'visitors who share a guest token', first: undefined, second: undefined },
      { name: 'a visitor and a user', first: 'ada', second: undefined },
      { name: 'a user and a visitor', first: undefined, second: 'ada' },
      { name: 'two accounts', first: 'ada', second: 'bob' },
    ])('no token is shared between $name', async ({ first, second }) => {
      const { sent, request } = setUp();
      await finish(request({ user: first }));
      await finish(request({ user: second }));
      expect(sent.map(bearerOf)).toEqual(['old', 'new-1', 'old', 'new-2']);
    });

    test('no token is shared if another account signed in to the session during its refresh', async () => {
      const issue = (count) => {
        if (count === 1) stored().user = 'bob';
        return `new-${count}`;
      };
      const { sent, request } = setUp({ issue });
      await finish(request());
      await finish(request());
      expect(sent.map(bearerOf)).toEqual(['old', 'old', 'new-2']);
    });

    test('no token is shared in a page', async () => {
      fakePage();
      const { sent, request } = setUp();
      await finish(request());
      await finish(request());
      expect(sent.map(bearerOf)).toEqual(['old', 'new-1', 'old', 'new-2']);
    });
  });

  describe('onRefused', () => {
    test('hears of each refused replay, is not awaited, and hears of no 401 during the cool-down', async () => {
      const onRefused = jest.fn(never);
      const onFailure = jest.fn();
      const { send } = connect(() => 401, { use: [auth({ token: () => 'old', onRefused, onFailure })] });
      await finish(many(2, () => send(API)));
      await finish(send(API));
      expect(onRefused.mock.calls).toMatchObject(Array(2).fill([{ response: { status: 401 } }]));
      expect(onFailure).not.toHaveBeenCalled();
    });

    test('changes nothing by throwing', async () => {
      const onRefused = () => Promise.reject(new Error('ignored'));
      const { send } = connect(() => 401, { use: [auth({ onRefused })] });
      expect((await finish(send(API))).status).toBe(401);
    });

    test("does not hear of a call with no token and no account that waited for another's refresh", async () => {
      const heard = [];
      const onRefused = () => heard.push(stored());
      const { send } = connect(() => 401, { use: [auth({ refresh: () => sleep(100), onRefused })] });
      await finish(many(3, (index) => context.run(index, () => send(API))));
      expect(heard).toEqual([0]);
    });

    test('does not hear of a replay once another account has signed in', async () => {
      const app = signedIn();
      const onRefused = jest.fn();
      const answer = (_, number) => {
        if (number === 2) app.session = { user: 'bob' };
        return 401;
      };
      const { send, sent } = connect(answer, { use: [auth({ account: app.account, onRefused })] });
      await finish(send(API));
      expect(sent).toHaveLength(2);
      expect(onRefused).not.toHaveBeenCalled();
    });

    test("one user's cool-down does not stop another's refresh", async () => {
      const refresh = jest.fn();
      const { send } = connect(() => 401, { use: [auth({ ...fromContext, refresh })] });
      for (const user of ['ada', 'ada', 'bob'])
        await finish(context.run({ user, token: user }, () => send(API)));
      expect(refresh).toHaveBeenCalledTimes(2);
    });
  });

  describe('when token() fails, onFailure', () => {
    const dead = new Error('dead');

    test.each([
      { name: 'throws', token: () => null.token, error: { name: 'TypeError' } },
      { name: 'rejects', token: () => Promise.reject(dead), error: dead },
      { name: 'times out', token: never, error: { name: 'TimeoutError' } },
    ])('hears once that it $name, with no response', async ({ token, error }) => {
      const onFailure = jest.fn();
      const { send, sent } = connect(() => 200, { use: [auth({ token, onFailure })] });
      expect(await finish(many(3, () => send(API)))).toMatchObject(Array(3).fill({ error }));
      expect(onFailure.mock.calls).toMatchObject([[{ error, response: undefined }]]);
      expect(sent).toEqual([]);
    });

    test('skips reads that began before its last report, or within a second after it', async () => {
      const heardAt = [];
      const token = () => sleep(2000).then(() => Promise.reject(dead));
      const onFailure = () => heardAt.push(performance.now());
      const { send } = connect(() => 200, { use: [auth({ token, onFailure })] });
      await finish(Promise.all([0, 1500, 2999, 3000].map((at) => sleep(at).then(() => send(API)))));
      expect(heardAt).toEqual([2000, 5000]);
    });

    test('can send a request to sign out without a loop', async () => {
      const onFailure = jest.fn(() => send(`${API}/logout`, { method: 'POST' }));
      const token = () => sleep(2000).then(() => Promise.reject(dead));
      const { send } = connect(() => 200, { use: [auth({ token, onFailure })] });
      await finish(send(API));
      await advance(10_000);
      expect(onFailure).toHaveBeenCalledTimes(1);
    });

    test('hears of each account', async () => {
      const heard = [];
      const options = {
        ...fromContext,
        token: () => Promise.reject(dead),
        onFailure: () => heard.push(stored().user),
      };
      const { send } = connect(() => 200, { use: [auth(options)] });
      await finish(Promise.all(['ada', 'bob', 'ada'].map((user) => context.run({ user }, () => send(API)))));
      expect(heard).toEqual(['ada', 'bob']);
    });

    test('does not hear again of the failure that a refresh has just had', async () => {
      let grant = Promise.resolve('old');
      const onFailure = jest.fn();
      const refresh = () => (grant = Promise.reject(dead));
      await finish(connect(() => 401, { use: [auth({ token: () => grant, refresh, onFailure })] }).send(API));
      expect(onFailure).toHaveBeenCalledTimes(1);
    });

    test.each([
      {
        name: 'another account has signed in',
        url: API,
        interrupt: ({ app }) => (app.session = { user: 'bob' }),
      },
      { name: 'the call was aborted', url: API, interrupt: ({ controller }) => controller.abort() },
      { name: 'the call is for another origin', url: 'https://other.test', interrupt() {} },
    ])('hears nothing if $name', async ({ url, interrupt }) => {
      const app = signedIn();
      const controller = new AbortController();
      const onFailure = jest.fn();
      const token = () => sleep(100).then(() => Promise.reject(dead));
      const { send } = connect(() => 200, { use: [auth({ token, account: app.account, onFailure })] });
      setTimeout(interrupt, 50, { app, controller });
      await finish(send(url, { signal: controller.signal }));
      await advance(1000);
      expect(onFailure).not.toHaveBeenCalled();
    });
  });

  test('a token() that asks its issuer through the same client asks once', async () => {
    async function token() {
      await sleep(10);
      await send('https://issuer.test/token', { method: 'POST' });
      return 'new';
    }
    const { send, sent } = connect(() => 200, { use: [auth({ token })] });
    await finish(send(`${API}/orders`));
    await advance(1000);
    expect(sent.map(({ url }) => url)).toEqual(['https://issuer.test/token', `${API}/orders`]);
  });

  test('a JWT with a userId and no sub names its account', async () => {
    let token = jwt(undefined, { userId: 1 });
    const answer = () => {
      token = jwt(undefined, { userId: 2 });
      return 503;
    };
    const { send } = connect(answer, { use: [auth({ token: () => token })] });
    expect(outcomeOf(await finish(send(API)))).toBe('ERR_ACCOUNT_CHANGED');
  });
});

describe('with a per-call interceptor', () => {
  function setUp(options, interceptor = slowly) {
    const client = scripted([200], { use: [auth(options)] });
    client.api.interceptors.request.use(interceptor);
    return client;
  }

  test.each([
    { name: 'account()', options: ({ token, account }) => ({ token, account }) },
    { name: 'a cookie', options: ({ account }) => ({ account }) },
    { name: 'a JWT', options: ({ account }) => ({ token: () => jwt(account()) }) },
    { name: 'an async JWT', options: ({ account }) => ({ token: async () => jwt(account()) }) },
  ])('a switch during it stops a write, with $name', async ({ options }) => {
    const app = signedIn();
    const { api, sent } = setUp(options(app));
    setTimeout(() => (app.session = { user: 'bob', token: 'bobs' }), 50);
    expect((await fail(api.post('/'))).code).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toEqual([]);
  });

  test('a request to sign out goes with the token that it was made with', async () => {
    const app = signedIn();
    const { api, sent } = setUp({ token: app.token, account: app.account });
    const call = api.post('/logout');
    app.session = {};
    await finish(call);
    expect(sent.map(bearerOf)).toEqual(['old']);
  });

  test('it never goes with the token of an account that has come and gone meanwhile', async () => {
    const app = signedIn();
    const { api, sent } = setUp({ token: () => sleep(50).then(app.token), account: app.account });
    setTimeout(() => (app.session = { user: 'bob', token: 'bobs' }), 25);
    setTimeout(() => (app.session = {}), 75);
    expect((await fail(api.post('/'))).code).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toEqual([]);
  });

  test.each([
    { name: 'renews the token', session: { user: 'ada', token: 'old' } },
    { name: 'waits for the sign-in', session: {} },
  ])('if it $name, the call has the new token', async ({ session }) => {
    const app = Object.assign(signedIn(), { session });
    const { api, sent } = setUp({ token: app.token, account: app.account });
    setTimeout(() => (app.session = { user: 'ada', token: 'new' }), 50);
    await finish(api.get('/'));
    expect(sent.map(bearerOf)).toEqual(['new']);
  });

  test('a token() that throws until it has run is no failure', async () => {
    let sdk;
    const onFailure = jest.fn();
    const { api, sent } = setUp({ token: () => sdk.token, onFailure });
    setTimeout(() => (sdk = { token: 'new' }), 50);
    await finish(api.get('/'));
    expect(sent.map(bearerOf)).toEqual(['new']);
    expect(onFailure).not.toHaveBeenCalled();
  });

  test('it can add the add-on to a call', async () => {
    const { api, sent } = scripted([200]);
    const use = [auth({ token: () => 'new', account: () => 'ada' })];
    api.interceptors.request.use((config) => ({ ...config, retry: { use } }));
    await finish(api.get('/'));
    expect(sent.map(bearerOf)).toEqual(['new']);
  });
});

test('the account is checked after a rate limit has held an attempt for the last time', async () => {
  const app = signedIn();
  // The interceptor lets both attempts go at 2,000 ms, and the limit then holds the second until 3,000 ms.
  const bunchUp = (api) =>
    api.interceptors.request.use((config) => sleep(2000 - performance.now()).then(() => config));
  const use = [auth({ account: app.account }), rateLimit({ limit: 1, per: 1000 })];
  const { api, sent } = scripted([200], { use }, bunchUp);
  setTimeout(() => (app.session = { user: 'bob' }), 2500);
  const [, held] = await finish(Promise.allSettled([api.post('/'), api.post('/')]));
  expect(held.reason.code).toBe('ERR_ACCOUNT_CHANGED');
  expect(sent).toHaveLength(1);
});

test('a retry is still sent if a refresh clears the account while the retry is in an interceptor', async () => {
  const app = signedIn();
  async function refresh() {
    app.session = {};
    await sleep(1000);
    app.session = { user: 'ada' };
  }
  // The retry is in the interceptor from 110 to 210 ms, and the other call's refresh starts at 150 ms.
  const options = { use: [auth({ account: app.account, refresh })], delay: 10, jitter: 0 };
  const { api } = scripted([503, 401, 200], options, (api) => api.interceptors.request.use(slowly));
  const calls = many(2, (index) => sleep(index * 50).then(() => api.get('/')));
  expect(statuses(await finish(calls))).toEqual([200, 200]);
});

describe("a failed refresh's error", () => {
  const refresh = () => sleep(100).then(() => Promise.reject(new Error(`the secret of ${stored().name}`)));
  const withheld = expect.stringMatching(/needs account/);

  test.each([
    { name: 'a cookie and no account', options: {}, sessions: [{}, {}], second: withheld },
    { name: 'no token yet', options: fromContext, sessions: [{}, {}], second: withheld },
    {
      name: 'one guest token for two accounts',
      options: fromContext,
      sessions: [
        { user: 1, token: 'guest' },
        { user: 2, token: 'guest' },
      ],
      second: withheld,
    },
    {
      name: 'one account',
      options: fromContext,
      sessions: [{ user: 1 }, { user: 1 }],
      second: 'the secret of 0',
    },
    { name: 'a cookie in a page', isPage: true, options: {}, sessions: [{}, {}], second: 'the secret of 0' },
  ])(
    'reaches a second call only if that is the same user: $name',
    async ({ isPage, options, sessions, second }) => {
      if (isPage) fakePage();
      const { api } = scripted([401], { use: [auth({ ...options, refresh })] });
      const visit = (name) =>
        context.run({ name, ...sessions[name] }, () => api.get('/').catch(({ cause }) => cause.message));
      expect(await finish(many(2, visit))).toEqual(['the secret of 0', second]);
    },
  );
});

test('of 2,000 callers on a server, half of them visitors, each waits for one refresh and not for all', async () => {
  async function refresh() {
    if (!stored().token) throw new Error('Not signed in');
    await sleep(1000);
    stored().token = 'new';
  }
  const answer = ({ headers }) => (headers.get('authorization') === 'Bearer new' ? 200 : 401);
  const { api } = scripted([answer], { use: [auth({ token: fromContext.token, refresh })] });
  const visit = (index) =>
    context.run({ token: index < 1000 ? `old-${index}` : undefined }, () =>
      api.get('/', { validateStatus: null }),
    );
  const calls = many(2000, visit);
  await flush();
  // Each wait has a timer, and each refresh has its timeout and its sleep.
  expect(jest.getTimerCount()).toBeLessThanOrEqual(2000 + 2 * 1000);
  jest.advanceTimersByTime(1000);
  expect(statuses(await finish(calls))).toEqual([...Array(1000).fill(200), ...Array(1000).fill(401)]);
  expect(jest.getTimerCount()).toBe(0);
});

test('a refresh and its error are let go after 60 s', async () => {
  let error;
  function refresh() {
    const own = new Error('dead');
    error ??= new WeakRef(own);
    throw own;
  }
  const { api, sent } = scripted([401], { use: [auth({ ...fromContext, refresh })] });
  const visit = (user) => context.run({ user, token: user }, () => api.get('/', { validateStatus: null }));
  await finish(visit('ada'));
  await advance(60_000);
  await finish(visit('bob'));
  // The config that an adapter is given keeps its whole call alive.
  sent.length = 0;
  await collectGarbage();
  expect(error.deref()).toBeUndefined();
});

describe('a 401 from an origin that the token was kept from', () => {
  test('has a cause that names origins, in a page with no baseURL', async () => {
    fakePage();
    const { adapter, sent } = scriptedAdapter([401]);
    const api = axios.create({ adapter });
    attachRetry(api, { use: [auth({ token: () => 'secret', origins: undefined })] });
    expect((await fail(api.get(`${API}/me`))).cause.message).toContain('origins');
    expect(sent.map(bearerOf)).toEqual([undefined]);
  });

  test.each([
    { name: 'a 403', status: 403, token: () => 'secret' },
    { name: 'a cookie session', status: 401, token: undefined },
  ])('$name has no such cause', async ({ status, token }) => {
    const { api } = scripted([status], { use: [auth({ token })] });
    expect((await fail(api.get('https://other.test'))).cause).toBeUndefined();
  });
});

describe('with allowAbsoluteUrls: false, which older axios ignores', () => {
  const moveTo = (url) => (api) => api.interceptors.request.use((config) => ({ ...config, url }));

  test.each([
    { name: 'an absolute url', url: 'https://other.test/a' },
    { name: 'a url with no scheme', url: '//other.test/a' },
    { name: 'a url that an interceptor sets', url: '/a', before: moveTo('https://other.test/a') },
  ])('$name on another origin gets no token, and causes no refresh', async ({ url, before }) => {
    const refresh = jest.fn();
    const { api, sent } = scripted([401], { use: [auth({ token: () => 'secret', refresh })] }, before);
    const { cause } = await fail(api.get(url, { allowAbsoluteUrls: false }));
    expect(sent.map(bearerOf)).toEqual([undefined]);
    expect(cause.message).toContain('origins');
    expect(refresh).not.toHaveBeenCalled();
  });

  test('an absolute url on an allowed origin gets the token', async () => {
    const { api, sent } = scripted([200], { use: [auth({ token: () => 'secret' })] });
    await finish(api.get(`${API}/a`, { allowAbsoluteUrls: false }));
    expect(sent.map(bearerOf)).toEqual(['secret']);
  });
});

describe.each(['token', 'account'])('a %s() that asks its issuer through the same client', (name) => {
  const skipAddOns = (config) => (config.url === '/me' ? { ...config, retry: { use: [] } } : config);

  test.each([
    { where: 'on another origin', url: 'https://issuer.test/me', pause: () => undefined },
    { where: 'on another origin, after a pause', url: 'https://issuer.test/me', pause: () => sleep(1) },
    { where: 'past an interceptor that opts it out', url: '/me', pause: () => undefined },
  ])('$where does not recurse', async ({ url, pause }) => {
    async function ask() {
      const pausing = pause();
      if (pausing) await pausing;
      await api.get(url);
      return 'ada';
    }
    const { api, sent } = scripted([200], { use: [auth({ [name]: ask })] });
    api.interceptors.request.use(skipAddOns);
    expect((await finish(api.get('/orders'))).status).toBe(200);
    expect(sent.length).toBeLessThanOrEqual(5);
  });
});

test("an async token() that another call is waiting for doesn't hide a switch of account", async () => {
  let user = 'ada';
  const token = () => slowly(jwt(user));
  const { api, sent } = scripted([200], { use: [auth({ token })] });
  api.interceptors.request.use(slowly);
  const calls = Promise.allSettled([api.get('/me'), api.post('/orders')]);
  user = 'bob';
  const [, order] = await finish(calls);
  expect(order.reason.code).toBe('ERR_ACCOUNT_CHANGED');
  expect(sent).toEqual([]);
});

test('a write is guarded against a switch of account, though an interceptor has opted its URL out before', async () => {
  let user = 'ada';
  const { api, sent } = scripted([200], { use: [auth({ token: () => slowly(jwt(user)) })] });
  api.interceptors.request.use((config) =>
    slowly(config.data === 'login' ? { ...config, retry: { use: [] } } : config),
  );
  const postBesideRead = (body) => Promise.allSettled([api.get('/me'), api.post('/graphql', body)]);
  await finish(postBesideRead('login'));
  const sentBefore = sent.length;

  const calls = postBesideRead('order');
  user = 'bob';
  const [, order] = await finish(calls);
  expect(order.reason.code).toBe('ERR_ACCOUNT_CHANGED');
  expect(sent).toHaveLength(sentBefore);
});

test("the refresh's request is recognised though an interceptor replaces its signal", async () => {
  const onFailure = jest.fn();
  const refresh = ({ signal }) => api.post('/token', null, { signal });
  const use = [auth({ token: () => 'old', refresh, onFailure }), rateLimit({ limit: 1, per: 10_000 })];
  const { api, sent } = scripted([401], { use });
  api.interceptors.request.use((config) => ({ ...config, signal: new AbortController().signal }));
  await fail(api.get('/me'));
  expect(sent[1]).toMatchObject({ url: '/token', at: 0 });
  expect(bearerOf(sent[1])).toBeUndefined();
  expect(onFailure.mock.calls).toMatchObject([[{ error: { status: 401 } }]]);
});

test("a visitor who shares a guest token with a user doesn't get the error of that user's refresh", async () => {
  const secret = new Error("ada's refresh token");
  const refresh = () => sleep(10).then(() => Promise.reject(secret));
  const { api } = scripted([401], { use: [auth({ ...fromContext, refresh })] });
  const callAs = (user) =>
    context.run({ user, token: 'guest' }, () => api.get('/').catch(({ cause }) => cause));
  const [ada, visitor] = await finish(Promise.all([callAs('ada'), callAs(undefined)]));
  expect(ada).toBe(secret);
  expect(visitor.message).toContain('needs account');
});

test('uploads that always get a 401 and cannot be replayed cause one refresh, and another after the cool-down', async () => {
  let refreshes = 0;
  const { api } = scripted([401], {
    use: [auth({ token: () => `t${refreshes}`, refresh: () => (refreshes += 1) })],
  });
  const upload = () => fail(api.put('/file', new ReadableStream()));
  for (let count = 0; count < 5; count += 1) await upload();
  expect(refreshes).toBe(1);
  await advance(5000);
  await upload();
  expect(refreshes).toBe(2);
});
