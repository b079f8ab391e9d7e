// One add-on that serves many users.
import { AsyncLocalStorage } from 'node:async_hooks';
import { fakePage } from '../support/browser';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, finish, flush, sleep, useFakeClock } from '../support/clock';
import { collectGarbage } from '../support/gc';
import { scripted } from '../support/scripted';
import { acceptsNew, API, auth, context, fromContext, signedIn, stored } from '../support/sessions';
import { bearerOf, jwt } from '../support/tokens';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  describe('on a server with 20 users', () => {
    const context = new AsyncLocalStorage();
    const user = () => context.getStore();

    async function serve(options, firstToken, isBroken = () => false) {
      const refreshed = [];
      async function refresh() {
        refreshed.push(user().id);
        await sleep(100);
        if (isBroken(user())) throw new Error('dead');
        Object.assign(user(), { token: `${user().id}-new`, isFresh: true });
      }
      const { send } = connect(() => (user().isFresh ? 200 : 401), { use: [auth({ refresh, ...options })] });
      const visit = (id) => context.run({ id, token: firstToken(id) }, () => many(3, () => send(API)));
      const outcomes = (await finish(many(20, visit))).map((own) => statuses(own).join());
      return {
        outcomes,
        refreshes: refreshed.length,
        users: new Set(refreshed).size,
        took: performance.now(),
      };
    }

    const token = () => user().token;
    const account = () => user().id;
    test.each([
      { name: 'a token each', options: { token }, firstToken: (id) => `${id}-old`, took: 100 },
      { name: 'a cookie and an account each', options: { account }, firstToken: () => undefined, took: 100 },
      {
        name: 'an account each, and no token yet',
        options: { token, account },
        firstToken: () => undefined,
        took: 100,
      },
      {
        name: 'nothing to tell them apart by, so that they take turns',
        options: { token },
        firstToken: () => undefined,
        took: 2000,
      },
    ])('who have $name, each has one refresh', async ({ options, firstToken, took }) => {
      const outcomes = Array(20).fill('200,200,200');
      expect(await serve(options, firstToken)).toEqual({ outcomes, refreshes: 20, users: 20, took });
    });

    test("one user's dead session costs the others nothing", async () => {
      const { outcomes } = await serve(
        { token },
        (id) => `${id}-old`,
        ({ id }) => id === 0,
      );
      expect(outcomes).toEqual(['401,401,401', ...Array(19).fill('200,200,200')]);
    });

    test('two requests that each hold their own copy of one token are both served', async () => {
      expect((await serve({ token }, (id) => `${id % 10}-old`)).outcomes).toEqual(
        Array(20).fill('200,200,200'),
      );
    });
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
});

describe('with axios', () => {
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
        name: "a visitor with a user's guest token",
        options: fromContext,
        sessions: [{ user: 1, token: 'guest' }, { token: 'guest' }],
        second: withheld,
      },
      {
        name: 'one account',
        options: fromContext,
        sessions: [{ user: 1 }, { user: 1 }],
        second: 'the secret of 0',
      },
      {
        name: 'a cookie in a page',
        isPage: true,
        options: {},
        sessions: [{}, {}],
        second: 'the secret of 0',
      },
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
});
