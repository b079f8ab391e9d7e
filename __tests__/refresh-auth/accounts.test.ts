// A call is never sent as another account than made it, whoever signs in or out.
import fc from 'fast-check';
import { rateLimit } from '../../src';
import { fakeBrowser } from '../support/browser';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { limited, scripted } from '../support/scripted';
import { API, auth, outcomeOf, signedIn, slowly } from '../support/sessions';
import { bearerOf, claimsOf, jwt } from '../support/tokens';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  describe.each([
    ['a JWT', (user) => ({ token: () => jwt(user.name) })],
    ['account()', (user) => ({ token: () => `${user.name}-token`, account: () => user.name })],
    ['an async account() and a cookie', (user) => ({ account: async () => user.name })],
  ])('with %s, when another account signs in', (_, identify) => {
    function setUp(answer, more = []) {
      const user = { name: 'ada' };
      const refresh = jest.fn(() => sleep(100));
      const onFailure = jest.fn();
      const use = [auth({ refresh, onFailure, ...identify(user) }), ...more];
      setTimeout(() => (user.name = 'bob'), 50);
      return { refresh, onFailure, ...connect(answer, { use }) };
    }

    test.each([
      { name: 'waits out a 429', answer: () => limited(1), outcome: 'ERR_ACCOUNT_CHANGED', refreshes: 0 },
      { name: 'is on its way to a 401', answer: () => sleep(80).then(() => 401), outcome: 401, refreshes: 0 },
      { name: 'waits for a refresh', answer: () => 401, outcome: 401, refreshes: 1 },
    ])('a payment that $name is not sent again', async ({ answer, outcome, refreshes }) => {
      const { send, sent, refresh } = setUp(answer);
      expect(outcomeOf(await finish(send(API, { method: 'POST' })))).toBe(outcome);
      expect(sent).toHaveLength(1);
      expect(refresh).toHaveBeenCalledTimes(refreshes);
    });

    test('a queued payment is never sent, and a new one is', async () => {
      const { send, sent } = setUp(() => 200, [rateLimit({ limit: 1, per: 100 })]);
      const pay = (index) => sleep(index < 2 ? 0 : 60).then(() => send(API, { method: 'POST' }));
      expect((await finish(many(3, pay))).map(outcomeOf)).toEqual([200, 'ERR_ACCOUNT_CHANGED', 200]);
      expect(sent).toHaveLength(2);
    });

    test('onFailure does not hear of the refresh for the account that left', async () => {
      const { send, refresh, onFailure } = setUp(() => 401);
      refresh.mockImplementation(() => sleep(100).then(() => Promise.reject(new Error('dead'))));
      await finish(send(API));
      expect(onFailure).not.toHaveBeenCalled();
    });
  });

  test.each([
    { name: 'another issuer', next: jwt('ada', { iss: 'other' }), status: 401 },
    { name: 'the same subject', next: jwt('ada', { exp: 1 }), status: 200 },
    { name: 'no subject', next: jwt(undefined), status: 200 },
    { name: 'no claims that can be read', next: 'a.%%%.c', status: 200 },
  ])('a new JWT with $name ends the call with a $status', async ({ next, status }) => {
    let token = jwt('ada');
    const answer = (_, number) => {
      if (number > 1) return 200;
      token = next;
      return 401;
    };
    const { send } = connect(answer, { use: [auth({ token: () => token, refresh() {} })] });
    expect((await finish(send(API))).status).toBe(status);
  });

  test('a call belongs to whoever was signed in before a slow token() answered', async () => {
    let user = 'ada';
    const token = () => sleep(100).then(() => `${user}-token`);
    const { send, sent } = connect(() => 200, { use: [auth({ token, account: () => user, refresh() {} })] });
    setTimeout(() => (user = 'bob'), 50);
    expect(outcomeOf(await finish(send(API)))).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toEqual([]);
  });

  describe('when the user signs out while a POST is in flight', () => {
    test.each([
      { name: 'account() says so, and nothing is refreshed', hasAccount: true, refreshes: 0 },
      { name: 'the token has gone, and a refresh brings none', hasAccount: false, refreshes: 1 },
    ])('$name', async ({ hasAccount, refreshes }) => {
      let user = 'ada';
      const refresh = jest.fn();
      const use = [auth({ token: () => user, account: hasAccount ? () => user : undefined, refresh })];
      const signOut = () => {
        user = undefined;
        return 401;
      };
      const { send, sent } = connect(signOut, { use });
      expect((await finish(send(API, { method: 'POST' }))).status).toBe(401);
      expect(sent).toHaveLength(1);
      expect(refresh).toHaveBeenCalledTimes(refreshes);
    });
  });

  test("an account that is cleared during its own refresh hasn't signed out", async () => {
    let session = { user: 'ada', token: 'old' };
    const refresh = jest.fn(() => {
      session = {};
      return sleep(500).then(() => (session = { user: 'ada', token: 'new' }));
    });
    const use = [auth({ token: () => session.token, account: () => session.user, refresh })];
    // One call gets a 401 at once, one during the refresh, and one is retried during it.
    const answer = (request, number) =>
      bearerOf(request) === 'new' ? 200 : sleep(number * 50).then(() => (number === 3 ? 503 : 401));
    const { send, sent } = connect(answer, { use, delay: 10 });
    expect(statuses(await finish(many(3, () => send(API))))).toEqual([200, 200, 200]);
    expect(sent.slice(3).map(bearerOf)).toEqual(['new', 'new', 'new']);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('a retry whose token has gone starts a refresh, which has no response, and fails with its error', async () => {
    let token = 'old';
    const dead = new Error('dead');
    const refresh = jest.fn().mockRejectedValue(dead);
    const loseToken = () => {
      token = undefined;
      return 503;
    };
    const { send, sent } = connect(loseToken, { use: [auth({ token: () => token, refresh })] });
    expect((await finish(send(API))).error).toMatchObject({ code: 'ERR_ACCOUNT_CHANGED', cause: dead });
    expect(sent).toHaveLength(1);
    expect(refresh.mock.calls[0][0].response).toBeUndefined();
  });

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

  const event = fc.record({
    after: fc.nat(400),
    kind: fc.constantFrom('call', 'call', 'call', 'expire', 'ada', 'bob', 'signOut'),
  });

  const scenario = fc.record({
    events: fc.array(event, { minLength: 5, maxLength: 30 }),
    faults: fc.array(fc.tuple(fc.constantFrom(200, 200, 503, limited(1)), fc.nat(600)), { minLength: 1 }),
    refreshes: fc.array(fc.constantFrom('works', 'works', 'clears', 'fails'), { minLength: 1 }),
    style: fc.constantFrom('jwt', 'account', 'cookie'),
    tokenTime: fc.constantFrom(0, 0, 150),
    isLimited: fc.boolean(),
  });

  test('whoever signs in or out, no request is sent as another account than made it, or as none', () =>
    fc.assert(
      fc.asyncProperty(scenario, async ({ events, faults, refreshes, style, tokenTime, isLimited }) => {
        useFakeClock();
        let epoch = 0;
        let started = 0;
        let session;
        const signIn = (user) => (session = { user, token: jwt(user, { epoch }) });
        signIn('ada');
        async function refresh() {
          const kind = refreshes[started++ % refreshes.length];
          const own = session;
          if (kind === 'clears') own.token = undefined;
          await sleep(200);
          if (kind === 'fails' || !own.user) throw new Error('no');
          own.token = jwt(own.user, { epoch });
        }
        // A JWT names its account only once it has been read, so only account() can cover a slow token().
        const token = () =>
          tokenTime && style === 'account' ? sleep(tokenTime).then(() => session.token) : session.token;
        const account = () => session.user;
        const options = { jwt: { token }, account: { token, account }, cookie: { account } }[style];

        const wrong = [];
        async function answer(request, number) {
          const sent = style === 'cookie' ? session.token : bearerOf(request);
          const { sub, epoch: issuedIn } = sent ? claimsOf(sent) : {};
          const caller = request.headers['x-caller'];
          // A call never sees a cookie, nor a token that a refresh cleared before a slow token() answered.
          const neverHadOne = !sent && (style === 'cookie' || (style === 'account' && tokenTime > 0));
          if (caller !== 'nobody' && sub !== caller && !neverHadOne) wrong.push({ caller, sub });
          const [step, latency] = faults[number % faults.length];
          const isValid = issuedIn === epoch;
          await sleep(latency);
          return isValid ? step : 401;
        }
        const use = [
          auth({ refresh, ...options }),
          ...(isLimited ? [rateLimit({ limit: 1, per: 300 })] : []),
        ];
        const { send } = connect(answer, { use });

        const calls = [];
        for (const { after, kind } of events) {
          await advance(after);
          if (kind === 'expire') epoch += 1;
          else if (kind === 'signOut') session = {};
          else if (kind !== 'call') signIn(kind);
          else
            calls.push(send(API, { headers: { 'x-caller': (session.token && session.user) ?? 'nobody' } }));
        }
        await finish(Promise.all(calls));
        expect(wrong).toEqual([]);
      }),
      { seed: Number(process.env.SEED ?? 1), numRuns: Number(process.env.RUNS ?? 200) },
    ));

  test('a call that had no token takes the first that comes, and no other', async () => {
    const users = [undefined, 'ada', 'bob'];
    const user = () => users[sent.length];
    const { send, sent } = connect(() => 503, { use: [auth({ token: user, account: user })] });
    expect(outcomeOf(await finish(send(API, { method: 'PUT' })))).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent.map(bearerOf)).toEqual([undefined, 'ada']);
  });
});

describe('with axios', () => {
  test('with a cookie, an account that changes during a slow interceptor stops the request', async () => {
    let user = 'ada';
    const slow = (api) =>
      api.interceptors.request.use((config) =>
        sleep(100).then(() => {
          user = 'bob';
          return config;
        }),
      );
    const { api, sent } = scripted([200], { use: [auth({ account: () => user, refresh() {} })] }, slow);
    expect((await fail(api.post('/'))).code).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toEqual([]);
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

  test('with an async token(), a synchronous account() still sees a switch during a per-call interceptor', async () => {
    const app = signedIn();
    const { api, sent } = scripted([200], {
      use: [auth({ token: async () => app.token(), account: app.account })],
    });
    api.interceptors.request.use(slowly);
    await finish(api.get('/me'));
    const order = api.post('/orders');
    app.session = { user: 'bob', token: 'bobs' };
    expect((await fail(order)).code).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toHaveLength(1);
  });
});
