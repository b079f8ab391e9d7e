// refreshAuth when accounts come and go, and when one add-on has many users.
import { AsyncLocalStorage } from 'node:async_hooks';
import fc from 'fast-check';
import { rateLimit, refreshAuth } from '../../src';
import { many, scriptedClients, statuses } from '../support/clients';
import { advance, fail, finish, sleep, useFakeClock } from '../support/clock';
import { limited, never, scripted } from '../support/scripted';
import { bearerOf, claimsOf, jwt } from '../support/tokens';

const API = 'https://api.test';
const auth = (options) => refreshAuth({ origins: [API], ...options });
const outcomeOf = ({ status, error }) => status ?? error.code;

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

  test('a call that was sent with no token and no account is retried so until a 401, and then takes the first account and no other', async () => {
    let user;
    const steps = [
      { signsIn: 'ada', status: 503 },
      { signsIn: 'ada', status: 401 },
      { signsIn: 'bob', status: 503 },
    ];
    const answer = () => {
      const { signsIn, status } = steps.shift();
      user = signsIn;
      return status;
    };
    const refresh = jest.fn();
    const { send, sent } = connect(answer, {
      use: [auth({ token: () => user, account: () => user, refresh })],
    });
    expect(outcomeOf(await finish(send(API)))).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent.map(bearerOf)).toEqual([undefined, undefined, 'ada']);
    expect(refresh).not.toHaveBeenCalled();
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

  test.each([
    ['token', { token: never }],
    ['account', { account: never }],
  ])('timeout bounds %s(), and the error names it', async (name, options) => {
    const { send } = connect(() => 200, { use: [auth({ refresh() {}, timeout: 2000, ...options })] });
    expect((await finish(send(API))).error.message).toBe(`${name}() gave no answer within 2000 ms`);
  });

  test('an account that is an object is rejected', async () => {
    const { send } = connect(() => 200, { use: [auth({ refresh() {}, account: () => ({ id: 1 }) })] });
    expect((await finish(send(API))).error.message).toMatch(
      /^axios-attach-retry: account\(\) must be a string, a number/,
    );
  });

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
});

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

test('of 2,000 calls with a token each, none takes it to the origin that an interceptor chose', async () => {
  let count = 0;
  const move = (api) =>
    api.interceptors.request.use((config) =>
      sleep(10).then(() => ({ ...config, baseURL: 'https://other.test' })),
    );
  const { api, sent } = scripted(
    [200],
    { use: [auth({ token: () => `secret-${count++}`, refresh() {} })] },
    move,
  );
  await finish(many(2000, () => api.get('/')));
  expect(sent).toHaveLength(2000);
  expect(sent.map(bearerOf).filter(Boolean)).toEqual([]);
});
