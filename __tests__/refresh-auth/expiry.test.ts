// expiresAt: a refresh before the token expires.
import { fakeBrowser, fakePage } from '../support/browser';
import { many, scriptedClients } from '../support/clients';
import { advance, finish, sleep, useFakeClock } from '../support/clock';
import {
  API,
  auth,
  checkToken,
  context,
  fromContext,
  numberOf,
  outcomeOf,
  session,
  signedIn,
  slowly,
  stored,
} from '../support/sessions';
import { never } from '../support/scripted';
import { bearerOf } from '../support/tokens';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  const HOUR = 3_600_000;

  /** A session whose token expires `lifetime` after each refresh, and at first in 5 s. */
  function expiring({ lifetime = HOUR, failures, options, answer = () => 200, policy } = {}) {
    const start = Date.now();
    const issuedAt = [];
    const expiresAt = () => (state.count ? (issuedAt[state.count] ??= Date.now()) + lifetime : start + 5000);
    const { auth, state, refresh } = session({ expiresAt, ...options }, failures);
    return { state, refresh, ...connect(answer, { use: [auth], ...policy }) };
  }

  test('calls that find the token due share one refresh before they are sent', async () => {
    const { send, sent, refresh } = expiring();
    await finish(many(5, () => send(API, { method: 'POST' })));
    expect(sent.map(bearerOf)).toEqual(Array(5).fill('t1'));
    expect(refresh.mock.calls).toMatchObject([[{ response: undefined }]]);
  });

  test.each([
    ['a Date', (time) => new Date(time)],
    ['milliseconds', (time) => time],
    ['seconds', (time) => time / 1000],
    ['a number in a string', (time) => ` ${time / 1000} `],
    ['a date in a string', (time) => new Date(time).toISOString()],
    ['a promise', async (time) => time],
  ])('a token is due from 10 s before a time that is given as %s', async (_, inForm) => {
    const time = Date.now() + 60_000;
    const { send, sent } = expiring({ options: { expiresAt: () => inForm(time) } });
    for (const wait of [49_999, 1]) await finish(sleep(wait).then(() => send(API)));
    expect(sent.map(bearerOf)).toEqual(['t0', 't1']);
  });

  test.each([undefined, null, '', NaN, new Date(NaN)])(
    'the time %p is unknown, and causes no refresh',
    async (time) => {
      const { send, refresh } = expiring({ options: { expiresAt: () => time } });
      expect((await finish(send(API))).status).toBe(200);
      expect(refresh).not.toHaveBeenCalled();
    },
  );

  test.each(['soon', { exp: 1 }, true])('the time %p is an error that names expiresAt', async (time) => {
    const { send } = expiring({ options: { expiresAt: () => time } });
    expect((await finish(send(API))).error.message).toContain('expiresAt() must be a Date');
  });

  test('tokens that live for a minute are each refreshed once, and no call meets a 401', async () => {
    const { send, sent, refresh } = expiring({ lifetime: 60_000 });
    await finish(many(300, (index) => sleep(index * 1000).then(() => send(API))));
    expect(sent).toHaveLength(300);
    expect(refresh).toHaveBeenCalledTimes(6);
  });

  test('if the refresh fails, calls go with the old token, and it is tried again after 5 s', async () => {
    const onFailure = jest.fn();
    const { send, sent, refresh } = expiring({ failures: [new Error('down')], options: { onFailure } });
    for (const wait of [0, 0, 4999, 1]) await finish(sleep(wait).then(() => send(API)));
    expect(sent.map(bearerOf)).toEqual(['t0', 't0', 't0', 't1']);
    expect(refresh).toHaveBeenCalledTimes(2);
    expect(onFailure).toHaveBeenCalledTimes(1);
  });

  test("0 fetches a first token, and until there is one calls get that refresh's error, for a second each time", async () => {
    fakePage();
    const down = new Error('down');
    const { send, sent, state, refresh } = expiring({
      failures: [down],
      options: { expiresAt: () => (state.token ? undefined : 0) },
    });
    state.token = undefined;
    const outcomes = [];
    for (const wait of [0, 999, 1]) outcomes.push(await finish(sleep(wait).then(() => send(API))));
    expect(outcomes.map(({ status, error }) => status ?? error)).toEqual([down, down, 200]);
    expect(sent.map(bearerOf)).toEqual(['t1']);
    expect(refresh).toHaveBeenCalledTimes(2);
  });

  test("if a new token is due already, only 401s cause a refresh, until one isn't", async () => {
    let [skew, oldestValid] = [HOUR, 0];
    const { send, refresh } = expiring({
      options: { expiresAt: () => Date.now() + 60_000 - skew },
      answer: (request) => (numberOf(request) >= oldestValid ? 200 : 401),
    });
    const countAfterCall = () =>
      finish(sleep(HOUR).then(() => send(API))).then(() => refresh.mock.calls.length);
    expect(await countAfterCall()).toBe(1);
    expect(await countAfterCall()).toBe(1);
    [skew, oldestValid] = [0, 2];
    expect(await countAfterCall()).toBe(2);
    skew = HOUR;
    expect(await countAfterCall()).toBe(3);
  });

  test('a cookie session is refreshed before it expires too', async () => {
    const { send, sent, refresh } = expiring({ options: { token: undefined } });
    await finish(many(3, () => send(API)));
    expect(sent.map(({ at }) => at)).toEqual([100, 100, 100]);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('a refresh that clears the session meanwhile is not started twice', async () => {
    let held = { token: 'old', expiresAt: 0 };
    const refresh = jest.fn(async () => {
      held = { expiresAt: 0 };
      held = await slowly({ token: 'new' });
    });
    const { send, sent } = connect(() => 200, {
      use: [auth({ token: () => held.token, expiresAt: () => held.expiresAt, refresh })],
    });
    await finish(many(2, (index) => sleep(index * 50).then(() => send(API))));
    expect(sent.map(bearerOf)).toEqual(['new', 'new']);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  test('a call that has a token waits 5 s for a refresh that hangs, and then goes', async () => {
    const { send, sent } = expiring({ options: { refresh: never } });
    expect((await finish(send(API))).status).toBe(200);
    expect(sent.map(({ at }) => at)).toEqual([5000]);
  });

  describe.each([
    ['a server', () => {}],
    ['a page', () => fakePage()],
  ])('on %s', (_, setUp) => {
    beforeEach(setUp);

    test('a refresh that fetches a profile with a token that is due already starts no other, and waits for none', async () => {
      const refresh = jest.fn(async () => {
        state.token = await slowly('t1');
        await send(`${API}/profile`);
      });
      const { send, sent, state } = expiring({ options: { refresh, expiresAt: () => 1 } });
      await finish(send(API));
      await advance(60_000);
      expect(sent.map(({ at }) => at)).toEqual([100, 100]);
      expect(refresh).toHaveBeenCalledTimes(1);
    });

    test("a refresh's request that has no signal, after an await, is late but is sent once", async () => {
      const refresh = () => sleep(1).then(() => send(`${API}/token`));
      const { send, sent } = expiring({ options: { refresh } });
      await finish(send(API));
      await advance(60_000);
      expect(sent.filter(({ url }) => url.endsWith('/token')).map(({ at }) => at)).toEqual([5001]);
    });
  });

  test('users of one server who come together each have their own refresh', async () => {
    const refresh = async () =>
      Object.assign(stored(), await slowly({ token: `new ${stored().token}`, expiresAt: undefined }));
    const use = [auth({ token: fromContext.token, expiresAt: () => stored().expiresAt, refresh })];
    const { send, sent } = connect(() => 200, { use });
    await finish(many(3, (user) => context.run({ token: `${user}`, expiresAt: 1 }, () => send(API))));
    expect(sent.map(bearerOf)).toEqual(['new 0', 'new 1', 'new 2']);
  });

  test('a request to sign out causes no refresh, though the cleared session says 0', async () => {
    const app = signedIn();
    const refresh = jest.fn();
    const { send, sent } = connect(() => 200, {
      use: [auth({ token: app.token, expiresAt: () => (app.token() ? undefined : 0), refresh })],
    });
    const call = send(`${API}/logout`, { method: 'POST' });
    app.session = {};
    await finish(call);
    expect(sent.map(bearerOf)).toEqual(['old']);
    expect(refresh).not.toHaveBeenCalled();
  });

  test('a call is not sent as the user who signs in during that refresh', async () => {
    const app = signedIn();
    const use = [auth({ token: app.token, account: app.account, expiresAt: () => 0, refresh: slowly })];
    const { send, sent } = connect(() => 200, { use });
    setTimeout(() => (app.session = { user: 'bob', token: 'bobs' }), 50);
    expect(outcomeOf(await finish(send(API, { method: 'POST' })))).toBe('ERR_ACCOUNT_CHANGED');
    expect(sent).toEqual([]);
  });

  test('copies of a session on a server spend its refresh token once', async () => {
    const refresh = jest.fn(async () =>
      Object.assign(stored(), await slowly({ token: 'new', expiresAt: Date.now() + HOUR })),
    );
    const { send, sent } = connect(() => 200, {
      use: [auth({ ...fromContext, expiresAt: () => stored().expiresAt, refresh })],
    });
    const visit = (at) =>
      sleep(at).then(() => context.run({ user: 'ada', token: 'old', expiresAt: 0 }, () => send(API)));
    await finish(Promise.all([0, 0, 30_000].map(visit)));
    expect(sent.map(bearerOf)).toEqual(['new', 'new', 'new']);
    expect(refresh).toHaveBeenCalledTimes(1);
  });

  describe('in a page', () => {
    beforeEach(() => fakePage());

    test('the writes that wait for it go one at a time, oldest first', async () => {
      const { send, sent } = expiring({ answer: () => slowly(200) });
      await finish(
        many(3, (index) => sleep(index).then(() => send(API, { method: 'PATCH', body: `v${index}` }))),
      );
      expect(sent.map(({ body, at }) => `${body} at ${at}`)).toEqual(['v0 at 100', 'v1 at 200', 'v2 at 300']);
    });

    test("a write's retry may have the token that it left", async () => {
      const policy = { delay: 55_000, jitter: 0 };
      const { send, sent } = expiring({
        lifetime: 60_000,
        answer: (_, number) => (number === 1 ? 503 : 200),
        policy,
      });
      expect((await finish(send(API, { method: 'PUT' }))).status).toBe(200);
      expect(sent.map(bearerOf)).toEqual(['t1', 't2']);
    });

    test('none starts while a write is paused offline', async () => {
      const browser = fakeBrowser(false);
      const { send, refresh } = expiring({ answer: checkToken, policy: { waitForOnline: 60_000 } });
      const call = send(API, { method: 'PUT' });
      await advance(30_000);
      expect(refresh).not.toHaveBeenCalled();
      browser.goOnline();
      expect((await finish(call)).status).toBe(200);
    });
  });
});
