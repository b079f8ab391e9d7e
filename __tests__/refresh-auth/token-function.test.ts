// The application's token() and account(): what they may answer, and what they may do.
import { many, scriptedClients } from '../support/clients';
import { advance, finish, sleep, useFakeClock } from '../support/clock';
import { never, scripted } from '../support/scripted';
import { API, auth, context, fromContext, session, signedIn, stored, tokens } from '../support/sessions';
import { bearerOf } from '../support/tokens';

beforeEach(useFakeClock);

describe.each(scriptedClients)('through %s', (_, connect) => {
  test.each([
    [' abc\n', 'Bearer abc'],
    [null, undefined],
    ['', undefined],
  ])('the token %j is sent as %j', async (token, header) => {
    const { send, sent } = connect(() => 200, { use: [session({ token: () => token }).auth] });
    await finish(send(API, { headers: { authorization: 'Bearer other' } }));
    expect(tokens(sent)).toEqual([header]);
  });

  test.each(['a\r\nx-admin: 1', { access: 'secret' }, 7])('the token %j is rejected', async (token) => {
    const { send, sent } = connect(() => 200, { use: [session({ token: () => token }).auth] });
    expect((await finish(send(API))).error.message).toMatch(
      /^axios-attach-retry: token\(\) must be a string of printable ASCII/,
    );
    expect(sent).toEqual([]);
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

  describe.each(['token', 'account'])('a %s() that calls the same client before any await', (name) => {
    test('is a TypeError, and nothing is sent', async () => {
      const ask = () => send(`${API}/me`).then(({ error }) => Promise.reject(error));
      const { send, sent } = connect(() => 200, { use: [auth({ [name]: ask })] });
      const { error } = await finish(send(API));
      expect(error).toEqual(
        new TypeError(
          `axios-attach-retry: ${name}() made a request that needs its answer; give that request retry: { use: [] }`,
        ),
      );
      expect(sent).toEqual([]);
    });

    test.each([
      { name: 'opts out', url: `${API}/me`, request: { retry: { use: [] } } },
      { name: 'goes to another origin', url: 'https://issuer.test/me', request: {} },
    ])('works if that request $name', async ({ url, request }) => {
      const ask = () => send(url, request).then(() => 'ada');
      const { send } = connect(() => 200, { use: [auth({ [name]: ask })] });
      expect((await finish(send(API))).status).toBe(200);
    });
  });
});

describe('with axios', () => {
  describe.each([
    ['at once', (send) => send()],
    ['after an await', (send) => sleep(1).then(send)],
  ])(
    'an async token() that calls the same client %s, past an interceptor that opts that request out,',
    (_, when) => {
      test('asks twice for the first call, and once for each later one', async () => {
        const token = () => when(() => api.get('/token')).then(() => 'secret');
        const { api, sent } = scripted([200], { use: [auth({ token })] });
        api.interceptors.request.use((config) =>
          config.url === '/token' ? { ...config, retry: { use: [] } } : config,
        );
        await finish(api.get('/first'));
        await finish(api.get('/second'));
        await advance(1000);
        expect(sent.map(({ url }) => url)).toEqual(['/token', '/token', '/first', '/token', '/second']);
        expect(bearerOf(sent.at(-1))).toBe('secret');
      });
    },
  );
});
